"""Sampling of a union of boxes: exactly uniform, or following a population."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from scenarios.features import Floats, row_keys
from scenarios.region import BoxUnion

MAX_LISTED_SCENARIOS = 200_000
BANDWIDTH = 0.03  # of the smoothed population, as a share of each range
ATTEMPTS_PER_SCENARIO = 10
MIN_ATTEMPTS = 4000
MIN_DRAWS = 64


def sample(union: BoxUnion, count: int, rng: np.random.Generator, taken: Floats | None = None) -> Floats:
    """The codes of `count` different scenarios, none in `taken`; fewer only if the union holds no more.

    With a population they lie near its sessions, as far as the union holds enough of those.
    """
    if taken is None and union.population is None and np.isinf(_size(union)):
        return sample_independently(union, count, rng)  # no two draws are the same
    seen = set() if taken is None else set(row_keys(taken[union.membership(taken).any(axis=1)].astype(float)))
    if union.population is None:
        return _sample_uniformly(union, count, rng, seen)
    attempts = union.population.draw_near(max(ATTEMPTS_PER_SCENARIO * count, MIN_ATTEMPTS), BANDWIDTH, rng)
    distinct = dict.fromkeys(row_keys(attempts[union.membership(attempts).any(axis=1)][: 3 * count + len(seen)]))
    near = [row for row in distinct if row not in seen][:count]
    rest = _sample_uniformly(union, count - len(near), rng, seen.union(near))
    return np.concatenate([_codes_of(near, union), rest])


def sample_fairly(union: BoxUnion, count: int, rng: np.random.Generator, taken: Floats | None = None) -> Floats:
    """Scenarios whose mean stands for the whole. With a population they are its own sessions, and may repeat."""
    if union.population is None:
        return sample(union, count, rng, taken)
    drawn = np.empty((0, len(union.space.axes)))
    for _ in range(ATTEMPTS_PER_SCENARIO):  # an unknown condition may have got a value that is left out
        if len(drawn) < count:
            sessions = union.population.draw(count, rng)
            drawn = np.concatenate([drawn, sessions[union.may_hold(sessions)]])
    return drawn[:count]


def sample_independently(union: BoxUnion, count: int, rng: np.random.Generator) -> Floats:
    """Like `sample_fairly`, but a scenario may always repeat. A mean over them has a textbook interval in any space."""
    if union.population is not None:
        return sample_fairly(union, count, rng)
    drawn = np.empty((0, len(union.space.axes)))
    while len(drawn) < count:
        drawn = np.concatenate([drawn, _draw(union, max(count, MIN_DRAWS), rng)])
    return drawn[:count]


def weighted_choice(weights: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Up to `count` indices, drawn without replacement by an exponential race (Efraimidis and Spirakis, 2006)."""
    return np.argsort(rng.exponential(size=len(weights)) / weights)[:count]


def _sample_uniformly(union: BoxUnion, count: int, rng: np.random.Generator, seen: set[bytes]) -> Floats:
    if _size(union) <= max(MAX_LISTED_SCENARIOS, 2 * len(union.bounds) * (count + len(seen))):
        return _draw_from_list(union, count, rng, seen)
    drawn: list[bytes] = []
    while len(drawn) < count:
        for row in row_keys(_draw(union, max(count, MIN_DRAWS), rng)):
            if row not in seen and len(drawn) < count:
                seen.add(row)
                drawn.append(row)
    return _codes_of(drawn, union)


def _codes_of(keys: list[bytes], union: BoxUnion) -> Floats:
    """The reverse of `row_keys`."""
    return np.frombuffer(bytearray().join(keys)).reshape(len(keys), len(union.space.axes))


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


def _draw_from_list(union: BoxUnion, count: int, rng: np.random.Generator, seen: set[bytes]) -> Floats:
    """Drawing until a new scenario turns up would never end in a small space that is nearly used up."""
    listed = {row for box in union.bounds for row in product(*(np.arange(a, b + 1).tolist() for a, b in box))}
    codes = np.array(sorted(listed), float).reshape(-1, len(union.space.axes))
    codes = codes[np.array([key not in seen for key in row_keys(codes)], bool)]
    return np.asarray(codes[weighted_choice(union.space.cell_shares(codes), count, rng)])
