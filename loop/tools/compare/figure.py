"""The learning curves of a comparison."""

from loop.results.report.curves import band
from loop.results.report.figures import PALETTE, WIDE, Figure, log_axis
from loop.tools.compare.statistics import Comparison


def learning_figure(comparison: Comparison) -> Figure:
    rows = [
        {"strategy": arm.name, "x": runs, "mean": point.value, "low": point.low, "high": point.high}
        for arm in comparison.arms
        for runs, point in zip(arm.curve_runs, arm.curve, strict=True)
    ]
    scale = {"domain": [arm.name for arm in comparison.arms], "range": ["black", *PALETTE]}
    color = {"field": "strategy", "type": "nominal", "scale": scale, "legend": {"columns": 5}}
    layers = band(log_axis("x", "training runs", padding=12), "balanced accuracy", color, scale={"zero": False})
    layers.append({"mark": {"type": "point", "filled": True}, "encoding": layers[1]["encoding"]})
    return {**WIDE, "data": {"values": rows}, "layer": layers}
