"""Balanced accuracy with an interval, and the ceiling that noisy labels put on it."""

import math
from statistics import NormalDist

import numpy as np

from loop.core.rounds import Score
from loop.core.score import Labels
from scenarios.features import Floats, Mask

MISS_RATE = 0.05
# Where a noisy margin passes smoothly through zero, the best model errs 1/√2 as often as two runs differ.
ERRORS_PER_FLIP = 1 / math.sqrt(2)


def balanced_accuracy(labels: Labels, predicted: Labels, weights: Floats | None = None) -> float:
    """The mean recall over the classes that occur."""
    totals = np.bincount(labels, weights)
    hits = np.bincount(labels, (labels == predicted) * (1.0 if weights is None else weights))
    return float((hits[totals > 0] / totals[totals > 0]).mean())


def score(labels: Labels, predicted: Labels, weights: Floats, looks: int = 1) -> Score | None:
    """None unless both classes occur.

    Each recall gets Wilson's interval, and the two are joined as Newcombe's hybrid score method does.
    The miss rate is split over the `looks`, so the interval holds at whichever of them the loop stops.
    """
    if len(np.unique(labels)) < 2:
        return None
    z = NormalDist().inv_cdf(1 - MISS_RATE / 2 / looks)
    recalls, lows, highs = np.array([_recall(predicted[labels == c] == c, weights[labels == c], z) for c in (0, 1)]).T
    accuracy = recalls.mean()
    return Score(
        accuracy=accuracy,
        low=accuracy - math.hypot(*(recalls - lows)) / 2,
        high=accuracy + math.hypot(*(highs - recalls)) / 2,
    )


def noise_ceiling(first: Labels, second: Labels, weights: Floats) -> Score | None:
    """The best balanced accuracy that any model could reach, from scenarios that were labelled twice."""
    agreement = score(first, second, weights)
    if agreement is None:
        return None
    return Score(**{name: 1 - ERRORS_PER_FLIP * (1 - value) for name, value in agreement})


def _recall(is_right: Mask, weights: Floats, z: float) -> tuple[float, float, float]:
    recall = float(np.average(is_right, weights=weights))
    count = float(len(weights))
    if np.ptp(weights) > 0:
        # Korn and Graubard's effective count. Half an unseen error at the highest weight keeps it
        # modest when the thinly sampled scenarios happen to show none.
        unseen = weights.max() ** 2 / 2
        variance = (np.sum((weights * (is_right - recall)) ** 2) + unseen) / weights.sum() ** 2
        count = (recall * (1 - recall) + 0.5 / count) / variance
    centre = (recall + z * z / (2 * count)) / (1 + z * z / count)
    reach = z * math.sqrt(recall * (1 - recall) / count + (z / (2 * count)) ** 2) / (1 + z * z / count)
    return recall, max(centre - reach, 0.0), min(centre + reach, 1.0)
