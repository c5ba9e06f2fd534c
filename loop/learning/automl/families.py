"""The portfolio: model families that err in different ways, each with good defaults and ranges to search."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from loop.learning.automl.committee import Hints

Parameters = Mapping[str, float]


class Knob(NamedTuple):
    """Searched on a log scale."""

    default: float
    low: float
    high: float


class Task(NamedTuple):
    rows: int
    inputs: int
    classes: int
    seed: int
    hints: Hints

    @property
    def monotonic(self) -> list[int] | None:
        if not self.hints.monotonic or self.classes > 2:
            return None
        return [self.hints.monotonic.get(column, 0) for column in range(self.inputs)]


@dataclass(frozen=True)
class Family:
    build: Callable[[Parameters, Task], Any]
    knobs: Mapping[str, Knob]
    max_rows: int  # beyond this it learns from a sample, which keeps every row of the rare classes

    @property
    def defaults(self) -> dict[str, float]:
        return {name: knob.default for name, knob in self.knobs.items()}


def _forest(kind: Any) -> Callable[[Parameters, Task], Any]:
    return lambda chosen, task: kind(
        n_estimators=25,
        max_features=chosen["feature_share"],
        min_samples_leaf=round(chosen["leaf_rows"]),
        monotonic_cst=task.monotonic,
        random_state=task.seed,
    )


def _boosting(chosen: Parameters, task: Task) -> Any:
    return HistGradientBoostingClassifier(
        max_iter=50,
        learning_rate=chosen["learning_rate"],
        max_leaf_nodes=round(chosen["leaves"]),
        min_samples_leaf=max(2, min(10, task.rows // 20)),
        l2_regularization=1.0,
        max_bins=63 if task.rows < 2000 else 255,
        early_stopping=False,
        monotonic_cst=task.monotonic,
        interaction_cst=[list(group) for group in task.hints.independent] or None,
        random_state=task.seed,
    )


def _network(chosen: Parameters, task: Task) -> Any:
    width = round(chosen["width"])
    layers = MLPClassifier(
        (width, width // 2), solver="lbfgs", alpha=chosen["penalty"], max_iter=120, random_state=task.seed
    )
    return make_pipeline(StandardScaler(), layers)


def _kernel(chosen: Parameters, task: Task) -> Any:
    basis = Nystroem(gamma=chosen["gamma"] / task.inputs, n_components=min(task.rows, 140), random_state=task.seed)
    return make_pipeline(StandardScaler(), basis, LogisticRegression(C=1 / chosen["penalty"], max_iter=100))


def _polynomial(chosen: Parameters, task: Task) -> Any:
    terms = PolynomialFeatures(3 if task.inputs <= 8 else 2 if task.inputs <= 25 else 1, include_bias=False)
    return make_pipeline(StandardScaler(), terms, LogisticRegression(C=1 / chosen["penalty"], max_iter=100))


_FOREST_KNOBS = {"feature_share": Knob(0.7, 0.2, 1.0), "leaf_rows": Knob(2, 1, 12)}
FAMILIES = {
    "extra_trees": Family(_forest(ExtraTreesClassifier), _FOREST_KNOBS, 60_000),
    "random_forest": Family(_forest(RandomForestClassifier), _FOREST_KNOBS, 30_000),
    "boosting": Family(_boosting, {"learning_rate": Knob(0.15, 0.04, 0.4), "leaves": Knob(12, 4, 40)}, 60_000),
    "network": Family(_network, {"width": Knob(24, 8, 48), "penalty": Knob(0.5, 0.01, 5)}, 4000),
    "kernel": Family(_kernel, {"gamma": Knob(0.7, 0.1, 4), "penalty": Knob(0.03, 0.001, 1)}, 5000),
    "polynomial": Family(_polynomial, {"penalty": Knob(1, 0.01, 30)}, 5000),
}
