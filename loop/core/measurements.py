"""What was measured of each scheme in each scenario, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from scenarios.features import Floats, Mask


@dataclass(frozen=True)
class Measurements:
    """Arrays are (..., schemes), with the candidate first. A metric is NaN where a scheme has no value of it."""

    metrics: Mapping[str, Floats]
    has_result: Mask
    has_failed: Mask
    flows: Floats  # (...): of the scheme under test, since the throughput floor is for each flow

    @staticmethod
    def of(metrics: Mapping[str, Floats], flows: Floats | float = 1.0) -> "Measurements":
        """Measurements in which nothing failed. A scheme has a result where it has a value of any metric."""
        has_result = np.asarray(np.any([~np.isnan(values) for values in metrics.values()], axis=0))
        return Measurements(
            metrics, has_result, np.zeros_like(has_result), np.broadcast_to(flows, has_result.shape[:-1])
        )

    def __getitem__(self, rows: Any) -> "Measurements":
        metrics = {name: values[rows] for name, values in self.metrics.items()}
        return Measurements(metrics, self.has_result[rows], self.has_failed[rows], self.flows[rows])

    def metric(self, name: str) -> Floats:
        """The values of a metric; all NaN if no run has reported it."""
        if name in self.metrics:
            return self.metrics[name]
        return np.full(self.has_result.shape, np.nan)

    @property
    def was_tried(self) -> Mask:
        """Whether a run has shown how the scheme does, by a result or by a failure."""
        return self.has_result | self.has_failed

    @property
    def is_complete(self) -> Mask:
        """(...): whether every scheme was tried, and at least one gave a result.

        Where every scheme fails, the scenario or the testbed is at fault, and nothing is known of the schemes.
        """
        return np.asarray(self.was_tried.all(axis=-1) & self.has_result.any(axis=-1))
