"""Figures over two features, and of the samples themselves."""

from itertools import combinations

import numpy as np

from loop.examples import Examples
from loop.explanation.effects import PairEffect
from loop.explanation.subject import Subject, varied
from loop.models.answer import Answer
from loop.reporting.figures import (
    BLUE,
    ORANGE,
    WIDE,
    Figure,
    by_scheme,
    feature_axis,
    log_axis,
    quantity,
    shown,
    table,
)
from scenarios.features import Floats
from scenarios.space import Space
from scenarios.wording import amount, scheme_name, term

MAP_BINS = 19
MAP_BACKGROUND = 8
MAP_FEATURES = 8
SHOWN_SCENARIOS = 300


def winner_maps(answer: Answer, names: list[str]) -> dict[tuple[str, str], Figure]:
    """For each pair of `names`: the best scheme, by its mean chance over the other features."""
    space, columns = answer.space, list(answer.space.varying)
    background = Subject(space, answer.chances).uniform(MAP_BACKGROUND)
    schemes = answer.rule.schemes if answer.performance else (answer.rule.candidate, "a rival")
    maps = {}
    for pair in combinations(names[:MAP_FEATURES], 2):
        grids = [space.axes[name].grid(MAP_BINS) for name in pair]
        rows = varied(background, columns.index(pair[0]), grids[0]).reshape(-1, len(columns))
        chances = answer.rank(varied(rows, columns.index(pair[1]), grids[1]).reshape(-1, len(columns))).chances
        if not answer.performance:
            chances = np.column_stack([chances[:, 0], 1 - chances[:, 0]])
        mean = chances.reshape(MAP_BACKGROUND, -1, len(schemes)).mean(axis=0)
        best = np.where(mean[:, 0] >= 0.5, 0, 1 + mean[:, 1:].argmax(axis=1))  # as `recommend` decides
        winners = [scheme_name(schemes[index]) for index in best]
        maps[pair] = _cells(space, pair, grids, scheme=winners, chance=mean[np.arange(len(best)), best].round(2))
        maps[pair]["encoding"] |= {
            "color": by_scheme(schemes),
            "opacity": quantity("chance", scale={"domain": [0.2, 1], "range": [0.3, 1], "clamp": True}, legend=None),
            "tooltip": [{"field": "scheme"}, quantity("chance", "chance that it is best", format=".0%")],
        }
    return maps


def pair_figure(space: Space, pair: PairEffect) -> Figure:
    figure = _cells(space, pair.features, [np.array(grid) for grid in pair.grids], effect=np.ravel(pair.effects))
    reach = float(np.abs(pair.effects).max()) or 1.0
    scale = {"domain": [-reach, 0, reach], "range": [ORANGE, "#ffffff", BLUE], "interpolate": "lab"}
    figure["encoding"]["color"] = quantity("effect", scale=scale, legend={"format": "+.0%"})
    return figure


def tradeoff_figure(examples: Examples, schemes: tuple[str, ...]) -> Figure | None:
    """As Pantheon draws it, with better up and to the right. Only scenarios that ran every scheme, to be fair."""
    complete = examples[~np.isnan(examples.throughput_mbps).any(axis=1)]
    if not len(complete):
        return None
    names = [scheme_name(scheme) for scheme in schemes]
    delay_ms, throughput_mbps = (
        np.maximum(complete.delay_ms, 0.1),
        np.maximum(complete.throughput_mbps, 0.001),
    )
    rows = _some(len(complete))
    encoding = {
        "x": log_axis("delay", "95th-percentile one-way delay (ms)", reverse=True, padding=8),
        "y": log_axis("throughput", "throughput (Mbit/s)", padding=8),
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
    return {
        **WIDE,
        "encoding": encoding,
        "layer": [{"data": runs, "mark": small}, {"data": medians, "mark": large}],
    }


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
    color = {
        "field": "verdict",
        "type": "nominal",
        "scale": {"domain": verdicts[::-1], "range": [BLUE, ORANGE]},
    }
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


def _cells(space: Space, pair: tuple[str, str], grids: list[Floats], **values: object) -> Figure:
    """Rectangles around the points of two grids. `values` run over the first grid, and within it the second."""
    edges = []
    for name, grid in zip(pair, grids, strict=True):
        axis = space.axes[name]
        middles = np.sqrt(grid[:-1] * grid[1:]) if axis.scale == "log" else (grid[:-1] + grid[1:]) / 2
        edges.append(
            shown(name, space.varying[name], [axis.low - axis.half_step, *middles, axis.high + axis.half_step])
        )
    across, up = np.indices([len(grid) for grid in grids]).reshape(2, -1)
    data = table(x=edges[0][across], x2=edges[0][across + 1], y=edges[1][up], y2=edges[1][up + 1], **values)
    x, y = (feature_axis(field, name, space.varying[name]) for field, name in zip("xy", pair, strict=True))
    for channel in (x, y):
        channel["axis"] = channel["axis"] | {"grid": False}
    return {
        **WIDE,
        "data": data,
        "mark": "rect",
        "encoding": {"x": x, "x2": {"field": "x2"}, "y": y, "y2": {"field": "y2"}},
    }
