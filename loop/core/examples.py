"""Labelled scenarios as arrays: what models learn from, and are scored on."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from loop.core.score import Labels
from scenarios.features import Floats, Mask


@dataclass(frozen=True)
class Examples:
    """One row for each scenario. Measurements are (rows, schemes), and NaN where there are none."""

    codes: Floats
    labels: Labels
    throughput_mbps: Floats
    delay_ms: Floats
    weights: Floats

    @staticmethod
    def of_labels(codes: Floats, labels: Labels) -> "Examples":
        nothing = np.empty((len(labels), 0))
        return Examples(codes, labels, nothing, nothing, np.ones(len(labels)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    @property
    def has_two_classes(self) -> bool:
        return len(np.unique(self.labels)) > 1

    @property
    def has_one_class(self) -> bool:
        return len(np.unique(self.labels)) == 1

    @property
    def is_complete(self) -> Mask:
        """For each row, whether every scheme was measured."""
        return np.asarray(~np.isnan(self.throughput_mbps).any(axis=1))
