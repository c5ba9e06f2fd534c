"""The ceiling that noise between runs puts on any model's balanced accuracy.

The model is the tetrachoric one (Pearson, 1900). A scenario has a margin, normal over the space; a run adds normal
noise; and the label is 1 above a threshold. The share of 1s gives the threshold, and how often two labels of one
scenario differ gives the noise. The ceiling is the balanced accuracy of a model that knows every margin.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from loop.core.accuracy import estimate_share
from loop.core.rounds import Estimate
from loop.core.score import Labels
from scenarios.features import Floats

MARGINS = np.linspace(-6, 6, 4001)
MARGIN_WEIGHTS = np.exp(-(MARGINS**2) / 2) / np.exp(-(MARGINS**2) / 2).sum()
NOISE_LEVELS = np.geomspace(0.003, 300, 120)[:, None]  # as multiples of the margins' standard deviation


def noise_ceiling(first: Labels, second: Labels, weights: Floats, positive_share: float) -> Estimate:
    """From scenarios that were labelled twice. `positive_share` is of the whole space, and between 0 and 1."""
    thresholds = -ndtri(positive_share) * np.hypot(1, NOISE_LEVELS)
    chances = ndtr((MARGINS - thresholds) / NOISE_LEVELS)  # (noise levels, margins): of label 1
    flip_rates = 2 * chances * (1 - chances) @ MARGIN_WEIGHTS
    best_accuracies = np.maximum(chances / positive_share, (1 - chances) / (1 - positive_share)) / 2 @ MARGIN_WEIGHTS

    def ceiling_at(flip_rate: float) -> float:
        return min(float(np.interp(flip_rate, flip_rates, best_accuracies)), 1.0)

    flips = estimate_share(first != second, weights)
    return Estimate(estimate=ceiling_at(flips.estimate), low=ceiling_at(flips.high), high=ceiling_at(flips.low))
