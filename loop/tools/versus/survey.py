"""The mean difference, from networks that are drawn without a look at any result."""

import numpy as np

from loop.core.prediction_powered import Predictions, powered_mean
from loop.core.states import RunState
from loop.tools.experiment.intervals import Difference
from loop.tools.versus.networks import Networks
from loop.tools.versus.pairs import Comparison
from scenarios.sampling import sample_independently

FIRST_WAVE = 12  # pairs; small, so that a scheme that always fails is found out soon
WAVE_GROWTH = 0.5


def survey(comparison: Comparison, networks: Networks, count: int, rng: np.random.Generator) -> Difference:
    """The interval allows for a large difference in a region too small to have been drawn, so it never has no width."""
    codes = networks.rounded(sample_independently(networks.domain, count, rng))
    comparison.loop.progress.begin("comparing on random networks", 2 * len(codes))
    while (done := len(comparison.so_far)) < len(codes) and not comparison.keeps_failing:
        comparison.measure(codes[done : done + max(FIRST_WAVE, round(WAVE_GROWTH * done))])
        _require_results(comparison)
    differences = comparison.so_far.differences
    known = differences[~np.isnan(differences)]
    mean = powered_mean(known, Predictions(np.zeros(len(known)), mean=0.0, variance=0.0, variance_of_mean=0.0))
    return Difference(mean.estimate, mean.estimate - mean.reach(), mean.estimate + mean.reach(), len(known))


def _require_results(comparison: Comparison) -> None:
    pairs = comparison.so_far
    old_works = np.array([run.state == RunState.OK for run in pairs.old_runs])
    if np.count_nonzero(old_works & ~np.isnan(pairs.differences)) < 2:
        what = f"fewer than two of the first {len(pairs)} networks gave a result to compare with"
        raise comparison.loop.broken(what, [*pairs.new_runs, *pairs.old_runs])
