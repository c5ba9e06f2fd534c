"""The parameters that are tuned: their ranges, and their current values."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from emulators.base import BASE
from emulators.transport.schemes import Schemes
from loop.core.settings import Settings, SettingsSource
from loop.results.metric_words import aligned
from loop.tools.experiment.rigs import experiment_settings
from scenarios.checked import fold
from scenarios.errors import InputError, located, unknown
from scenarios.features import Floats, Mask, Range
from scenarios.space import Space

MOST_PARAMETERS = 8
LOG_RATIO = 10  # a range of positive numbers whose ends are this far apart has a log scale, unless it says otherwise
FEATURE_PREFIX = "parameter_"
TRUTH_VALUES = {"false": 0.0, "true": 1.0}

Ranges = Mapping[str, Any] | Iterable[str] | str
"""Words as `--parameter` takes them, or a table of `(low, high)`, of `"LOW..HIGH"`, or of ranges as in `[space]`."""


@dataclass(frozen=True)
class Parameters:
    """A *setting* is a row of codes in `space`, which has a feature for each tuned parameter."""

    scheme: str
    space: Space
    current: dict[str, Any]  # the tuned parameters' values, as numbers or booleans
    others: dict[str, Any]  # the rest of the study's `[schemes.NAME]`

    @staticmethod
    def read(scheme: str, ranges: Ranges | None, settings: Settings) -> "Parameters":
        values = _values_now(scheme, settings)
        tunable = _tunable(scheme, values, settings)
        if not (given := _by_name(ranges or {})):
            listing = ", ".join(f"{name} ({str(value).lower()})" for name, value in tunable.items())
            raise InputError(f"give one or more --parameter NAME=LOW..HIGH; {scheme} has {listing}")
        features = {}
        for name, ends in given.items():
            with located(f"--parameter {name}"):
                if name != BASE and isinstance(values.get(name), str):
                    raise InputError(f"it follows the feature {values[name]}; give it a number in [schemes.{scheme}]")
                if name not in tunable:
                    raise unknown("parameter", name, tunable)
                features[name] = _range(ends, tunable[name])
        stated = settings.schemes.get(scheme, {})
        others = {name: values.get(name, value) for name, value in stated.items() if name not in features}
        parameters = Parameters(scheme, Space(features), {name: tunable[name] for name in features}, others)
        if settings.traits.knows_networks:
            parameters._require_accepted(settings)
        return parameters

    @property
    def current_setting(self) -> Floats:
        return np.array(list(self.current.values()), dtype=float)

    @property
    def is_current_inside(self) -> Mask:
        """For each parameter, whether its range holds its current value."""
        return np.asarray(self.space.clipped(self.current_setting[None])[0] == self.current_setting)

    @property
    def features(self) -> dict[str, Range]:
        """What the scenarios get, so that one emulator can run every setting."""
        return {FEATURE_PREFIX + name: axis for name, axis in self.space.axes.items()}

    @property
    def following(self) -> dict[str, Any]:
        """The scheme's table, in which each tuned parameter follows its feature."""
        return self.others | {name: FEATURE_PREFIX + name for name in self.current}

    def feature_values(self, settings: Floats) -> list[dict[str, Any]]:
        return [{FEATURE_PREFIX + name: value for name, value in own.items()} for own in self.space.scenarios(settings)]

    def values(self, setting: Floats) -> dict[str, Any]:
        """Each of the type that its parameter has."""
        return {name: type(now)(code) for (name, now), code in zip(self.current.items(), setting.tolist(), strict=True)}

    def _require_accepted(self, settings: Settings) -> None:
        for corner in product(*((axis.low, axis.high) for axis in self.space.axes.values())):
            with located("--parameter: the scheme refuses an end of a range"):
                Schemes({self.scheme: self.others | self.values(np.array(corner))}, settings.host.controllers)


def tunable_parameters(scheme: str, settings: SettingsSource | None = None, **options: Any) -> dict[str, Any]:
    """What `aleloop tune SCHEME` lists without `--parameter`: each parameter with its current value."""
    scheme = fold(scheme)
    loaded = experiment_settings(settings, [scheme], options)
    return _tunable(scheme, _values_now(scheme, loaded), loaded)


def listing_text(scheme: str, tunable: Mapping[str, Any]) -> str:
    lines = aligned([[name, str(value).lower()] for name, value in tunable.items()])
    heading = f"To tune {scheme}, add --out DIR, and --parameter NAME=LOW..HIGH for some of these:"
    return "\n".join([heading, *(f"  {line}" for line in lines)])


def _tunable(scheme: str, values: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    tunable = {name: value for name, value in values.items() if name != BASE and not isinstance(value, str)}
    if not tunable:
        raise InputError(f"{scheme} has no parameter to tune; {_where_parameters_come_from(scheme, settings)}")
    return tunable


def _values_now(scheme: str, settings: Settings) -> dict[str, Any]:
    """Of a scheme that only the user's own program has, nothing is known but what the study file gives it."""
    try:
        return Schemes(settings.schemes, settings.host.controllers).parameters_of(scheme)
    except InputError:
        if settings.traits.knows_networks:
            raise
        return dict(settings.schemes.get(scheme, {}))


def _where_parameters_come_from(scheme: str, settings: Settings) -> str:
    if settings.traits.knows_networks:
        return "a controller declares them in its own code"
    return f"give their current values under [schemes.{scheme}] in the study file"


def _by_name(ranges: Ranges) -> dict[str, Any]:
    if isinstance(ranges, Mapping):
        entries = list(ranges.items())
    else:
        entries = [word.partition("=")[::2] for word in ([ranges] if isinstance(ranges, str) else ranges)]
    by_name = {}
    for given_name, ends in entries:
        if (name := fold(given_name).replace("-", "_")) in by_name:
            raise InputError(f"--parameter {name}: is given twice")
        by_name[name] = ends
    if len(by_name) > MOST_PARAMETERS:
        raise InputError(f"--parameter: at most {MOST_PARAMETERS} can be tuned at once, not {len(by_name)}")
    return by_name


def _range(given: Any, current: float) -> Range:
    is_whole = isinstance(current, int)  # as a boolean is
    if isinstance(given, Mapping):
        return Range.parse({"integer": is_whole, **given})
    if isinstance(current, bool) and given in ("", None):
        given = (False, True)
    ends, scale = given, ""
    if isinstance(given, str):
        text, _, scale = fold(given).partition(":")
        ends = text.split("..")
    try:
        low, high = (float(TRUTH_VALUES.get(fold(end), end)) for end in ends)
    except (TypeError, ValueError):
        raise InputError(f"write its range as LOW..HIGH, not {given!r}") from None
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError(f"the ends of its range must be finite, not {given!r}")
    usual_scale = "log" if 0 < LOG_RATIO * low <= high else "linear"
    return Range.parse({"low": low, "high": high, "scale": scale or usual_scale, "integer": is_whole})
