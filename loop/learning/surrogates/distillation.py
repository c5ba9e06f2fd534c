"""Distils a committee of any kind into a label model (Buciluă and others, 2006). That is what is scored and used."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from loop.core.threads import in_blocks
from loop.learning.automl.committee import Committee
from loop.learning.surrogates.compiled_kernel import evaluate
from loop.learning.surrogates.gaussian_process import Regression, narrowed, size_factor, tune
from loop.learning.surrogates.kernel_expansion import KernelExpansion, directions
from loop.learning.surrogates.label_model import LabelModel
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample, weighted_choice
from scenarios.space import Space

SPREAD_ROWS = 2500  # from all over the domain
BOUNDARY_ROWS = 3500  # from where a rough copy says that the vote is close
POOL_PER_BOUNDARY_ROW = 7
LEAST_INTEREST = 0.02  # the weight of a row far from the boundary, against 1 on it
ROUGH_INDUCING_POINTS = 300
INDUCING_POINTS = 1200
FULL_SIZE_SCENARIOS = 700  # fewer show a simpler boundary, which a smaller model can hold
LEAST_SIZE_FACTOR = 0.55
RELEVANCE = 0.8
METRIC_ROWS, METRIC_STEPS = 250, 4
SURE_CENTRE_SHARE = 0.1  # the weight of a row with a sure vote, in the draw of inducing points
SURE_EMPHASIS = 0.012  # and in the sum of squared errors
PENALTY = 1e-5
SUREST = 0.995
KEPT_MEMBERS = 10


class Distilled(NamedTuple):
    label: LabelModel
    committee: Committee  # a smooth copy of every member, which is about twenty times quicker to ask


def distil(committee: Committee, training_codes: Floats, domain: BoxUnion, rng: np.random.Generator) -> Distilled:
    """In two stages, since only the boundary decides a label, and the committee is slow to ask.

    A rough copy is fitted to a spread sample and some training scenarios. It picks the rest of the distillation set.
    """
    factor = float(np.clip(np.cbrt(len(training_codes) / FULL_SIZE_SCENARIOS), LEAST_SIZE_FACTOR, 1))
    factor *= size_factor(len(training_codes))
    space, spread_rows = domain.space, round(SPREAD_ROWS * factor)
    codes = np.concatenate([_anywhere(domain, spread_rows, rng), rng.permutation(training_codes)[: spread_rows // 4]])
    inputs, log_odds = space.encode(codes), _log_odds(committee, codes)
    metric = _metric(space, inputs, log_odds[:, 0], rng)
    rough = _imitate(inputs, log_odds[:, :1], metric, ROUGH_INDUCING_POINTS, rng)

    near_boundary = _near_boundary(rough, domain, round(BOUNDARY_ROWS * factor), rng)
    inputs = np.concatenate([inputs, space.encode(near_boundary)])
    log_odds = np.concatenate([log_odds, _log_odds(committee, near_boundary)])
    expansion = _imitate(inputs, log_odds, metric, round(INDUCING_POINTS * factor), rng)

    def by_copy(asked: Floats) -> Floats:
        chances = expit(in_blocks(partial(evaluate, expansion), space.encode(asked))[:, 1:].T)
        return np.stack([1 - chances, chances], axis=-1)

    kept = [0, *np.unique(np.linspace(1, len(committee.names), KEPT_MEMBERS).round().astype(int))]
    return Distilled(LabelModel(space, expansion.of_outputs(kept)), replace(committee, by_member=by_copy))


def _anywhere(domain: BoxUnion, count: int, rng: np.random.Generator) -> Floats:
    """Uniform over the domain. With a population, half lie near the sessions."""
    if domain.population is None:
        return sample(domain, count, rng)
    return np.concatenate([sample(domain, count // 2, rng), sample(domain.uniform, count // 2, rng)])


def _near_boundary(rough: KernelExpansion, domain: BoxUnion, count: int, rng: np.random.Generator) -> Floats:
    pool = _anywhere(domain, POOL_PER_BOUNDARY_ROW * count, rng)
    closeness = _closeness(in_blocks(partial(evaluate, rough), domain.space.encode(pool))[:, 0])
    return pool[weighted_choice(LEAST_INTEREST + closeness**2, count, rng)]


def _log_odds(committee: Committee, codes: Floats) -> Floats:
    """(rows, 1 + members): of the whole committee's vote, and then of each member's."""
    by_member = committee.by_member(codes)[..., 1]
    votes = np.column_stack([committee.weights @ by_member, by_member.T])
    return np.asarray(logit(np.clip(votes, 1 - SUREST, SUREST)))


def _closeness(log_odds: Floats) -> Floats:
    """1 where the vote is even, and 0 where it is unanimous."""
    return np.asarray(4 * expit(log_odds) * expit(-log_odds))


def _imitate(
    inputs: Floats, log_odds: Floats, metric: Floats, inducing: int, rng: np.random.Generator
) -> KernelExpansion:
    """Kernel ridge regression on the log odds. An error there matters as much as it would move the vote."""
    closeness = _closeness(log_odds[:, 0])
    points, offsets = inputs @ metric, log_odds.mean(axis=0)
    centres = points[weighted_choice(SURE_CENTRE_SHARE + closeness, inducing, rng)]
    emphasis = np.sqrt(closeness**2 + SURE_EMPHASIS) / 2
    weights = Regression(points, centres, log_odds - offsets, PENALTY, emphasis).weights
    return KernelExpansion(metric, centres, weights, offsets)


def _metric(space: Space, inputs: Floats, log_odds: Floats, rng: np.random.Generator) -> Floats:
    """Finest along the directions in which the vote bends most, so that the inducing points go further."""
    standardised = (log_odds - log_odds.mean()) / max(log_odds.std(), 1e-6)
    rows = weighted_choice(SURE_CENTRE_SHARE + _closeness(log_odds), METRIC_ROWS, rng)
    tuned = tune(inputs[rows], standardised[rows], directions(space), 1.0, rng, max_steps=METRIC_STEPS).metric
    even = RELEVANCE * directions(space)
    return narrowed(tuned * np.linalg.norm(even) / np.linalg.norm(tuned))
