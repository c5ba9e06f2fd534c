"""Points of the unit cube for a search to choose among."""

import numpy as np

from scenarios.features import Floats
from scenarios.space import Space
from scenarios.wording import round_code

OVERHANG = 0.2  # a draw reaches this far past either end of a range, and then takes that end
STEP_SIZES = (0.03, 0.08, 0.2)
MOVE_CHANCE = 0.6
JUMP_CHANCE = 0.12


def with_ends(count: int, features: int, rng: np.random.Generator) -> Floats:
    """Random points, many on the cube's faces. Extremes often lie there, where a uniform draw never gets."""
    return np.clip(rng.uniform(-OVERHANG, 1 + OVERHANG, (count, features)), 0, 1)


def neighbours(centres: Floats, rng: np.random.Generator) -> Floats:
    """One for each centre: a normal step of a random size in some features, and now and then a jump in one."""
    step_sizes = rng.choice(STEP_SIZES, (len(centres), 1))
    steps = rng.normal(0, step_sizes, centres.shape) * (rng.random(centres.shape) < MOVE_CHANCE)
    jumps = np.clip(rng.uniform(-1, 2, centres.shape), 0, 1)
    return np.where(rng.random(centres.shape) < JUMP_CHANCE, jumps, np.clip(centres + steps, 0, 1))


def with_one_redrawn(centres: Floats, rng: np.random.Generator) -> Floats:
    """One for each centre, in which a single feature has a random value. The features take turns."""
    count, features = centres.shape
    columns = (np.arange(count) + rng.integers(features)) % features
    redrawn = centres.copy()
    redrawn[np.arange(count), columns] = with_ends(count, 1, rng)[:, 0]
    return redrawn


def rounded(space: Space, codes: Floats, tolerance: float) -> Floats:
    """Codes with as few digits as the tolerance allows, which is a share of each range."""
    near = codes.copy()
    for column, axis in enumerate(space.axes.values()):
        if not axis.integer:
            near[:, column] = [round_code(axis, code, tolerance) for code in codes[:, column].tolist()]
    return near
