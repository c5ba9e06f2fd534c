"""The space of scenarios that a study is about."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from scenarios.checked import fold_keys
from scenarios.errors import InputError, located
from scenarios.features import Choice, Feature, Floats, Range, Varying, listed_values, parse_feature
from scenarios.network import Scenario, Value

MAX_FEATURES = 100
NEGLIGIBLE = {"loss_rate": 1e-4, "outage_share": 1e-3, "rate_variation": 0.05}


def parse_features(features: Mapping[str, Any]) -> dict[str, Feature]:
    if len(features) > MAX_FEATURES:
        raise InputError(f"more than the limit of {MAX_FEATURES} features")
    parsed = {}
    for name, given in fold_keys(features).items():
        with located(name):
            parsed[name] = parse_feature(name, given)
    return parsed


class Space:
    """Named features. Arrays of codes have a row for each scenario and a column for each varying feature."""

    def __init__(self, features: Mapping[str, Any]) -> None:
        self.features = parse_features(features)
        self.varying: dict[str, Varying] = {
            name: feature for name, feature in self.features.items() if isinstance(feature, Range | Choice)
        }
        self.fixed: dict[str, Value] = {
            name: value for name, value in self.features.items() if not isinstance(value, Range | Choice)
        }
        self.axes: dict[str, Range] = {name: feature.axis for name, feature in self.varying.items()}
        if not self.varying:
            raise InputError("at least one feature must vary")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self.features == other.features

    def dump(self) -> dict[str, Any]:
        """The plain data that the constructor takes."""
        return {
            name: self.varying[name].model_dump(mode="json") if name in self.varying else self.fixed[name]
            for name in self.features
        }

    @property
    def size(self) -> float:
        """How many different scenarios there are."""
        return math.prod(axis.high - axis.low + 1 if axis.integer else math.inf for axis in self.axes.values())

    def listed(self, name: str) -> list[Value]:
        """The `listed_values` of a feature, which are none if the space lacks it."""
        return listed_values(self.features.get(name))

    def studied(self, name: str) -> tuple[float, float]:
        """The codes that a study speaks for. A log scale cannot start at no loss, but next to none stands for it."""
        axis = self.axes[name]
        return 0.0 if axis.low <= NEGLIGIBLE.get(name, -math.inf) else axis.low, axis.high

    def codes(self, scenarios: Sequence[Scenario]) -> Floats:
        columns = []
        for name, feature in self.varying.items():
            with located(name):
                columns.append(feature.codes(scenario[name] for scenario in scenarios))
        return np.column_stack(columns)

    def scenarios(self, codes: Floats) -> list[Scenario]:
        columns = {name: [value] * len(codes) for name, value in self.fixed.items()}
        for (name, feature), column in zip(self.varying.items(), codes.T, strict=True):
            columns[name] = feature.values(column)
        rows = zip(*(columns[name] for name in self.features), strict=True)
        return [dict(zip(self.features, row, strict=True)) for row in rows]

    def from_unit(self, positions: Floats) -> Floats:
        """Codes for points of the unit cube."""
        axes = zip(self.axes.values(), positions.T, strict=True)
        return np.column_stack([axis.from_unit(column) for axis, column in axes])

    def encode(self, codes: Floats) -> Floats:
        """Inputs for models: a position on [0, 1] for each range, and one indicator for each choice."""
        columns = []
        for feature, column in zip(self.varying.values(), codes.T, strict=True):
            if isinstance(feature, Choice):
                columns.append(np.eye(len(feature.choices))[column.astype(int)])
            else:
                columns.append(feature.to_unit(np.clip(column, feature.low, feature.high))[:, None])
        return np.hstack(columns)

    @property
    def input_names(self) -> list[str]:
        """For each column of `encode`, the feature that it comes from."""
        widths = {name: len(f.choices) if isinstance(f, Choice) else 1 for name, f in self.varying.items()}
        return [name for name, width in widths.items() for _ in range(width)]

    def column(self, name: str, codes: Floats, default: float) -> Floats:
        """A numeric feature's values in these scenarios, whether it varies, is fixed or is absent."""
        feature = self.features.get(name, default)
        if isinstance(feature, Range | Choice):
            own = codes[:, list(self.varying).index(name)]
            return own if isinstance(feature, Range) else np.array(feature.choices, float)[own.astype(int)]
        return np.full(len(codes), float(feature))

    def to_unit(self, codes: Floats) -> Floats:
        return np.column_stack([axis.to_unit(column) for axis, column in zip(self.axes.values(), codes.T, strict=True)])

    def cell_shares(self, codes: Floats) -> Floats:
        """In a space of whole numbers and choices, the share of it that each of these scenarios owns."""
        return np.asarray((self.to_unit(codes + 0.5) - self.to_unit(codes - 0.5)).prod(axis=1))

    def clipped(self, codes: Floats) -> Floats:
        """The nearest codes inside the ranges."""
        lows, highs = np.transpose([(axis.low, axis.high) for axis in self.axes.values()])
        return np.asarray(np.clip(codes, lows, highs))

    def extremes(self) -> Iterator[Scenario]:
        """Scenarios that hold the ends of any three features together, and every choice.

        An emulator's limits join at most three features, so it can run the whole space if it can run these.
        """
        ends = [
            axis.grid(int(axis.high)) if isinstance(self.varying[name], Choice) else (axis.low, axis.high)
            for name, axis in self.axes.items()
        ]
        rows = set()
        for columns in combinations(range(len(ends)), min(3, len(ends))):
            for values in product(*(ends[column] for column in columns)):
                moved = dict(zip(columns, values, strict=True))
                rows.add(tuple(moved.get(column, end[0]) for column, end in enumerate(ends)))
        yield from self.scenarios(np.array(sorted(rows)))
