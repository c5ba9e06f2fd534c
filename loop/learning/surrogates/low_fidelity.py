"""How far a guide's margins, such as the simulator's, hold for the measured ones."""

from typing import NamedTuple

import numpy as np

from scenarios.features import Floats

# The priors, each worth this many measured rows.
POOLED_SLOPE_ROWS = 3.0  # that the guide is right; all margins count against it, so a false guide soon gets slope 0
OWN_SLOPE_ROWS = 20.0  # that it is as right for one margin as for the others
OFFSET_ROWS = 8.0  # that a guide with slope 1 has no bias
MAX_SLOPE = 1.5


class Guidance(NamedTuple):
    """For each margin, the line from the guide's value to the measured one."""

    slopes: Floats
    offsets: Floats

    @staticmethod
    def fit(measured: Floats, guided: Floats, usual: Floats) -> "Guidance":
        """All are (rows, margins). `measured` may hold NaN, and `usual` is the guide all over the space."""
        guided = np.where(np.isnan(measured), np.nan, guided)
        guided_mean, measured_mean = np.nanmean(guided, axis=0), np.nanmean(measured, axis=0)
        centred, variance = guided - guided_mean, usual.var(axis=0) + 1e-6
        agreement = np.nansum(centred * (measured - measured_mean), axis=0) / variance
        evidence = np.nansum(centred**2, axis=0) / variance
        pooled = np.clip((agreement.sum() + POOLED_SLOPE_ROWS) / (evidence.sum() + POOLED_SLOPE_ROWS), 0, 1)
        slopes = np.clip((agreement + OWN_SLOPE_ROWS * pooled) / (evidence + OWN_SLOPE_ROWS), 0, MAX_SLOPE)
        slopes *= usual.any(axis=0)

        unbiased, seen = (1 - slopes) * usual.mean(axis=0), measured_mean - slopes * guided_mean
        rows = np.count_nonzero(~np.isnan(measured), axis=0)
        return Guidance(slopes, unbiased + (seen - unbiased) * rows / (rows + OFFSET_ROWS * np.minimum(slopes, 1)))

    def __call__(self, guided: Floats) -> Floats:
        return np.asarray(self.slopes * guided + self.offsets)
