"""What all figures share. They are Vega-Lite, so that one description serves the page and the paper."""

import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from scenarios.errors import InputError
from scenarios.features import Choice, Floats, Range, Varying, edges_around
from scenarios.files import replacing, require_writable
from scenarios.wording import amount, axis_title, round_code, scheme_name, term

Figure = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, GREY, VERMILION = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#737373", "#d55e00"
PALETTE = (BLUE, ORANGE, GREEN, PINK, GREY, VERMILION, "#f0e442", "#56b4e9")
FORMATS = ("svg", "pdf", "png")
MIN_TICKS, MAX_TICKS = 3, 8
PANEL = {"width": 260, "height": 180}
WIDE = {"width": 560, "height": 300}
CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#ececec",
        "labelSeparation": 4,
    },
    "legend": {
        "orient": "top",
        "title": None,
        "labelFontSize": 12,
        "labelLimit": 260,
        "symbolOpacity": 1,
        "columns": 5,
    },
}


def require_figure_path(path: Path) -> None:
    if path.suffix.lower()[1:] not in FORMATS:
        raise InputError(f"{path}: a figure's name ends in {', '.join(f'.{suffix}' for suffix in FORMATS)}")
    require_writable(path)


def save_figure(figure: Figure, path: Path) -> None:
    import vl_convert

    require_figure_path(path)
    spec = {**figure, "config": CONFIG, "background": "white"}
    match path.suffix.lower():
        case ".svg":
            content = vl_convert.vegalite_to_svg(spec).encode()
        case ".pdf":
            content = vl_convert.vegalite_to_pdf(spec)
        case _:
            content = vl_convert.vegalite_to_png(spec, scale=2)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def panels(figures: Sequence[Figure], columns: int = 3) -> Figure:
    independent = {"color": "independent", "fill": "independent"}
    return {"concat": list(figures), "columns": columns, "resolve": {"scale": independent}}


def table(**columns: Any) -> dict[str, Any]:
    """Data for a figure. Numbers are rounded, which halves the page."""
    lists = [np.asarray(values).tolist() for values in columns.values()]
    return {"values": [dict(zip(columns, map(_short, row), strict=True)) for row in zip(*lists, strict=True)]}


def quantity(field: str, title: str | None = None, **more: Any) -> dict[str, Any]:
    return {"field": field, "type": "quantitative", "title": title, **more}


def log_axis(field: str, title: str, **scale: Any) -> dict[str, Any]:
    return quantity(
        field, title, scale={"type": "log", "nice": False, **scale}, axis={"format": ",.12~g", "labelOverlap": "greedy"}
    )


def scheme_colors(schemes: Sequence[str]) -> dict[str, str]:
    return dict(zip(schemes, cycle(PALETTE)))


def by_scheme(schemes: Sequence[str], field: str = "scheme", among: Sequence[str] = ()) -> dict[str, Any]:
    """A colour channel. With `among`, each scheme keeps the colour that it has in a figure of all those."""
    colors = scheme_colors(among or schemes)
    scale = {"domain": [scheme_name(scheme) for scheme in schemes], "range": [colors[scheme] for scheme in schemes]}
    return {"field": field, "type": "nominal", "scale": scale}


def shown(name: str, feature: Varying, codes: Any) -> Floats:
    """Codes in the unit of the feature's axis."""
    return np.asarray(np.multiply(codes, 1 if isinstance(feature, Choice) else term(name)[2]), float)


def shown_at(name: str, feature: Varying, positions: Floats) -> Floats:
    """The same for positions on [0, 1]. They are not rounded to whole numbers."""
    axis = feature.axis
    unrounded = Range(low=axis.low - axis.half_step, high=axis.high + axis.half_step, scale=axis.scale)
    return shown(name, feature, unrounded.from_unit(positions))


def cells_of(feature: Varying, count: int) -> tuple[Floats, Floats]:
    """A round code for each of about `count` cells, or for each choice, and the cells' edges on [0, 1]."""
    axis = feature.axis
    if isinstance(feature, Choice) or (axis.integer and axis.high - axis.low <= count):
        codes = np.arange(axis.low, axis.high + 1)
    else:
        middles = axis.from_unit((np.arange(count) + 0.5) / count)
        codes = np.unique([round_code(axis, code, tolerance=0.25 / count) for code in middles.tolist()])
    return codes, edges_around(axis.to_unit(codes))


def feature_axis(field: str, name: str, feature: Varying, is_skewed: bool = False) -> dict[str, Any]:
    """Real units, and a log axis for a log feature. Whole numbers and choices get their half step of room."""
    axis = feature.axis
    domain = shown(name, feature, [axis.low - axis.half_step, axis.high + axis.half_step]).tolist()
    if isinstance(feature, Choice):
        labels = [amount(name, choice) for choice in feature.choices]
        ticks = {"values": list(range(len(labels))), "labelExpr": f"{_as_array(labels)}[datum.value]", "grid": False}
        tilt = {"labelAngle": -30} if field.startswith("x") and sum(map(len, labels)) > 30 else {}
        return quantity(
            field, term(name)[0], scale={"domain": domain, "nice": False}, axis=ticks | tilt | {"labelOverlap": False}
        )
    if axis.scale == "log" or is_skewed:
        ticks = {"values": _log_ticks(*domain), "format": ",.12~g", "labelOverlap": "greedy"}
        scale = {"type": "log"} if axis.scale == "log" else {"type": "symlog"}
        domain[0] = domain[0] if axis.scale == "log" else domain[0] + axis.half_step
        return quantity(field, axis_title(name), scale=scale | {"domain": domain, "nice": False}, axis=ticks)
    ticks = {"values": round_ticks(axis), "format": ",d"} if axis.integer else {}
    return quantity(field, axis_title(name), scale={"domain": domain, "nice": False, "zero": False}, axis=ticks)


def round_ticks(axis: Range) -> list[float]:
    """Round codes at which to mark an axis."""
    if axis.scale == "log" and len(ticks := _log_ticks(axis.low, axis.high)) >= MIN_TICKS:
        return ticks
    decade = 10 ** np.floor(np.log10((axis.high - axis.low) / MAX_TICKS))
    step = next(step * decade for step in (1, 2, 5, 10) if step * decade * MAX_TICKS >= axis.high - axis.low)
    step = max(step, 1) if axis.integer else step
    return list((step * np.arange(np.ceil(axis.low / step), np.floor(axis.high / step + 1e-9) + 1) + 0.0).tolist())


def _log_ticks(low: float, high: float) -> list[float]:
    decades = np.arange(np.floor(np.log10(low)) if low > 0 else 0, np.ceil(np.log10(high)) + 1)
    steps = (1,) if len(decades) > 4 else (1, 2, 5)
    return [0.0] * (low <= 0) + [
        tick for power in decades.tolist() for step in steps if low <= (tick := step * 10**power) <= high
    ]


def _as_array(labels: Sequence[str]) -> str:
    """An array in Vega's expression language, with every character escaped so that a name stays text."""
    units = (np.frombuffer(label.encode("utf-16-le"), "<u2") for label in labels)
    return "[" + ",".join("'" + "".join(f"\\u{unit:04x}" for unit in own) + "'" for own in units) + "]"


def _short(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return value
