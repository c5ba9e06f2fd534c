"""The best choice that two or three conditions can make: a policy tree of depth 2, by exhaustive search.

Zhou, Athey and Wager, "Offline multi-action policy learning" (2023). It maximises the score itself, where a
classifier's tree would only imitate the choice, and spend its conditions on near ties.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from loop.core.score import Labels
from scenarios.features import Floats, Mask
from scenarios.population import Population, thinned
from scenarios.region import Box
from scenarios.space import Space

MAX_SESSIONS = 8000
MAX_FEATURES = 8
CUTS = 24
MIN_KNOWN_SHARE = 0.5  # a rule may ask only about what most sessions give
MIN_CONDITION_WORTH = 0.03  # as a share of what the best action for each session gains over the best single one


class Leaf(NamedTuple):
    box: Box
    action: int
    holds: Mask  # of the sessions


class Split(NamedTuple):
    column: int
    cut: int  # an index into the column's cuts


def policy_tree(population: Population, rewards: Floats, least_worth: float = 1e-12) -> list[Leaf]:
    """`rewards` is (sessions, actions). Each condition must raise their mean by `least_worth`.

    An unknown value is taken to be the usual one.
    """
    codes = _with_usual_values(population)
    rows, weights = thinned(population.weights, MAX_SESSIONS)
    shares = weights / weights.sum()
    is_known = shares @ ~np.isnan(population.codes[rows]) >= MIN_KNOWN_SHARE
    cuts = [_cuts(population, column) if known else np.empty(0) for column, known in enumerate(is_known)]
    bins = np.column_stack([np.searchsorted(own, column) for own, column in zip(cuts, codes[rows].T, strict=True)])
    root, below, above = _Search(bins, rewards[rows] * shares[:, None], least_worth).best_tree()

    def divided(parts: list[tuple[Box, Mask]], split: Split | None) -> list[tuple[Box, Mask]]:
        if split is None:
            return parts
        ((box, holds),) = parts
        cut = float(cuts[split.column][split.cut])
        is_below = codes[:, split.column] <= cut
        low_box, high_box = _halves(population.space, box, split.column, cut)
        return [(low_box, holds & is_below), (high_box, holds & ~is_below)]

    parts = divided([({}, np.ones(len(codes), bool))], root)
    if root:
        parts = divided(parts[:1], below) + divided(parts[1:], above)
    return [Leaf(box, int(((population.weights * holds) @ rewards).argmax()), holds) for box, holds in parts]


class _Search:
    """Works on the sums of the rewards in each pair of features' bins."""

    def __init__(self, bins: Labels, rewards: Floats, least_worth: float) -> None:
        self._bins, self._rewards = bins, rewards
        self._single = float(rewards.sum(axis=0).max())
        self._price = max(MIN_CONDITION_WORTH * (float(rewards.max(axis=1).sum()) - self._single), least_worth)

    def best_tree(self) -> tuple[Split | None, Split | None, Split | None]:
        """The first split, and those of its two sides. Each must earn its price."""
        columns = self._promising_columns()
        sums = {}
        for first, second in combinations_with_replacement(columns, 2):
            sums[first, second] = self._running_sums(first, second)
            sums[second, first] = sums[first, second].swapaxes(0, 1)
        best_value = self._single
        tree: tuple[Split | None, Split | None, Split | None] = (None, None, None)
        for first in columns:
            for cut in range(int(self._bins[:, first].max())):
                lows = {second: sums[first, second][cut] for second in columns}
                highs = {second: sums[first, second][-1] - lows[second] for second in columns}
                (low_value, low_split), (high_value, high_split) = self._best_split(lows), self._best_split(highs)
                if (value := low_value + high_value - self._price) > best_value:
                    best_value, tree = value, (Split(first, cut), low_split, high_split)
        return tree

    def _best_split(self, running_sums: dict[int, Floats]) -> tuple[float, Split | None]:
        """`running_sums` is by column, and (bins, actions)."""
        best_value, best = float(next(iter(running_sums.values()))[-1].max()), None
        for column, sums in running_sums.items():
            values = sums.max(axis=1) + (sums[-1] - sums).max(axis=1) - self._price
            if values.max() > best_value:
                best_value, best = float(values.max()), Split(column, int(values.argmax()))
        return best_value, best

    def _promising_columns(self) -> list[int]:
        """Those that do most on their own."""
        columns = np.flatnonzero(self._bins.max(axis=0) > 0).tolist()
        values = {c: self._best_split({c: self._running_sums(c, c)[-1]})[0] for c in columns}
        return sorted(sorted(columns, key=lambda column: -values[column])[:MAX_FEATURES])

    def _running_sums(self, first: int, second: int) -> Floats:
        """(bins of first, bins of second, actions): over the sessions up to each bin of both."""
        shape = self._bins[:, [first, second]].max(axis=0) + 1
        cells = self._bins[:, first] * shape[1] + self._bins[:, second]
        sums = np.stack([np.bincount(cells, own, shape.prod()) for own in self._rewards.T], axis=-1)
        return np.asarray(sums.reshape(*shape, -1).cumsum(axis=0).cumsum(axis=1))


def _with_usual_values(population: Population) -> Floats:
    columns = range(population.codes.shape[1])
    medians = [population.marginals.quantiles(column, np.array([0.5]))[0] for column in columns]
    return np.where(np.isnan(population.codes), medians, population.codes)


def _cuts(population: Population, column: int) -> Floats:
    """Round values at the quantiles, inside the space."""
    axis = list(population.space.axes.values())[column]
    quantiles = population.marginals.quantiles(column, np.arange(1, CUTS + 1) / (CUTS + 1))
    cuts = np.unique([_rounded(value) for value in np.maximum(quantiles, axis.low).tolist()])
    if axis.integer:
        return np.asarray(cuts[(axis.low <= cuts) & (cuts < axis.high)])
    # Sessions that have no loss at all lie on the end of the range, and a box cannot be empty.
    if (quantiles <= axis.low).any():
        cuts = np.union1d(cuts, [_rounded(float(axis.from_unit(0.1)))])
    return np.asarray(cuts[(axis.low < cuts) & (cuts < axis.high)])


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _halves(space: Space, box: Box, column: int, cut: float) -> tuple[Box, Box]:
    name, axis = list(space.axes.items())[column]
    low, high = box.get(name, (axis.low, axis.high))
    return {**box, name: (low, cut)}, {**box, name: (cut + axis.integer, high)}
