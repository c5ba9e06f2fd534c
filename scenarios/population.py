"""Networks as they occur: weighted rows of codes, some of whose conditions may be unknown."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenarios.features import Choice, Floats
from scenarios.space import Space

Indices = NDArray[np.intp]

MIN_KNOWN = 30  # rows that must give a condition before they stand for the rows that do not


class Observed(NamedTuple):
    """How one condition is distributed in some sessions."""

    sorted_codes: Floats
    running_shares: Floats
    source: str  # the sessions, in words


@dataclass(frozen=True, eq=False)
class Marginals:
    """The distribution that an unknown value of each condition is taken to have, whatever the other conditions are."""

    space: Space
    observed: dict[int, Observed]  # by column; any other is uniform on its scale

    def informed_by(self, codes: Floats, weights: Floats, source: str) -> "Marginals":
        """With the distribution in these sessions for each condition that enough of them give."""
        observed = dict(self.observed)
        for column, values in enumerate(codes.T):
            known = np.flatnonzero(~np.isnan(values))
            if len(known) >= MIN_KNOWN or 0 < len(known) == len(codes):
                known = known[np.argsort(values[known], kind="stable")]
                running_weights = np.cumsum(weights[known])
                observed[column] = Observed(values[known], running_weights / running_weights[-1], source)
        return Marginals(self.space, observed)

    def quantiles(self, column: int, levels: Floats) -> Floats:
        if column not in self.observed:
            return list(self.space.axes.values())[column].from_unit(levels)
        codes, running_shares, _ = self.observed[column]
        return codes[np.minimum(np.searchsorted(running_shares, levels), len(codes) - 1)]

    def completed(self, codes: Floats, rng: np.random.Generator) -> Floats:
        """Scenarios that can be run: a random value for each unknown, and whole numbers where they must be."""
        completed = codes.copy()
        for column, axis in enumerate(self.space.axes.values()):
            is_unknown = np.isnan(codes[:, column])
            completed[is_unknown, column] = self.quantiles(column, rng.random(is_unknown.sum()))
            if axis.integer:
                completed[:, column] = np.floor(completed[:, column] + 0.5)
        return completed


@dataclass(frozen=True, eq=False)
class Population:
    """One row for each session. Every weight is above 0."""

    codes: Floats  # NaN for an unknown condition
    weights: Floats
    marginals: Marginals

    @staticmethod
    def of(space: Space, codes: Floats) -> "Population":
        """Networks of equal weight."""
        return Population(codes, np.ones(len(codes)), Marginals(space, {}))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Population":
        return Population(self.codes[rows], self.weights[rows], self.marginals)

    @property
    def space(self) -> Space:
        return self.marginals.space

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum())

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent sessions, by their weights. One may be drawn more than once."""
        return self.marginals.completed(self.codes[rng.choice(len(self), count, p=self.shares)], rng)

    def draw_near(self, count: int, bandwidth: float, rng: np.random.Generator) -> Floats:
        """From a kernel density estimate: sessions, each moved by a normal step along every range."""
        positions = self.space.to_unit(self.draw(count, rng))
        is_range = [not isinstance(feature, Choice) for feature in self.space.varying.values()]
        return self.space.from_unit(np.clip(positions + rng.normal(0, bandwidth, positions.shape) * is_range, 0, 1))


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
