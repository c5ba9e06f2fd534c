"""Figures of the scenarios that were emulated."""

import numpy as np

from loop.core.examples import Examples
from loop.core.score import DELAY, THROUGHPUT, VIDEO_DELAY
from loop.results.report.figures import BLUE, GREY, WIDE, Figure, by_scheme, log_axis, quantity, table
from loop.storage.ledger import Ledger
from scenarios.space import Space
from scenarios.wording import amount, axis_title, scheme_name, term

SHOWN_SCENARIOS = 300


def tradeoff_figure(ledger: Ledger) -> Figure | None:
    """As Pantheon draws it, with better up and to the right. It shows only scenarios that were to run every scheme."""
    measured, schemes = ledger.measurements[ledger.runs_all], ledger.rule.schemes
    is_call = VIDEO_DELAY in ledger.rule.needed_metrics
    delay, throughput = (VIDEO_DELAY, "video_mbps") if is_call else (DELAY, THROUGHPUT)
    delay_ms, throughput_mbps = measured.metric(delay), measured.metric(throughput)
    is_shown = ~np.isnan(delay_ms + throughput_mbps).any(axis=1)
    if not is_shown.any():
        return None
    names = [scheme_name(scheme) for scheme in schemes]
    delay_ms, throughput_mbps = np.maximum(delay_ms[is_shown], 0.1), np.maximum(throughput_mbps[is_shown], 0.001)
    rows = _some(len(delay_ms))
    encoding = {
        "x": log_axis("delay", axis_title(delay), reverse=True, padding=8),
        "y": log_axis("throughput", axis_title(throughput), padding=8),
        "color": by_scheme(schemes),
        "shape": by_scheme(schemes) | {"scale": {"domain": names}},
    }
    runs = table(scheme=names * len(rows), delay=delay_ms[rows].ravel(), throughput=throughput_mbps[rows].ravel())
    medians = table(scheme=names, delay=np.median(delay_ms, axis=0), throughput=np.median(throughput_mbps, axis=0))
    large = {
        "type": "point",
        "filled": True,
        "size": 220,
        "opacity": 1,
        "stroke": "black",
        "strokeWidth": 1,
        "tooltip": True,
    }
    small = {"type": "point", "filled": True, "size": 16, "opacity": 0.35}
    return {**WIDE, "encoding": encoding, "layer": [{"data": runs, "mark": small}, {"data": medians, "mark": large}]}


def parallel_figure(space: Space, examples: Examples, candidate: str) -> Figure:
    chosen, words = examples[_some(len(examples))], [term(name)[0] for name in space.varying]
    verdicts = [f"{scheme_name(candidate)} is not best", f"{scheme_name(candidate)} is best"]
    count = len(words)
    lines = table(
        row=np.repeat(np.arange(len(chosen)), count),
        axis=np.tile(np.arange(count), len(chosen)),
        position=space.to_unit(chosen.codes).round(3).ravel(),
        verdict=np.repeat(np.array(verdicts)[chosen.labels], count),
    )
    marks = []
    for index, (name, feature) in enumerate(space.varying.items()):
        codes = feature.axis.grid(3 if feature is feature.axis else 10)
        for position, value in zip(feature.axis.to_unit(codes).tolist(), feature.values(codes), strict=True):
            marks.append({"axis": index, "position": position, "text": amount(name, value, with_unit=False)})
        marks += [
            {"axis": index, "position": 1.14, "text": words[index]},
            {"axis": index, "position": 1.08, "text": term(name)[1]},
        ]
    place = {
        "x": quantity("axis", axis=None, scale={"domain": [-0.35, count - 0.65], "nice": False}),
        "y": quantity("position", axis=None, scale={"domain": [-0.03, 1.17], "nice": False}),
    }
    color = {"field": "verdict", "type": "nominal", "scale": {"domain": verdicts[::-1], "range": [BLUE, GREY]}}
    text = {"data": {"values": marks}, "encoding": {"text": {"field": "text"}}}
    layers = [
        {
            "data": lines,
            "mark": {"type": "line", "opacity": 0.25, "size": 1},
            "encoding": {"detail": {"field": "row"}, "color": color},
        },
        text | {"mark": {"type": "text", "stroke": "white", "strokeWidth": 4, "fontSize": 11}},
        text | {"mark": {"type": "text", "fontSize": 11}},
    ]
    return {**WIDE, "encoding": place, "layer": layers}


def _some(count: int) -> "np.typing.NDArray[np.intp]":
    return np.linspace(0, count - 1, min(count, SHOWN_SCENARIOS)).astype(np.intp)
