"""Draws validation scenarios. They stand for the whole space or the population, and never train or tune the model."""

from collections.abc import Callable

import numpy as np

from loop.learning.automl.committee import POSITIVE_SHARE_LIMITS
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample_fairly

POOL_PER_DRAW = 30
MIN_POOL = 4000
SURE_ERROR_RATE = 0.015  # even where a model is sure, it errs about this often
DENSITY_LIMITS = (0.35, 6.0)


def draw_validation(
    domain: BoxUnion, count: int, rng: np.random.Generator, taken: Floats, vote: Callable[[Floats], Floats] | None
) -> tuple[Floats, Floats]:
    """Codes and weights. With a model's `vote` for label 1, more are drawn where it may err, and weigh less."""
    if vote is None or count == 0 or np.isfinite(domain.space.size):
        codes = sample_fairly(domain, count, rng, taken)
        return codes, np.ones(len(codes))
    pool = sample_fairly(domain, max(POOL_PER_DRAW * count, MIN_POOL), rng, taken)
    votes = vote(pool)
    # Neyman's allocation for balanced accuracy: by the spread of the error, and the rarity of the class.
    positive_share = np.clip(np.mean(votes >= 0.5), *POSITIVE_SHARE_LIMITS)
    rarity = np.where(votes >= 0.5, 1 / positive_share, 1 / (1 - positive_share))
    density = np.sqrt(votes * (1 - votes) + SURE_ERROR_RATE) * rarity
    density = np.clip(density / density.mean(), *DENSITY_LIMITS)
    density /= density.mean()
    chosen = rng.choice(len(pool), count, replace=False, p=density / len(pool))
    return pool[chosen], 1 / density[chosen]
