"""Makes stated chances come true, by a multinomial form of Platt scaling (1999) on validation scenarios.

Only chances are calibrated. The label and the choice of scheme do not depend on them, so validation still scores those
fairly.
"""

from typing import NamedTuple

import numpy as np

from loop.learning.surrogates.scheme_model import softmax
from scenarios.features import Floats, Mask

PRIOR_DEVIATIONS = np.array([0.4, 0.4, 1.0])


class Calibration(NamedTuple):
    sharpness: float  # the power of the scheme surrogate's chances; below 1 if it is too sure
    label_weight: float  # the factor on the label model's log odds, which are added to the candidate's
    candidate_bias: float

    def __call__(self, raw_chances: Floats, label_log_odds: Floats) -> Floats:
        """(..., outcomes), with the candidate first, and (...) → (..., outcomes)."""
        is_possible = raw_chances > 0
        logits = self.sharpness * np.log(np.maximum(raw_chances, 1e-12))
        logits[..., 0] += self.label_weight * label_log_odds + self.candidate_bias
        return softmax(np.where(is_possible, logits, -np.inf))


def fit_calibration(
    prior: Calibration, raw_chances: Floats, label_log_odds: Floats, may_have_won: Mask, weights: Floats
) -> Calibration:
    """The most probable one. `may_have_won` is (rows, outcomes): a bare label 0 leaves several outcomes open."""
    from scipy import optimize

    def negative_log_posterior(values: Floats) -> float:
        chances = Calibration(*values)(raw_chances, label_log_odds)
        likelihoods = np.maximum((chances * may_have_won).sum(axis=1), 1e-6)
        off_prior = (values - prior) / PRIOR_DEVIATIONS
        return float(off_prior @ off_prior / 2 - weights @ np.log(likelihoods))

    bounds = [(0, 5), (0, 5), (-10, 10)]
    return Calibration(*optimize.minimize(negative_log_posterior, prior, method="L-BFGS-B", bounds=bounds).x.tolist())
