"""Balanced accuracy by post-stratification (Holt and Smith, 1979), with the model's own vote as the strata.

How much of the space gets each vote costs no run: the model is simply asked. So validation has only to measure the
error rate within each stratum, and no luck comes from how many doubtful scenarios it happened to draw.
"""

import math
from dataclasses import dataclass

import numpy as np

from loop.core.accuracy import estimate_balanced_accuracy
from loop.core.confidence import ONE_LOOK, Confidence
from loop.core.rounds import Estimate
from loop.core.score import TINY, Labels
from scenarios.features import Floats, Mask

SCENARIOS_PER_STRATUM = 25
MOST_STRATA_PER_LABEL = 5
DIVERGENCE_POWER = 1 / 3  # 0 would give the likelihood ratio, and 1 Pearson's statistic
STEP = 1e-6  # of the numerical derivatives
TILTS = np.geomspace(1e-3, 1e4, 400)[:, None]  # Lagrange multipliers, over the validation scenarios' count


def estimate_stratified_accuracy(
    labels: Labels, votes: Floats, weights: Floats, population_votes: Floats, confidence: Confidence = ONE_LOOK
) -> Estimate | None:
    """`votes` are for label 1. `population_votes` are those on a large fair sample, which needs no labels.

    None unless both labels occur.
    """
    predicted = (votes >= 0.5).astype(int)
    if len(np.unique(labels)) < 2 or len(np.unique(predicted)) < 2:
        return estimate_balanced_accuracy(labels, predicted, weights, confidence)
    strata = Strata.of(votes, weights, labels != predicted, population_votes)
    accuracy = float(strata.accuracy(strata.shares, strata.error_rates))
    share_error = math.sqrt(strata.variance_by_shares() / len(population_votes))

    def reach(z: float) -> float:
        return math.hypot(strata.bound(z) - accuracy, z * share_error)

    low, high = accuracy - reach(-confidence.z_worse), accuracy + reach(confidence.z_better)
    return Estimate(estimate=accuracy, low=max(low, 0.0), high=min(high, 1.0))


@dataclass(frozen=True)
class Strata:
    """Each array has one value for each stratum. Within a stratum, the model gives one label."""

    says_one: Mask
    shares: Floats  # of the population
    error_rates: Floats
    counts: Floats  # of validation scenarios; Kish's effective count, where their weights differ

    @staticmethod
    def of(votes: Floats, weights: Floats, is_error: Mask, population_votes: Floats) -> "Strata":
        """The cuts depend on the votes alone, and leave no stratum without validation scenarios."""
        cuts = np.array([*_cuts(votes[votes < 0.5]), 0.5, *_cuts(votes[votes >= 0.5])])
        stratum = np.searchsorted(cuts, votes, side="right")
        total_weights = np.bincount(stratum, weights)
        in_population = np.bincount(np.searchsorted(cuts, population_votes, side="right"), minlength=len(cuts) + 1)
        in_population = np.maximum(in_population, 0.5)  # validation has shown that no stratum is empty
        effective_counts = total_weights**2 / np.bincount(stratum, weights**2)
        return Strata(
            says_one=np.append(0.0, cuts) >= 0.5,
            shares=in_population / in_population.sum(),
            error_rates=np.bincount(stratum, weights * is_error) / total_weights,
            counts=np.maximum(effective_counts - 1, 1),  # Bessel's correction, since each rate is fitted
        )

    def accuracy(self, shares: Floats, error_rates: Floats) -> Floats:
        """(..., strata) → (...)."""
        right, wrong = shares * (1 - error_rates), shares * error_rates
        true_ones, false_ones = right @ self.says_one, wrong @ self.says_one
        true_zeros, false_zeros = right @ ~self.says_one, wrong @ ~self.says_one
        recall_of_ones = true_ones / np.maximum(true_ones + false_zeros, 1e-300)
        recall_of_zeros = true_zeros / np.maximum(true_zeros + false_ones, 1e-300)
        return np.asarray((recall_of_ones + recall_of_zeros) / 2)

    def bound(self, z: float) -> float:
        """The accuracy whose likeliest error rates lie `z` standard errors from those that were seen.

        Unlike a normal interval, this allows for errors in a stratum that happened to show none. The distance is a
        power divergence (Cressie and Read, 1984). Pearson's would overrate the skew of rare errors, and waste runs,
        while the likelihood ratio would cover too seldom where one label is rare.
        """
        accuracy = self.accuracy(self.shares, self.error_rates)
        nudged = self.error_rates + STEP * np.eye(len(self.shares))
        harms = np.maximum((accuracy - self.accuracy(self.shares, nudged)) / STEP, STEP * self.shares)
        # The likeliest error rates for each accuracy solve: rate - seen = tilt * rate * (1 - rate).
        tilts = -math.copysign(1, z) * TILTS * self.counts.sum() * harms / self.counts
        roots = np.sqrt(np.maximum((tilts - 1) ** 2 + 4 * tilts * self.error_rates, 0))
        rates = np.clip((tilts - 1 + roots) / (2 * tilts), TINY, 1 - TINY)
        divergences = _divergence(self.error_rates, rates) + _divergence(1 - self.error_rates, 1 - rates)
        distances = np.sqrt(2 * np.maximum(divergences @ self.counts, 0))
        return float(np.interp(abs(z), distances, self.accuracy(self.shares, rates)))

    def variance_by_shares(self) -> float:
        """Of the accuracy, if the strata's shares came from a single draw (the delta method)."""
        nudged = self.shares + STEP * np.eye(len(self.shares))
        slopes = (self.accuracy(nudged, self.error_rates) - self.accuracy(self.shares, self.error_rates)) / STEP
        return float(self.shares @ slopes**2)


def _divergence(seen: Floats, supposed: Floats) -> Floats:
    """One outcome's term of the power divergence."""
    power = DIVERGENCE_POWER
    return np.asarray(seen * ((seen / supposed) ** power - 1) / (power * (power + 1)))


def _cuts(votes: Floats) -> list[float]:
    count = min(len(votes) // SCENARIOS_PER_STRATUM, MOST_STRATA_PER_LABEL)
    in_order = np.sort(votes)
    cuts = np.unique([in_order[len(votes) * part // count] for part in range(1, count)])
    return list(cuts[cuts > in_order[0]])
