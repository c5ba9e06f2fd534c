"""Any AutoML, after SMOTE has made the classes equally common."""

from dataclasses import dataclass

import numpy as np

from loop.core.score import Labels
from loop.learning.automl.committee import AutoML, Committee, Hints
from scenarios.errors import InputError
from scenarios.features import Floats

NEIGHBOURS = 5


@dataclass(frozen=True)
class Upsampled:
    automl: AutoML

    def __post_init__(self) -> None:
        try:
            import imblearn  # noqa: F401
        except ImportError:
            raise InputError('upsampling needs imbalanced-learn: in the clone, run `pip install ".[smote]"`') from None

    def fit(self, inputs: Floats, labels: Labels, seed: int, hints: Hints) -> Committee:
        from imblearn.over_sampling import SMOTE

        neighbours = min(NEIGHBOURS, np.bincount(labels).min() - 1)
        if neighbours > 0:
            inputs, labels = SMOTE(k_neighbors=int(neighbours), random_state=seed).fit_resample(inputs, labels)
        return self.automl.fit(inputs, labels, seed, hints)
