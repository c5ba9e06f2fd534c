"""Figures over two features."""

from itertools import combinations

import numpy as np

from loop.learning.surrogates.model import Model
from loop.results.explanation.effects import PairEffect
from loop.results.explanation.subject import Subject, varied
from loop.results.report.figures import BLUE, ORANGE, WIDE, Figure, by_scheme, feature_axis, quantity, shown, table
from scenarios.features import Floats
from scenarios.space import Space
from scenarios.wording import scheme_name

MAP_BINS = 19
MAP_BACKGROUND = 16
MAP_FEATURES = 8


def winner_maps(model: Model, names: list[str]) -> dict[tuple[str, str], Figure]:
    """For each pair of `names`: the scheme that is best most often, over the other features."""
    space, columns = model.space, list(model.space.varying)
    background = Subject(space, model.candidate_chances).uniform(MAP_BACKGROUND)
    schemes = model.rule.schemes if model.schemes else (model.rule.candidate, "a rival")
    maps = {}
    for pair in combinations(names[:MAP_FEATURES], 2):
        grids = [space.axes[name].grid(MAP_BINS) for name in pair]
        rows = varied(background, columns.index(pair[0]), grids[0]).reshape(-1, len(columns))
        codes = varied(rows, columns.index(pair[1]), grids[1]).reshape(-1, len(columns))
        chances = model.predict(codes).chances[:, : len(schemes)]
        mean = chances.reshape(MAP_BACKGROUND, -1, len(schemes)).mean(axis=0)
        winners = [scheme_name(schemes[index]) for index in mean.argmax(axis=1)]
        maps[pair] = _cells(space, pair, grids, scheme=winners, chance=mean.max(axis=1).round(2))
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
