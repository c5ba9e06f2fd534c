"""The mean of a dear measurement, from a few of them and many cheap predictions.

This is prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and Zrnic, 2023). Tuning the weight
on the sample that it is used on biases the mean and narrows the interval (Mani and others, arXiv 2505.20178). So each
measurement's weight comes from the earlier ones alone. Every term is then unbiased, however wrong the predictions are.
"""

import math
from typing import NamedTuple

import numpy as np

from loop.core.accuracy import student_critical_value
from loop.core.score import MISS_PENALTY
from scenarios.features import Floats

UNSEEN_ERROR = MISS_PENALTY  # the interval allows for one more error of this size, either way, than was seen
TRUST = 3.0  # a weight starts at 1, and that counts as much as so many measurements


class Predictions(NamedTuple):
    at_measured: Floats  # one for each measurement
    mean: float  # over the whole population
    variance: float  # likewise
    variance_of_mean: float


class Mean(NamedTuple):
    estimate: float
    variance: float
    degrees_of_freedom: int

    def reach(self, other_variance: float = 0.0) -> float:
        """Half the width of a 95% interval."""
        return student_critical_value(self.degrees_of_freedom) * math.sqrt(self.variance + other_variance)


def powered_mean(measured: Floats, predictions: Predictions) -> Mean:
    """`measured` are two or more independent draws, in the order in which they were drawn.

    The variance has two made-up errors among the real ones, as Agresti and Coull's (1998) has. So a sample that happens
    to hold no bad prediction cannot look sure, and stopping once the interval is narrow keeps its coverage.
    """
    count = len(measured)
    weights = _weights_from_earlier(measured, predictions)
    terms = measured - weights * (predictions.at_measured - predictions.mean)
    squares = float(np.sum((terms - terms.mean()) ** 2)) + 2 * UNSEEN_ERROR**2
    variance = squares / (count - 1) / count + float(weights.mean()) ** 2 * predictions.variance_of_mean
    return Mean(float(terms.mean()), variance, count - 1)


def _weights_from_earlier(measured: Floats, predictions: Predictions) -> Floats:
    """For each draw, the slope of the earlier measurements on their predictions, pulled towards 1, from 0 to 1."""
    earlier, predicted = np.arange(len(measured)), predictions.at_measured - predictions.mean

    def sums(values: Floats) -> Floats:
        return np.cumsum(values) - values

    covariation = sums(measured * predicted) - sums(measured) * sums(predicted) / np.maximum(earlier, 1)
    variation = sums(predicted**2) - sums(predicted) ** 2 / np.maximum(earlier, 1)
    pull = TRUST * predictions.variance + 1e-9
    return np.asarray(np.clip((covariation + pull) / (variation + pull), 0, 1))
