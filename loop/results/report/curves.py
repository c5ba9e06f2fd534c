"""Figures of curves: ALE, accuracy, and partial dependence."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from loop.core.rounds import Curve, Region, Round
from loop.results.report.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PANEL,
    VERMILION,
    WIDE,
    Figure,
    cells_of,
    feature_axis,
    log_axis,
    quantity,
    shown,
    shown_at,
    table,
)
from scenarios.features import Floats, Varying
from scenarios.space import Space
from scenarios.wording import describe

if TYPE_CHECKING:
    from loop.results.explanation.effects import Dependence

HISTOGRAM_BINS = 16
HISTOGRAM_HEIGHT_PX = 28


def band(x: Figure, title: str, color: Figure, **y_options: object) -> list[Figure]:
    """Layers for data with the fields x, mean, low and high."""
    y = quantity("low", title, **y_options)
    return [
        {
            "mark": {"type": "area", "opacity": 0.22, "clip": True},
            "encoding": {"x": x, "y": y, "y2": {"field": "high"}, "color": color},
        },
        {"mark": {"type": "line", "clip": True}, "encoding": {"x": x, "y": y | {"field": "mean"}, "color": color}},
    ]


def ale_panel(
    name: str,
    feature: Varying,
    rounds: Sequence[tuple[int, Curve, Sequence[Region]]],
    title: str,
    samples: Mapping[int, Floats] | None = None,
) -> Figure:
    """The paper's Figure 1 for one feature. The parameter `shown_round` picks among the rounds.

    Of each round's regions, the stretches of this feature are shaded. `samples` gives by round the feature's codes in
    the scenarios that were then drawn, and they are shown as a histogram along the foot.
    """
    axis, curves, shades, bars = feature.axis, [], [], []
    for number, curve, regions in rounds:
        mean, spread = np.array(curve.mean), np.array(curve.spread)
        x = shown(name, feature, curve.grid)
        curves += table(round=[number] * len(x), x=x, mean=mean, low=mean - spread, high=mean + spread)["values"]
        for region in regions:
            if region.reason == "ale" and curve.feature in region.box and region.decision != "dropped":
                ends = np.add(region.box[curve.feature], [-axis.half_step, axis.half_step])
                low, high = shown(name, feature, ends).tolist()
                shades.append({"round": number, "x": low, "end": high})
        if samples and len(samples[number]):
            bars += [bar | {"round": number} for bar in _histogram(name, feature, samples[number])]
    grid = rounds[-1][1].grid
    x_axis = feature_axis("x", name, feature, is_skewed=axis.low >= 0 and float(np.median(grid)) < axis.high / 20)

    layers = []
    stretch = {"x": x_axis, "x2": {"field": "end"}}
    if shades:
        mark = {"type": "rect", "color": ORANGE, "opacity": 0.22, "clip": True}
        layers.append({"data": {"values": shades}, "mark": mark, "encoding": stretch})
    if bars:
        heights = {"y": quantity("top_px", scale=None, axis=None), "y2": {"value": "height"}}
        mark = {"type": "rect", "color": VERMILION, "opacity": 0.6, "clip": True}
        layers.append({"data": {"values": bars}, "mark": mark, "encoding": stretch | heights})
    layers += [layer | {"data": {"values": curves}} for layer in band(x_axis, title, {"value": BLUE})]
    if len(rounds) == 1:
        return {**PANEL, "layer": layers}
    only_shown = {"transform": [{"filter": "datum.round == shown_round"}]}
    return {
        **PANEL,
        "params": [{"name": "shown_round", "value": rounds[-1][0]}],
        "layer": [layer | only_shown for layer in layers],
    }


def _histogram(name: str, feature: Varying, codes: Floats) -> list[dict[str, float]]:
    """Bars of density, so that an even sample is flat."""
    _, edges = cells_of(feature, HISTOGRAM_BINS)
    counts, _ = np.histogram(feature.axis.to_unit(codes), edges)
    densities = counts / np.diff(edges)
    tops_px = PANEL["height"] - HISTOGRAM_HEIGHT_PX * densities / densities.max()
    ends = shown_at(name, feature, edges)
    return list(table(x=ends[:-1], end=ends[1:], top_px=tops_px, scenarios=counts)["values"])


def accuracy_figure(rounds: Sequence[Round], target: float | None) -> Figure:
    scored = [
        (past.training_runs + past.validation_runs or past.training_scenarios, past.accuracy)
        for past in rounds
        if past.accuracy
    ]
    data = table(
        x=[runs for runs, _ in scored],
        **{
            key: [getattr(score, name) for _, score in scored]
            for key, name in (("mean", "estimate"), ("low", "low"), ("high", "high"))
        },
    )
    ceiling = rounds[-1].ceiling
    levels = {"target": target, "noise ceiling": ceiling and ceiling.estimate}
    levels = {name: level for name, level in levels.items() if level}
    x = log_axis(
        "x", "runs spent, validation included" if rounds[-1].training_runs else "training scenarios", padding=12
    )
    names = {"domain": ["accuracy", *levels], "range": [BLUE, *({"target": GREEN}.get(name, GREY) for name in levels)]}
    color = {"datum": "accuracy", "scale": names}
    layers = band(x, "balanced accuracy", color, scale={"zero": False})
    layers.append({"mark": {"type": "point", "filled": True, "tooltip": True}, "encoding": layers[1]["encoding"]})
    if levels:
        encoding = {
            "y": quantity("level", "balanced accuracy"),
            "color": {"field": "name", "type": "nominal", "scale": names},
        }
        lines = table(name=list(levels), level=list(levels.values()))
        layers.append({"data": lines, "mark": {"type": "rule", "strokeDash": [6, 4], "size": 2}, "encoding": encoding})
    return {**WIDE, "data": data, "layer": layers}


def dependence_panel(space: Space, curves: Sequence["Dependence"]) -> Figure:
    name, rows = curves[0].feature, []
    places = [describe(space, curve.where) for curve in curves]
    for curve, place in zip(curves, places, strict=True):
        mean, spread, x = (np.array(curve.mean), np.array(curve.spread), shown(name, space.varying[name], curve.grid))
        rows += table(where=[place] * len(x), x=x, mean=mean, low=mean - spread, high=mean + spread)["values"]
    color = {
        "field": "where",
        "type": "nominal",
        "scale": {"domain": places, "range": [BLUE, ORANGE, GREEN]},
        "legend": {"columns": 1, "orient": "bottom"} if len(curves) > 1 else None,
    }
    x_axis = feature_axis("x", name, space.varying[name])
    return {
        **PANEL,
        "data": {"values": rows},
        "layer": band(x_axis, "chance", color, scale={"domain": [0, 1]}, axis={"format": "%"}),
    }
