"""The sessions that an answer is for: a user's table, a study's population, or else its whole space."""

from dataclasses import dataclass, field

import numpy as np

from loop.core.score import Labels
from loop.core.settings import Settings
from scenarios.population import Population
from scenarios.sampling import sample

SPACE_SAMPLE = 16_384


@dataclass(frozen=True)
class Sessions:
    population: Population  # those inside the studied space
    subject: str  # in words
    count: int | None = None  # of all the rows; None for a sample of the space
    unanswered_share: float = 0.0
    outside: dict[str, float] = field(default_factory=dict)  # shares of all the weight, by reason
    group_of: Labels | None = None  # for each of the population, an index into `group_names`
    group_names: list[str] = field(default_factory=list)


def own_sessions(settings: Settings) -> Sessions:
    codes = sample(settings.domain, SPACE_SAMPLE, np.random.default_rng(0))
    return Sessions(Population(settings.space, codes, np.ones(len(codes))), "the studied space")
