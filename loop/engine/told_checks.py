"""Refuses told results that are of another network, scheme or emulator than the study's, or that physics forbids."""

import difflib
import math
from collections.abc import Iterable, Sequence

from emulators.base import OK
from emulators.physics import impossibility
from emulators.registry import EMULATORS, USERS_OWN
from loop.core.settings import Settings
from loop.engine.told_tables import ID_COLUMN, Conditions, Told
from loop.storage.ledger import Ledger
from scenarios.checked import fold
from scenarios.errors import InputError, located
from scenarios.features import Choice, Feature, Range
from scenarios.network import DEFAULT_QUEUE_PACKETS, DEFAULTS, Scenario, Value
from scenarios.space import Space

# An asked scenario may come back rounded: to two digits, or on a linear scale by this share of its range.
RELATIVE_ROUNDING = 0.05
RANGE_ROUNDING = 0.005


def firsts(told: Iterable[Told]) -> list[Told]:
    """The first row of each scenario that was not asked for. The rows of its other schemes need no check."""
    first: dict[Conditions, Told] = {}
    for item in told:
        if item.scenario_id is None:
            first.setdefault(item.conditions, item)
    return list(first.values())


def all_within(space: Space, told: Iterable[Told]) -> dict[Conditions, Scenario]:
    """The scenarios that were not asked for, as the space spells them."""
    scenarios = {}
    for item in firsts(told):
        with located(item.place):
            scenarios[item.conditions] = _within(space, item.scenario)
    return scenarios


def asked_scenario(ledger: Ledger, scenario_id: int, given: Scenario) -> Scenario:
    """The scenario with this id, if the conditions `given` beside the id are its own."""
    if not 0 <= scenario_id < len(ledger):
        raise InputError(f"the study has no {ID_COLUMN} {scenario_id}")
    asked = ledger.scenarios[scenario_id]
    _refuse_other_features(ledger.space, given)
    for name, feature in ledger.space.features.items():
        if name in given and not _is_rounded(feature, asked[name], given[name]):
            raise InputError(f"{name} is {given[name]}, but {ID_COLUMN} {scenario_id} has {asked[name]}")
    return asked


def refuse_misnamed_schemes(schemes: Sequence[str], told: Sequence[Told]) -> None:
    """Asked scenarios may come with further schemes, but not with one that seems to stand for a missing one."""
    first_rows = {item.scheme: item for item in reversed(told) if item.scheme and item.scenario_id is not None}
    missing = [scheme for scheme in schemes if scheme not in first_rows]
    for name, item in first_rows.items():
        alike = difflib.get_close_matches(name, missing) or [own for own in missing if own.startswith(f"{name}-")]
        if name not in schemes and (alike or len(missing) == len(schemes)):
            hint = f"did you mean {alike[0]!r}?" if alike else f"it has {', '.join(schemes)}"
            raise InputError(f"{item.place}: the study has no scheme {name!r}; {hint}")


def check_run(settings: Settings, item: Told, scenario: Scenario) -> None:
    is_built_in = {item.emulator, settings.emulator} <= EMULATORS.keys() - {USERS_OWN}
    if is_built_in and item.emulator != settings.emulator:
        raise InputError(
            f"the run was made on {item.emulator}, but the study's emulator is {settings.emulator}; that would mix "
            "unlike data, so import it into another study"
        )
    own_parameters = settings.schemes.get(item.scheme or "", {})
    if item.parameters is not None and item.parameters != own_parameters:
        raise InputError(
            f"{item.scheme} ran with the parameters {item.parameters}, but the study's has {own_parameters}"
        )
    if item.scheme is None or item.outcome.status != OK:
        return
    metrics = item.outcome.metrics
    why = impossibility(scenario, metrics)
    if why is None and item.scheme in settings.label.schemes:
        why = settings.label.why_unscorable(metrics)
    if why:
        raise InputError(why)


def _is_rounded(feature: Feature, asked: Value, given: Value) -> bool:
    if isinstance(asked, str) or isinstance(given, str):
        return bool(fold(asked) == fold(given))
    if not isinstance(feature, Range) or feature.integer:
        return math.isclose(asked, given)
    if feature.scale == "log":
        return math.isclose(asked, given, rel_tol=RELATIVE_ROUNDING)
    return abs(asked - given) <= RANGE_ROUNDING * (feature.high - feature.low) * (1 + 1e-9)


def _refuse_other_features(space: Space, given: Scenario) -> None:
    for name, value in given.items():
        if name not in space.features and name != "link_seed" and value != DEFAULTS.get(name):
            raise InputError(
                f"{name} is {value}, but the study has no such feature; --column NAME=none leaves a column out"
            )


def _within(space: Space, given: Scenario) -> Scenario:
    """One from another kind of network would mix unlike data."""
    _refuse_other_features(space, given)
    defaults = DEFAULTS | {"queue_packets": DEFAULT_QUEUE_PACKETS} | space.fixed
    scenario: dict[str, Value] = {}
    for name, feature in space.features.items():
        value = given.get(name, defaults.get(name))
        if value is None:
            raise InputError(f"{name} is missing")
        if isinstance(feature, Choice):
            with located(name):
                value = feature.values(feature.codes([value]))[0]
        elif isinstance(feature, Range):
            low, high = space.studied(name)
            if not low <= float(value) <= high:
                raise InputError(f"{name} is {value}, outside the study's {feature.low:g} to {feature.high:g}")
            if feature.integer and not float(value).is_integer():
                raise InputError(f"{name} must be a whole number, not {value}")
        elif fold(value) != fold(feature):
            raise InputError(f"{name} is {value}, but the study fixes it at {feature}")
        scenario[name] = space.fixed.get(name, value)
    return scenario
