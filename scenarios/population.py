"""Networks as they occur: weighted rows of codes, some of whose conditions may be unknown."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenarios.features import Floats
from scenarios.space import Space

Indices = NDArray[np.intp]

MIN_KNOWN = 30  # rows that must give a condition before they stand for the rows that do not


@dataclass(frozen=True, eq=False)
class Population:
    """One row for each session. Every known code lies in the space, and every weight is above 0."""

    space: Space
    codes: Floats  # NaN for an unknown condition
    weights: Floats
    fallback: "Population | None" = None  # asked about a condition that too few rows give; else the space is

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Population":
        """Some of the sessions. Their unknown conditions are still judged by all of them."""
        return Part(self.space, self.codes[rows], self.weights[rows], self)

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum())

    def tells_of(self, column: int) -> bool:
        """Whether enough rows give this condition to show how it is distributed."""
        return self._sorted_known[column] is not None

    def quantiles(self, column: int, levels: Floats) -> Floats:
        """Of the distribution that an unknown value of this condition is taken to have."""
        known = self._sorted_known[column]
        if known is not None:
            codes, running_shares = known
            return codes[np.minimum(np.searchsorted(running_shares, levels), len(codes) - 1)]
        if self.fallback is not None:
            return self.fallback.quantiles(column, levels)
        return list(self.space.axes.values())[column].from_unit(levels)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent sessions, by their weights, each with a random value for what is unknown of it."""
        return self.completed(self.codes[rng.choice(len(self), count, p=self.shares)], rng)

    def completed(self, codes: Floats, rng: np.random.Generator) -> Floats:
        completed = codes.copy()
        for column, is_unknown in enumerate(np.isnan(codes).T):
            completed[is_unknown, column] = self.quantiles(column, rng.random(is_unknown.sum()))
        return completed

    @cached_property
    def _sorted_known(self) -> list[tuple[Floats, Floats] | None]:
        """For each condition, its known codes in order and their running share of the weight."""
        distributions: list[tuple[Floats, Floats] | None] = []
        for column in self.codes.T:
            known = np.flatnonzero(~np.isnan(column))
            if len(known) == 0 or len(known) < min(MIN_KNOWN, len(self)):
                distributions.append(None)
                continue
            known = known[np.argsort(column[known], kind="stable")]
            running_weights = np.cumsum(self.weights[known])
            distributions.append((column[known], running_weights / running_weights[-1]))
        return distributions


class Part(Population):
    """Some rows of the population `fallback`."""

    def tells_of(self, column: int) -> bool:
        return self.fallback is not None and self.fallback.tells_of(column)

    @cached_property
    def _sorted_known(self) -> list[tuple[Floats, Floats] | None]:
        return [None] * self.codes.shape[1]


def thinned(weights: Floats, count: int) -> tuple[Indices, Floats]:
    """At most `count` rows, and weights with which they stand for all. One table always gives the same rows.

    This is systematic sampling by weight (Madow, 1949), in a shuffled order. A heavy row is always kept.
    """
    rows = np.flatnonzero(weights > 0)
    if len(rows) <= count:
        return rows, weights[rows]
    shuffled = np.random.default_rng(0).permutation(rows)
    running_weights = np.cumsum(weights[shuffled])
    step = running_weights[-1] / count
    hits = shuffled[np.searchsorted(running_weights, (np.arange(count) + 0.5) * step)]
    kept, times = np.unique(hits, return_counts=True)
    return kept, times * step
