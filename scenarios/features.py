"""The kinds of feature. A varying one maps its values onto [0, 1], where uniform means uniform.

A value's *code* is a number: the value itself, or the index of a choice.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import model_validator

from scenarios.checked import AnyCase, Checked, fold, fold_keys
from scenarios.errors import InputError, unknown
from scenarios.network import TEXTS, WHOLE_NUMBERS, Network, Value

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Range(Checked):
    """Numbers from `low` to `high`. An integer owns the stretch from half below it to half above."""

    low: float
    high: float
    scale: Annotated[Literal["linear", "log"], AnyCase] = "linear"
    integer: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise InputError(f"low ({self.low:g}) must be below high ({self.high:g})")
        if self.scale == "log" and self.low <= 0:
            raise InputError('a log scale needs low above 0; raise low or use scale = "linear"')
        if self.integer and not (self.low.is_integer() and self.high.is_integer()):
            raise InputError("low and high must be whole numbers")
        return self

    @property
    def axis(self) -> "Range":
        return self

    @property
    def half_step(self) -> float:
        return 0.5 if self.integer else 0.0

    def to_unit(self, codes: ArrayLike) -> Floats:
        """Positions on [0, 1]. Codes outside the range, such as no loss at all, go to its nearer end."""
        low, high = self.low - self.half_step, self.high + self.half_step
        inside = np.clip(np.asarray(codes, dtype=float), low, high)
        if self.scale == "log":
            return np.asarray(np.log(inside / low) / np.log(high / low))
        return np.asarray((inside - low) / (high - low))

    def from_unit(self, positions: ArrayLike) -> Floats:
        low, high = self.low - self.half_step, self.high + self.half_step
        unit = np.asarray(positions, dtype=float)
        codes = low * (high / low) ** unit if self.scale == "log" else low + (high - low) * unit
        return np.asarray(np.clip(np.round(codes) if self.integer else codes, self.low, self.high))

    def span(self, low: float, high: float) -> tuple[float, float]:
        """The stretch of [0, 1] that the codes from `low` to `high` own."""
        start, end = self.to_unit([low - self.half_step, high + self.half_step])
        return float(start), float(end)

    def grid(self, bins: int) -> Floats:
        """At most `bins + 1` distinct codes from end to end, evenly spaced on the scale."""
        if self.integer and self.high - self.low <= bins:
            return np.arange(self.low, self.high + 1)
        codes = self.from_unit(np.linspace(0, 1, bins + 1))
        codes[[0, -1]] = self.low, self.high
        return np.unique(codes)

    def codes(self, values: Iterable[Any]) -> Floats:
        return np.fromiter(values, dtype=float)

    def values(self, codes: Floats) -> list[Value]:
        """NaN, which stands for a table's empty cell, stays as it is."""
        return [int(code) if self.integer and not math.isnan(code) else code for code in codes.tolist()]


class Choice(Checked):
    """One of a list, each as likely as the next."""

    choices: tuple[Value, ...]

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if len(self.choices) < 2 or len(set(map(fold, self.choices))) < len(self.choices):
            raise InputError("choices must be two or more, all different; give a single value bare")
        if len({isinstance(choice, str) for choice in self.choices}) > 1:
            raise InputError("choices must be all numbers or all text")
        return self

    @property
    def axis(self) -> Range:
        return Range(low=0, high=len(self.choices) - 1, integer=True)

    def codes(self, values: Iterable[Any]) -> Floats:
        index = {fold(choice): code for code, choice in enumerate(self.choices)}
        try:
            return np.fromiter((index[fold(value)] if value == value else math.nan for value in values), dtype=float)
        except KeyError as error:
            raise unknown("choice", str(error.args[0]), map(str, self.choices)) from None

    def values(self, codes: Floats) -> list[Value]:
        return [code if math.isnan(code) else self.choices[int(code)] for code in codes.tolist()]


Varying = Range | Choice
Feature = Varying | Value


def listed_values(feature: Feature | None) -> list[Value]:
    """The values that a feature spells out: its choices, the ends of its range, or its one value."""
    if isinstance(feature, Range):
        return [feature.low, feature.high]
    if isinstance(feature, Choice):
        return list(feature.choices)
    return [] if feature is None else [feature]


def texts_of(feature: Feature | None) -> list[str]:
    """The words that a feature takes, which are none for a numeric one."""
    return [value for value in listed_values(feature) if isinstance(value, str)]


def row_keys(rows: NDArray[Any]) -> list[bytes]:
    """For sets and dictionaries: each row's bytes, in a quarter of the time and memory that tuples take."""
    plain = np.ascontiguousarray(rows + 0)  # which turns -0.0 into 0.0
    return list(plain.view(f"V{plain.shape[1] * plain.itemsize}").ravel().tolist())


def edges_around(positions: Floats) -> Floats:
    """The edges of cells that fill [0, 1], each nearest to one of these rising positions."""
    return np.concatenate([[0], (positions[:-1] + positions[1:]) / 2, [1]])


def parse_feature(name: str, given: Any) -> Feature:
    """A feature as a study file gives it: a table for a range or a choice, a bare value for a fixed one."""
    if isinstance(given, Range | Choice):
        given = given.model_dump(exclude_unset=True)
    if isinstance(given, Mapping):
        given = fold_keys(given)
        if "choices" in given:
            if isinstance(given["choices"], list):
                given["choices"] = [_unquoted(name, choice) for choice in given["choices"]]
            return Choice.parse(given)
        return Range.parse({"integer": name in WHOLE_NUMBERS, **given})
    if isinstance(given, int | float | str) and (name == "ecn" or not isinstance(given, bool)):
        return _unquoted(name, given)
    raise InputError("give a value, { low = ..., high = ... } or { choices = [...] }")


def _unquoted(name: str, value: Value) -> Value:
    """A numeric condition is a number even where it is written in quotes. `ecn` may be true or false."""
    if name == "ecn" and isinstance(value, bool):
        return "classic" if value else "off"
    if not isinstance(value, str) or name in TEXTS or name not in Network.model_fields:
        return value
    try:
        number = float(value)
    except ValueError:
        raise InputError(f"{value!r} is not a number") from None
    return int(number) if number.is_integer() else number
