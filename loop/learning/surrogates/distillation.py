"""Makes a study's answer from a committee of any kind. It is this answer that is scored, and later used."""

import numpy as np
from scipy.special import logit

from loop.core.examples import Examples
from loop.core.score import TINY, LabelRule
from loop.learning.automl.committee import Committee
from loop.learning.surrogates.gaussian_process import Basis, detail, ridge
from loop.learning.surrogates.kernel_expansion import Surface, directions
from loop.learning.surrogates.model import DELAY_OFFSET_MS, Answer
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample
from scenarios.space import Space

LESSONS = 12_000
SURE_LESSON_SHARE = 0.12  # far from the boundary there is little to learn
LABEL_BUMPS = 850
LABEL_RELEVANCE = 0.8
LABEL_PENALTY = 1e-5
SUREST = 0.995
KEPT_MEMBERS = 10
PERFORMANCE_BUMPS = 300
PERFORMANCE_RELEVANCE = 0.7
PERFORMANCE_PENALTY = 0.02
MIN_RUNS = 3


def distil(
    committee: Committee,
    training: Examples,
    measured: Examples,
    rule: LabelRule,
    domain: BoxUnion,
    rng: np.random.Generator,
) -> Answer:
    """The label's model learns from the committee alone; the schemes' performance from all that was `measured`."""
    space, lessons, bumps = domain.space, *(round(size * detail(len(training))) for size in (LESSONS, LABEL_BUMPS))
    codes = np.concatenate([sample(domain, lessons, rng), rng.permutation(training.codes)[: lessons // 4]])
    by_member = committee.by_member(codes)[..., 1]
    kept = np.unique(np.linspace(0, len(by_member) - 1, KEPT_MEMBERS).round().astype(int))
    log_odds = _imitate(space, codes, np.column_stack([committee.weights @ by_member, by_member[kept].T]), bumps, rng)
    return Answer(space, rule, log_odds, *_performance(space, measured, rng))


def _imitate(space: Space, codes: Floats, chances: Floats, bumps: int, rng: np.random.Generator) -> Surface:
    """`chances` is (rows, models), with the vote first."""
    chances = np.clip(chances, 1 - SUREST, SUREST)
    interest = np.minimum(SURE_LESSON_SHARE + 8 * chances[:, 0] * (1 - chances[:, 0]), 1)
    kept = rng.random(len(codes)) < interest
    kept[:bumps] = True
    inputs, chances, interest = space.encode(codes[kept]), chances[kept], interest[kept]
    centres = rng.choice(len(inputs), min(bumps, len(inputs)), replace=False, p=interest / interest.sum())
    basis = Basis(LABEL_RELEVANCE * directions(space), inputs[centres])
    log_odds = logit(chances)
    offsets = log_odds.mean(axis=0)
    # An error in the log odds matters as much as it would move the chance.
    emphasis = np.sqrt(chances[:, 0] * (1 - chances[:, 0]) + 0.01)
    return basis.surface(ridge(*basis.moments(inputs, log_odds - offsets, emphasis), LABEL_PENALTY), offsets)


def _performance(space: Space, measured: Examples, rng: np.random.Generator) -> tuple[Surface | None, Floats]:
    """A run is skipped for other schemes' results alone, so each scheme's own runs are a fair sample."""
    has_run = ~np.isnan(measured.throughput_mbps)
    if not has_run.size or (has_run.sum(axis=0) < MIN_RUNS).any():
        return None, np.empty(0)
    inputs = space.encode(measured.codes)
    queuing_ms = np.maximum(measured.delay_ms - space.column("delay_ms", measured.codes, 0)[:, None], 0)
    logs = np.log(np.stack([np.maximum(measured.throughput_mbps, np.sqrt(TINY)), queuing_ms + DELAY_OFFSET_MS]))
    basis = Basis(PERFORMANCE_RELEVANCE * directions(space), rng.permutation(inputs)[:PERFORMANCE_BUMPS])
    features = basis(inputs)
    offsets = np.nanmean(logs, axis=1)
    weights, scatter = np.empty((features.shape[1], *offsets.shape)), np.empty(offsets.shape)
    for scheme, rows in enumerate(has_run.T):
        centred = logs[:, rows, scheme].T - offsets[:, scheme]
        weights[..., scheme] = ridge(features[rows].T @ features[rows], features[rows].T @ centred, PERFORMANCE_PENALTY)
        scatter[:, scheme] = np.median(np.abs(centred - features[rows] @ weights[..., scheme]), axis=0) * 1.4826
    return basis.surface(weights.reshape(len(weights), -1), offsets.ravel()), scatter.ravel()
