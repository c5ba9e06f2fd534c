"""Makes stated chances come true, by a multinomial form of Platt scaling (1999) on validation scenarios.

Only chances are calibrated. The label and the choice of scheme do not depend on them, so validation still scores those
fairly.
"""

from typing import NamedTuple

import numpy as np

from loop.learning.automl.committee import POSITIVE_SHARE_LIMITS
from loop.learning.surrogates.scheme_model import softmax
from scenarios.features import Floats, Mask


class Calibration(NamedTuple):
    sharpness: float  # the power of the scheme surrogate's chances; below 1 if it is too sure
    label_weight: float  # the factor on the label model's log odds, which are added to the candidate's
    candidate_bias: float
    base_log_odds: float = 0.0  # of label 1 in the whole space, which the label model leaves out; it is not fitted

    def __call__(self, raw_chances: Floats, label_log_odds: Floats) -> Floats:
        """(..., outcomes), with the candidate first, and (...) → (..., outcomes)."""
        logits = self.sharpness * np.log(np.maximum(raw_chances, 1e-12))
        logits[..., 0] += self.label_weight * (label_log_odds + self.base_log_odds) + self.candidate_bias
        return softmax(np.where(raw_chances > 0, logits, -np.inf))


class Prior(NamedTuple):
    """Normal, on the three numbers that are fitted."""

    means: tuple[float, float, float]
    deviations: tuple[float, float, float]


WITH_SCHEME_MODEL = Prior(means=(0.8, 0.15, 0.0), deviations=(0.35, 0.15, 0.12))
LABELS_ALONE = Prior(means=(1.0, 1.0, 0.0), deviations=(0.3, 0.5, 0.5))


def fit_calibration(
    prior: Prior, raw_chances: Floats, label_log_odds: Floats, may_have_won: Mask, weights: Floats
) -> Calibration:
    """The most probable one. `may_have_won` is (rows, outcomes): a bare label 0 leaves several outcomes open."""
    from scipy import optimize

    positive_share = np.clip(np.average(may_have_won[:, 0], weights=weights), *POSITIVE_SHARE_LIMITS)
    base_log_odds = float(np.log(positive_share / (1 - positive_share)))

    def calibration_of(values: Floats) -> Calibration:
        sharpness, label_weight, candidate_bias = values.tolist()
        return Calibration(sharpness, label_weight, candidate_bias, base_log_odds)

    def negative_log_posterior(values: Floats) -> float:
        chances = calibration_of(values)(raw_chances, label_log_odds)
        likelihoods = np.maximum((chances * may_have_won).sum(axis=1), 1e-6)
        off_prior = (values - prior.means) / prior.deviations
        return float(off_prior @ off_prior / 2 - weights @ np.log(likelihoods))

    bounds = [(0, 5), (0, 5), (-10, 10)]
    return calibration_of(optimize.minimize(negative_log_posterior, prior.means, method="L-BFGS-B", bounds=bounds).x)
