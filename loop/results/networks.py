"""A user's networks as codes of a study's space, and how they differ from those that it studied."""

import numpy as np

from loop.core.settings import Settings
from scenarios.checked import fold
from scenarios.conditions import CONDITIONS, ConditionTable
from scenarios.errors import InputError, located
from scenarios.features import Floats, Range
from scenarios.network import DEFAULTS, Network
from scenarios.wording import amount


def codes_of(table: ConditionTable, settings: Settings) -> Floats:
    table.require(*settings.space.varying)
    columns = []
    for name, feature in settings.space.varying.items():
        values = table.values[name]
        if None in values:
            raise InputError(f"{table.table.place(values.index(None))}: {name} is empty")
        with located(f"{table.table.source}: {name}"):
            columns.append(feature.codes(values))
    if settings.traits.knows_networks:
        _refuse_impossible_values(table)
    return np.column_stack(columns)


def outside_notes(table: ConditionTable, settings: Settings, codes: Floats) -> list[str]:
    """For each row, in what it differs from the networks that were studied."""
    space = settings.space
    notes: list[list[str]] = [[] for _ in codes]
    for name, values in table.values.items():
        feature = space.features.get(name, DEFAULTS.get(name))
        if isinstance(feature, Range):
            low, high = space.studied(name)
            rows = [row for row, value in enumerate(values) if not low <= value <= high]
            studied = f"{amount(name, feature.low, with_unit=False)} to {amount(name, feature.high)}"
        elif name not in space.varying:
            rows = [row for row, value in enumerate(values) if value is not None and fold(value) != fold(feature)]
            studied = amount(name, feature) if isinstance(feature, str | int | float) else "without it"
        else:
            continue
        for row in rows:
            notes[row].append(f"{name} (studied: {studied})")
    if settings.knowledge.leave_out:
        lows, highs = np.transpose([(axis.low, axis.high) for axis in space.axes.values()])
        is_left_out = ~settings.domain.membership(np.clip(codes, lows, highs)).any(axis=1)
        for row in np.flatnonzero(is_left_out).tolist():
            notes[row].append("a region that was left out")
    return ["; ".join(row) for row in notes]


def _refuse_impossible_values(table: ConditionTable) -> None:
    """Only each column's extremes are checked, since checking 100,000 whole rows would take a second."""
    for name, values in table.values.items():
        numbers = {value for value in values if isinstance(value, int | float)}
        if name in CONDITIONS and numbers:
            for extreme in (min(numbers), max(numbers)):
                with located(table.table.place(values.index(extreme))):
                    Network.check_limits(name, extreme)
