"""A low-fidelity prior: what the simulator expects of a real emulator, and how far that holds.

Each measured margin is taken as a multiple of the simulated one plus a difference, as in Kennedy and O'Hagan's
autoregressive model (2000). This module fits the multiple; a Gaussian process then learns the difference.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loop.core.examples import Examples
from scenarios.features import Floats

# The priors, each worth this many measured rows.
POOLED_SLOPE_ROWS = 3.0  # that the simulator is right; all margins count against it, so a false one soon gets slope 0
OWN_SLOPE_ROWS = 20.0  # that it is as right for one margin as for the others
OFFSET_ROWS = 8.0  # that a simulator with slope 1 has no bias
MAX_SLOPE = 1.5


Margins = Callable[[Floats], Floats]
"""Codes → (rows, margins), in the order of `margins.Quantities`."""


class LowFidelityPrior(NamedTuple):
    """Simulated runs all over the space, and the margins that were learned from them."""

    examples: Examples
    margins: Margins


class LowFidelityTrend(NamedTuple):
    """For each margin, the line from the simulator's value to the measured one."""

    slopes: Floats
    offsets: Floats

    @staticmethod
    def fit(measured: Floats, simulated: Floats, usual: Floats) -> "LowFidelityTrend":
        """All are (rows, margins). `measured` may hold NaN, and `usual` is the simulator all over the space."""
        simulated = np.where(np.isnan(measured), np.nan, simulated)
        simulated_mean, measured_mean = np.nanmean(simulated, axis=0), np.nanmean(measured, axis=0)
        centred, variance = simulated - simulated_mean, usual.var(axis=0) + 1e-6
        agreement = np.nansum(centred * (measured - measured_mean), axis=0) / variance
        evidence = np.nansum(centred**2, axis=0) / variance
        pooled = np.clip((agreement.sum() + POOLED_SLOPE_ROWS) / (evidence.sum() + POOLED_SLOPE_ROWS), 0, 1)
        slopes = np.clip((agreement + OWN_SLOPE_ROWS * pooled) / (evidence + OWN_SLOPE_ROWS), 0, MAX_SLOPE)
        slopes *= usual.any(axis=0)

        unbiased, seen = (1 - slopes) * usual.mean(axis=0), measured_mean - slopes * simulated_mean
        rows = np.count_nonzero(~np.isnan(measured), axis=0)
        return LowFidelityTrend(
            slopes, unbiased + (seen - unbiased) * rows / (rows + OFFSET_ROWS * np.minimum(slopes, 1))
        )

    def __call__(self, simulated: Floats) -> Floats:
        return np.asarray(self.slopes * simulated + self.offsets)
