"""A committee that learns by how much the candidate wins or loses, and derives the label's chance from that.

The candidate is best if two margins are positive: its throughput's over the floor, and its lead
over the closest rival that qualifies. Each gets a Gaussian process, whose draws are the members.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from loop.automl.committee import Committee
from loop.examples import Examples
from loop.labels import LabelRule
from loop.models import process
from loop.models.surface import directions
from scenarios.features import Floats
from scenarios.region import Union
from scenarios.sampling import sample
from scenarios.space import Space

DRAWS = 16
SPREAD_CENTRES = 150
MIN_ROWS = 4
FLOOR_SCALE = 0.5  # the log ratios at which the compression of each margin sets in
LEAD_SCALE = 0.02
SLOPE_PRIOR_ROWS = 3.0

Margins = Callable[[Floats], Floats]
"""Codes → (rows, 2)."""


def measured_margins(examples: Examples, rule: LabelRule, space: Space) -> Floats:
    """(rows, 2), compressed so that the sign matters most. NaN where the runs made do not show a margin."""
    flows = space.column("flows", examples.codes, 1)
    over_floor, behind = rule.margins(examples.throughput_mbps, examples.delay_ms, flows)
    over_floor, behind = _compressed(over_floor, FLOOR_SCALE), _compressed(behind, LEAD_SCALE)
    # A rival is harmless if it is behind, or if it misses the floor.
    lead = np.fmin.reduce(np.maximum(behind, -over_floor)[:, 1:], axis=1)
    is_complete = ~np.isnan(examples.throughput_mbps).any(axis=1)
    return np.column_stack([over_floor[:, 0], np.where(is_complete | (lead < 0), lead, np.nan)])


@dataclass(frozen=True)
class MarginModel:
    draws: Callable[[Floats], Floats]  # codes → (rows, 2, the mean and each draw)
    noise: Floats

    def means(self, codes: Floats) -> Floats:
        return self.draws(codes)[:, :, 0]

    def committee(self, positive_share: float) -> Committee:
        def by_member(codes: Floats) -> Floats:
            chances = ndtr(self.draws(codes)[:, :, 1:] / self.noise[:, None]).prod(axis=1)
            return _balanced(chances.T, positive_share)

        names = [f"margins {draw + 1}" for draw in range(DRAWS)]
        return Committee(names, np.full(DRAWS, 1 / DRAWS), by_member)


def fit_margins(
    examples: Examples, rule: LabelRule, domain: Union, rng: np.random.Generator, guide: Margins | None = None
) -> MarginModel | None:
    """With a `guide`, such as the simulator's margins, only the difference from a multiple of it is learned."""
    space = domain.space
    targets = measured_margins(examples, rule, space)
    if (np.count_nonzero(~np.isnan(targets), axis=0) < MIN_ROWS).any():
        return None
    guide = guide or (lambda codes: np.zeros((len(codes), 2)))
    inputs, guided = space.encode(examples.codes), guide(examples.codes)
    elsewhere = space.encode(sample(domain, SPREAD_CENTRES, rng))
    surfaces, slopes, noise = [], np.empty(2), np.empty(2)
    for margin in range(2):
        rows = ~np.isnan(targets[:, margin])
        slopes[margin] = _slope(guided[rows, margin], targets[rows, margin])
        trend = slopes[margin] * guided[:, margin]
        residuals = (targets[:, margin] - trend)[rows]
        kernel = process.tune(inputs[rows], residuals, directions(space), rng)
        surfaces.append(process.posterior(inputs[rows], residuals, kernel, elsewhere, DRAWS, rng))
        noise[margin] = kernel.noise

    def draws(codes: Floats) -> Floats:
        encoded = space.encode(codes)
        return np.asarray(np.stack([surface(encoded) for surface in surfaces], axis=1) + (slopes * guide(codes))[..., None])

    return MarginModel(draws, noise)


def _compressed(log_ratios: Floats, scale: float) -> Floats:
    return np.asarray(np.arcsinh(np.clip(log_ratios, -3, 3) / scale) / np.arcsinh(1 / scale) * 1.5)


def _slope(guided: Floats, targets: Floats) -> float:
    """Least squares, drawn towards 1 by a few imagined rows. A guide that misleads soon gets 0."""
    guided, targets = guided - guided.mean(), targets - targets.mean()
    prior = SLOPE_PRIOR_ROWS * np.mean(guided**2)
    return float(np.clip((guided @ targets + prior) / (guided @ guided + prior + 1e-12), 0, 1.5))


def _balanced(chances: Floats, positive_share: float) -> Floats:
    positive, negative = chances / positive_share, (1 - chances) / (1 - positive_share)
    return np.asarray(np.stack([negative, positive], axis=-1) / (negative + positive)[..., None])
