"""Exactly uniform sampling of a union of boxes."""

from itertools import product

import numpy as np

from scenarios.features import Floats
from scenarios.region import BoxUnion

MAX_LISTED_SCENARIOS = 200_000


def sample(union: BoxUnion, count: int, rng: np.random.Generator, taken: Floats | None = None) -> Floats:
    """The codes of `count` different scenarios, none in `taken`; fewer only if the union holds no more."""
    seen = set() if taken is None else set(map(tuple, taken[union.membership(taken).any(axis=1)].tolist()))
    if _size(union) <= max(MAX_LISTED_SCENARIOS, 2 * len(union.bounds) * (count + len(seen))):
        return _draw_from_list(union, count, rng, seen)
    drawn: list[tuple[float, ...]] = []
    while len(drawn) < count:
        for row in map(tuple, _draw(union, max(count, 64), rng).tolist()):
            if row not in seen and len(drawn) < count:
                seen.add(row)
                drawn.append(row)
    return np.reshape(drawn, (count, len(union.space.axes)))


def _draw(union: BoxUnion, attempts: int, rng: np.random.Generator) -> Floats:
    """Karp and Luby: draw in a box chosen by its size, and keep the point if no earlier box holds it."""
    shares = union.box_shares
    boxes = rng.choice(len(shares), size=attempts, p=shares / shares.sum())
    codes = union.space.from_unit(rng.uniform(union.spans[boxes, :, 0], union.spans[boxes, :, 1]))
    codes = np.clip(codes, union.bounds[boxes, :, 0], union.bounds[boxes, :, 1])
    return np.asarray(codes[union.membership(codes).argmax(axis=1) == boxes])


def _size(union: BoxUnion) -> float:
    """The number of scenarios, with overlaps counted more than once."""
    if len(union.bounds) and np.isinf(union.space.size):
        return np.inf
    return float((union.bounds[..., 1] - union.bounds[..., 0] + 1).prod(axis=1).sum())


def _draw_from_list(union: BoxUnion, count: int, rng: np.random.Generator, seen: set[tuple[float, ...]]) -> Floats:
    """Drawing until a new scenario turns up would never end in a small space that is nearly used up."""
    listed = {row for box in union.bounds for row in product(*(np.arange(a, b + 1).tolist() for a, b in box))}
    codes = np.reshape(sorted(listed - seen), (-1, len(union.space.axes)))
    weights = np.ones(len(codes))
    for axis, column in zip(union.space.axes.values(), codes.T, strict=True):
        weights *= axis.to_unit(column + 0.5) - axis.to_unit(column - 0.5)
    # The order in which exponential clocks ring is a weighted draw without replacement.
    return np.asarray(codes[np.argsort(rng.exponential(1 / weights))[:count]])
