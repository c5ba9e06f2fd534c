"""Boxes in a space, and their union: the set ∪ Ax ≤ b."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise

import numpy as np

from scenarios.errors import InputError, require_known
from scenarios.features import Floats, Mask
from scenarios.population import Marginals, Population
from scenarios.space import Space

Box = Mapping[str, tuple[float, float]]
"""The lowest and highest code, both included, of each feature that is bounded. `{}` is the whole space."""


class BoxUnion:
    """`bounds` holds the boxes in codes and `spans` on the unit cube, as (boxes, features, low and high).

    With a `population`, samples of the union follow those sessions, and are not uniform.
    """

    def __init__(self, space: Space, boxes: Iterable[Box] = ({},), population: Population | None = None) -> None:
        self.space = space
        self.population = population
        self.boxes = list(boxes)
        bounds = [self._bounds_of(box) for box in self.boxes]
        shape = (len(bounds), len(space.axes), 2)
        self.bounds: Floats = np.reshape(bounds, shape)
        self.spans: Floats = np.reshape(
            [[axis.span(*ends) for axis, ends in zip(space.axes.values(), box, strict=True)] for box in bounds], shape
        )

    def _bounds_of(self, box: Box) -> list[tuple[float, float]]:
        require_known("feature", box, self.space.axes)
        bounds = []
        for name, axis in self.space.axes.items():
            low, high = box.get(name, (axis.low, axis.high))
            low, high = max(low, axis.low), min(high, axis.high)
            if axis.integer:
                low, high = np.ceil(low), np.floor(high)
            if low > high or (low == high and not axis.integer):
                raise InputError(f"{name}: the region holds nothing of the space")
            bounds.append((low, high))
        return bounds

    def without(self, holes: Iterable[Box]) -> "BoxUnion":
        """What is left when the holes are cut out, again as boxes."""
        union = self
        for hole in BoxUnion(self.space, holes).bounds:
            pieces = [piece for box in union.bounds for piece in self._cut(box, hole)]
            union = BoxUnion(self.space, pieces, self.population)
        return union

    def _cut(self, box: Floats, hole: Floats) -> Iterator[Box]:
        """Peel off what lies on either side of the hole, one feature at a time."""
        rest = dict(zip(self.space.axes, map(tuple, box.tolist()), strict=True))
        for (name, axis), (hole_low, hole_high) in zip(self.space.axes.items(), hole.tolist(), strict=True):
            low, high = rest[name]
            if low < hole_low:
                yield rest | {name: (low, min(high, hole_low - axis.integer))}
            if hole_high < high:
                yield rest | {name: (max(low, hole_high + axis.integer), high)}
            low, high = rest[name] = max(low, hole_low), min(high, hole_high)
            if low > high or (low == high and not axis.integer):
                return

    def membership(self, codes: Floats) -> Mask:
        """(scenarios, boxes): whether each box holds each scenario, by the features that it bounds."""
        holds = np.ones((len(codes), len(self.boxes)), bool)
        for index, box in enumerate(self.boxes):
            for column in (column for column, name in enumerate(self.space.axes) if name in box):
                low, high = self.bounds[index, column]
                holds[:, index] &= (low <= codes[:, column]) & (codes[:, column] <= high)
        return holds

    def may_hold(self, codes: Floats) -> Mask:
        """Whether each scenario, or the nearest in the space, is in the union for some value of its unknown codes."""
        inside = self.space.clipped(codes)
        holds = np.zeros(len(codes), bool)
        for lows, highs in self.bounds.swapaxes(1, 2):
            holds |= ~((inside < lows) | (inside > highs)).any(axis=1)
        return holds

    @property
    def uniform(self) -> "BoxUnion":
        """The same boxes, without the population."""
        return BoxUnion(self.space, self.boxes)

    @property
    def marginals(self) -> Marginals:
        return Marginals(self.space, {}) if self.population is None else self.population.marginals

    def inequalities(self) -> list[tuple[Floats, Floats]]:
        """(A, b) for each box, over the codes x of the varying features."""
        identity = np.eye(len(self.space.axes))
        return [(np.vstack([-identity, identity]), np.concatenate([-box[:, 0], box[:, 1]])) for box in self.bounds]

    @property
    def box_shares(self) -> Floats:
        """The share of the space that each box holds."""
        return np.asarray((self.spans[..., 1] - self.spans[..., 0]).prod(axis=1))

    @property
    def share(self) -> float:
        """The exact share of the space that lies in at least one box."""
        spans = self.spans.tolist()
        is_bounded = self.spans[..., 1] - self.spans[..., 0] < 1

        @cache
        def covered(boxes: tuple[int, ...], column: int) -> float:
            if not boxes:
                return 0.0
            if not is_bounded[list(boxes), column:].any(axis=1).all():
                return 1.0
            cuts = sorted({end for box in boxes for end in spans[box][column]})
            total = 0.0
            for start, end in pairwise(cuts):
                inside = tuple(b for b in boxes if spans[b][column][0] <= start and end <= spans[b][column][1])
                total += (end - start) * covered(inside, column + 1)
            return total

        return covered(tuple(range(len(spans))), 0)
