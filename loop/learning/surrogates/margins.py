"""A committee that learns by how much the candidate wins or loses, and derives the label's chance from that.

The candidate is best if its throughput is over the floor and it leads every rival. The lead is estimated in
three ways that err differently: from each scheme's own cost, for each rival, and as the least over the rivals.
Every quantity gets a Gaussian process, and the processes' draws are the members.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from loop.core.examples import Examples
from loop.core.score import TINY, LabelRule
from loop.core.threads import in_threads
from loop.learning.automl.committee import Committee
from loop.learning.surrogates import gaussian_process as process
from loop.learning.surrogates.kernel_expansion import Surface, directions
from loop.learning.surrogates.low_fidelity import Guidance
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample
from scenarios.space import Space

DRAWS = 12
SPREAD_CENTRES = 60
MIN_ROWS = 4
FLOOR_SCALE = 0.5  # the log ratios at which the compression of each margin sets in
LEAD_SCALE = 0.03
COST_LEAD_SCALE = 0.2
EMPTY_QUEUE_MS = 0.5
GUIDED_AMPLITUDE = 0.15  # what a trusted guide is expected to leave unexplained, of margins of about unit size

Margins = Callable[[Floats], Floats]
"""Codes → (rows, quantities), in the order of Quantities."""


class Quantities(NamedTuple):
    """Each is (rows, schemes or rivals or 1, ...)."""

    over_floor: Floats
    log_costs: Floats
    leads: Floats
    least_lead: Floats

    @staticmethod
    def split(joined: Floats) -> "Quantities":
        schemes = joined.shape[1] // 3
        return Quantities(*np.split(joined, [schemes, 2 * schemes, 3 * schemes - 1], axis=1))


def measured_margins(examples: Examples, rule: LabelRule, space: Space) -> Floats:
    """Margins are compressed, so that their sign matters most. NaN where the runs made do not show one."""
    throughput_mbps, flows = examples.throughput_mbps, space.column("flows", examples.codes, 1)
    over_floor = np.log(np.maximum(throughput_mbps, TINY) / np.maximum(rule.floor_mbps(throughput_mbps, flows), TINY))
    over_floor = _compressed(over_floor, FLOOR_SCALE)
    costs = rule.costs(throughput_mbps, examples.delay_ms)
    if rule.objective == "delay":
        # What all schemes share says nothing of who wins, and would make leads on long paths look small.
        path_ms = space.column("delay_ms", examples.codes, 0) / (1 + rule.tie_margin)
        costs = costs - np.fmin(path_ms, np.fmin.reduce(costs, axis=1))[:, None] + EMPTY_QUEUE_MS
    log_costs = np.log(np.maximum(costs, TINY))
    leads = _leads(log_costs, over_floor, LEAD_SCALE)
    least = np.fmin.reduce(leads, axis=1)
    least = np.where(examples.is_complete | (least < 0), least, np.nan)
    return np.column_stack(Quantities(over_floor, log_costs, leads, least))


def _leads(log_costs: Floats, over_floor: Floats, scale: float) -> Floats:
    """A rival is harmless if it costs more, or if it misses the floor."""
    return np.asarray(np.maximum(_compressed(log_costs[:, 1:] - log_costs[:, :1], scale), -over_floor[:, 1:]))


@dataclass(frozen=True)
class MarginModel:
    draws: Callable[[Floats], Floats]  # codes → (rows, quantities, the mean and each draw)
    noise: Floats

    def means(self, codes: Floats) -> Floats:
        return self.draws(codes)[:, :, 0]

    def committee(self, positive_share: float) -> Committee:
        def by_member(codes: Floats) -> Floats:
            drawn = Quantities.split(self.draws(codes)[:, :, 1:])
            by_costs = _leads(drawn.log_costs, drawn.over_floor, COST_LEAD_SCALE).min(axis=1)
            lead = (by_costs + drawn.leads.min(axis=1) + drawn.least_lead[:, 0]) / 3
            chances = ndtr(drawn.over_floor[:, 0] / self.noise[0]) * ndtr(lead / self.noise[-1])
            return _balanced(chances.T, positive_share)

        return Committee([f"margins {draw + 1}" for draw in range(DRAWS)], np.full(DRAWS, 1 / DRAWS), by_member)


def fit_margins(
    examples: Examples, rule: LabelRule, domain: BoxUnion, rng: np.random.Generator, guide: Margins | None = None
) -> MarginModel | None:
    """With a `guide`, such as the simulator's margins, only the difference from a multiple of it is learned."""
    space = domain.space
    targets = measured_margins(examples, rule, space)
    is_known = ~np.isnan(targets)
    if (is_known.sum(axis=0) < MIN_ROWS).any():
        return None
    expected = guide or (lambda codes: np.zeros((len(codes), targets.shape[1])))
    anywhere = sample(domain, SPREAD_CENTRES, rng)
    inputs, elsewhere, guided = space.encode(examples.codes), space.encode(anywhere), expected(examples.codes)
    guidance = Guidance.fit(targets, guided, expected(anywhere))
    residuals, amplitudes = targets - guidance(guided), GUIDED_AMPLITUDE ** np.minimum(guidance.slopes, 1)

    def fit(margin: int, own_rng: np.random.Generator) -> tuple[Surface, float]:
        known = inputs[is_known[:, margin]], residuals[is_known[:, margin], margin]
        kernel = process.tune(*known, directions(space), amplitudes[margin], own_rng)
        return process.posterior(*known, kernel, elsewhere, DRAWS, own_rng).in_single_precision(), kernel.noise

    surfaces, noise = zip(*in_threads(fit, range(len(amplitudes)), rng.spawn(len(amplitudes))), strict=True)

    def draws(codes: Floats) -> Floats:
        encoded = space.encode(codes)
        values = np.stack(in_threads(lambda surface: surface(encoded), surfaces), axis=1)
        return np.asarray(values + guidance(expected(codes))[..., None])

    return MarginModel(draws, np.array(noise))


def _compressed(log_ratios: Floats, scale: float) -> Floats:
    return np.asarray(np.arcsinh(np.clip(log_ratios, -3, 3) / scale) / np.arcsinh(1 / scale) * 1.5)


def _balanced(chances: Floats, positive_share: float) -> Floats:
    positive, negative = chances / positive_share, (1 - chances) / (1 - positive_share)
    return np.asarray(np.stack([negative, positive], axis=-1) / (negative + positive)[..., None])
