"""What more runs would buy: how to split them between training and validation, and how many a target still needs."""

import math
from typing import NamedTuple

import numpy as np

from loop.core.confidence import Confidence
from loop.core.rounds import Estimate, MoreRuns, Round
from loop.core.settings import Stop
from scenarios.features import Floats

USUAL_SLOPE = 0.02  # until two models can be compared
LEAST_SLOPE = 0.002
TYPICAL_RELATIVE_SLOPE = 0.26  # of the error rate, for a model that has no prior
MODESTY = 0.8  # on the presets, a model errs less than its votes say
SELF_DOUBT = 0.2  # the relative error of a model's view of its own error rate
LEAST_DOUBT = 0.015
USUAL_Z = Confidence.of_look(1 / 8).z_worse
STRATIFIED_VARIANCE = 0.6  # what stratifying leaves of a share's variance
# Errors fall as a power of the data (Viering and Loog, 2022). The exponents are those of the presets on sim.
SLOPE_DECAY = 0.4
REGRET_DECAY = 0.3
FARTHEST_FACTOR = 40  # on the runs so far; a target that needs more is called out of reach
LUCK = 1.5  # standard errors, for a range that holds in 80% of studies although the slope is uncertain too


class LearningCurve(NamedTuple):
    """Judged from the models alone. Validation's results have no part in it, so plans may rest on it."""

    accuracy: float = 0.5  # that the model expects of itself
    slope: float = USUAL_SLOPE  # the accuracy gained by e times the training scenarios

    @staticmethod
    def at(votes: Floats) -> "LearningCurve":
        """From a model's votes on a fair sample, as if they were true chances."""
        error_rate = float(np.minimum(votes, 1 - votes).mean())
        return LearningCurve(1 - MODESTY * error_rate)

    @property
    def doubt(self) -> float:
        """The standard error of `accuracy`."""
        return max(SELF_DOUBT * (1 - self.accuracy), LEAST_DOUBT)

    def after(self, earlier_votes: Floats, votes: Floats, growth: float) -> "LearningCurve":
        """With the later model's own view of its gain: where it changes the label, how sure it is of the change.

        The votes are on one fair sample, and `growth` is the factor on the training scenarios.
        """
        has_changed = (votes >= 0.5) != (earlier_votes >= 0.5)
        gain = float(np.mean(np.abs(2 * votes - 1) * has_changed))
        return self._replace(slope=max(gain / math.log(growth), LEAST_SLOPE))

    def typical(self) -> "LearningCurve":
        """One round's slope is too noisy to be carried far. A usual share of the error rate forecasts better."""
        return self._replace(slope=TYPICAL_RELATIVE_SLOPE * (1 - self.accuracy))

    def validation_for(self, training: int, target: float) -> float:
        """As many validation scenarios as make one more of either kind raise the interval's lower end alike.

        Training adds slope / training to it, and validation half of the interval's reach / validation.
        """
        reach_of_one = USUAL_Z * accuracy_error(target, 1)
        return float((reach_of_one * training / (2 * self.slope)) ** (2 / 3))


def accuracy_error(accuracy: float, validation: int) -> float:
    """The standard error to expect of an accuracy that is measured on so many validation scenarios."""
    return math.sqrt(STRATIFIED_VARIANCE * accuracy * (1 - accuracy) / validation)


def more_runs(stop: Stop, now: Round, curve: LearningCurve, growth: float) -> MoreRuns | None:
    """None without a target, or before it can be measured. Each round multiplies the runs by about `growth`."""
    runs = now.training_runs + now.validation_runs
    is_measured = (now.accuracy or not stop.target) and (now.regret or not stop.target_regret)
    if not (stop.has_target and is_measured and runs):
        return None
    factors = growth ** np.arange(1, 2 + math.log(FARTHEST_FACTOR, growth) // 1)

    def needed(luck: float) -> int | None:
        """If the later looks turn out `luck` standard errors better than expected."""
        is_met = np.ones(len(factors), bool)
        if stop.target and now.accuracy:
            is_met &= _lowest_accuracies(now, now.accuracy, curve, factors, luck) >= stop.target
        if stop.target_regret and now.regret:
            is_met &= _highest_regrets(now, now.regret, factors, luck) <= stop.target_regret
        return _rounded((factors[is_met.argmax()] - 1) * runs) if is_met.any() else None

    return MoreRuns(estimate=needed(0), low=needed(LUCK), high=needed(-LUCK))


def _lowest_accuracies(now: Round, accuracy: Estimate, curve: LearningCurve, factors: Floats, luck: float) -> Floats:
    """The interval's lower end at so many times the runs. The score and the model's own view count by precision."""
    error = (accuracy.high - accuracy.low) / (now.confidence.z_worse + now.confidence.z_better)
    trust = curve.doubt**2 / (curve.doubt**2 + error**2)
    gains = curve.slope / SLOPE_DECAY * (1 - factors**-SLOPE_DECAY)
    accuracies = trust * accuracy.estimate + (1 - trust) * curve.accuracy + gains
    accuracies = np.minimum(accuracies, now.ceiling.high if now.ceiling else 1.0)
    later_errors = error / np.sqrt(factors)
    return np.asarray(accuracies + luck * np.maximum(math.sqrt(trust) * error, later_errors) - USUAL_Z * later_errors)


def _highest_regrets(now: Round, regret: Estimate, factors: Floats, luck: float) -> Floats:
    error = (regret.high - regret.estimate) / now.confidence.z_worse
    regrets = np.maximum(regret.estimate - luck * error, 0) + USUAL_Z * error / np.sqrt(factors)
    return np.asarray(regrets * factors**-REGRET_DECAY)


def _rounded(runs: float) -> int:
    """To two digits, which is more than a forecast knows."""
    return round(float(f"{runs:.2g}"))
