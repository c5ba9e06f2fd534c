"""Labelled scenarios as arrays: what models learn from, and are scored on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loop.core.measurements import Measurements
from loop.core.score import Labels
from scenarios.features import Floats


@dataclass(frozen=True)
class Examples:
    """One row for each scenario. The weights undo any uneven choice of validation scenarios."""

    codes: Floats
    labels: Labels
    measurements: Measurements
    weights: Floats

    @staticmethod
    def of_labels(codes: Floats, labels: Labels) -> "Examples":
        no_schemes = np.empty((len(labels), 0), bool)
        ones = np.ones(len(labels))
        return Examples(codes, labels, Measurements({}, no_schemes, no_schemes, ones), ones)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> "Examples":
        return Examples(self.codes[rows], self.labels[rows], self.measurements[rows], self.weights[rows])

    @property
    def has_two_classes(self) -> bool:
        return len(np.unique(self.labels)) > 1

    @property
    def has_one_class(self) -> bool:
        return len(np.unique(self.labels)) == 1
