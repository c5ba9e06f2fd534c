"""From a committee's ALE curves to the regions where they disagree (section 3 of the paper)."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from loop.core.knowledge import Knowledge
from loop.core.rounds import Curve, Region
from loop.learning.automl.committee import Committee
from loop.learning.feedback.ale import accumulated_local_effects
from scenarios.features import Floats, Range
from scenarios.region import BoxUnion
from scenarios.space import Space

NO_DISAGREEMENT = 1e-9

Threshold = str | float | Mapping[str, float]


def committee_curves(committee: Committee, space: Space, codes: Floats, grids: Mapping[str, Floats]) -> list[Curve]:
    """A curve for each feature. With several classes, it is of the class on which the members differ most."""
    curves = []
    for name, grid in grids.items():
        effects = accumulated_local_effects(committee.by_member, codes, list(space.varying).index(name), grid)
        spreads = effects.std(axis=0)
        label = 1 if spreads.shape[1] == 2 else int(spreads.mean(axis=0).argmax())
        mean = effects[..., label].mean(axis=0)
        curves.append(
            Curve(feature=name, grid=grid.tolist(), mean=mean.tolist(), spread=spreads[:, label].tolist(), label=label)
        )
    return curves


def with_thresholds(
    curves: Sequence[Curve], space: Space, threshold: Threshold, knowledge: Knowledge, budget_share: float
) -> list[Curve]:
    """`budget_share` is the next batch's share of all the data, which the rule "budget" gives to the regions."""
    spreads = {
        c.feature: np.array(c.spread) * knowledge.emphasis(c.feature)
        for c in curves
        if c.feature not in knowledge.ignore
    }
    pooled = np.sort(np.concatenate([*spreads.values()] or [[0.0]]))

    def at(level: float) -> list[Curve]:
        levels = dict.fromkeys(spreads, level)
        if threshold == "per-feature":
            levels = {name: float(np.median(spread)) for name, spread in spreads.items()}
        elif isinstance(threshold, Mapping):
            levels |= threshold
        # No spread of probabilities exceeds 1, so that threshold silences a feature.
        own = {name: levels[name] / knowledge.emphasis(name) for name in spreads}
        return [curve.model_copy(update={"threshold": own.get(curve.feature, 1.0)}) for curve in curves]

    if threshold != "budget":
        return at(threshold if isinstance(threshold, float) else float(np.median(pooled)))
    for level in pooled[-2::-1]:
        if BoxUnion(space, [region.box for region in regions_of(at(level), space)]).share >= budget_share:
            return at(level)
    return at(0.0)


def regions_of(curves: Sequence[Curve], space: Space) -> list[Region]:
    """Each stretch of a feature in which the spread is above the threshold, strongest first."""
    regions = [region for curve in curves for region in _stretches(curve, space.axes[curve.feature])]
    return sorted(regions, key=lambda region: -region.disagreement)


def _stretches(curve: Curve, axis: Range) -> Iterator[Region]:
    """A grid point speaks for the codes that are nearer to it than to its neighbours."""
    spread, grid = np.array(curve.spread), np.array(curve.grid)
    positions = axis.to_unit(grid)
    highs = axis.from_unit((positions[:-1] + positions[1:]) / 2)
    if axis.integer:
        highs = np.clip(highs, grid[:-1], grid[1:] - 1)
    lows, highs = np.append(axis.low, highs + axis.integer), np.append(highs, axis.high)
    is_above = np.concatenate([[False], spread > max(curve.threshold, NO_DISAGREEMENT), [False]])
    for start, end in np.flatnonzero(np.diff(is_above)).reshape(-1, 2):
        box = {curve.feature: (lows[start], highs[end - 1])}
        yield Region(box=box, reason="ale", disagreement=spread[start:end].max())
