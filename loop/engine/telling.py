"""Takes results that were measured elsewhere into a study."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from emulators.base import METRICS, OK, Outcome
from loop.storage.ledger import ELSEWHERE, REPEAT, SKIPPED, TRAINING, Ledger, key_of
from loop.storage.store import RunRow
from scenarios.checked import fold
from scenarios.errors import InputError, located
from scenarios.features import Choice, Range
from scenarios.network import DEFAULTS, TEXTS, Scenario, Value
from scenarios.scenario_table import CONDITIONS, read_columns, scenarios_of, text_features
from scenarios.space import Space
from scenarios.tables import Table, TableSource

ID_COLUMN = "scenario_id"
ANY_ORDER = "[]"  # a told scenario whose label is settled needs none of its missing runs
ROUNDING = 0.02  # an asked scenario may come back with its numbers rounded by this much
LABEL_WORDS = {"1": 1, "0": 0, "1.0": 1, "0.0": 0, "true": 1, "false": 0, "yes": 1, "no": 0}

Conditions = tuple[tuple[str, Value], ...]


class Told(NamedTuple):
    """One run, or with no scheme one label."""

    place: str
    scenario: Scenario
    scheme: str | None = None
    outcome: Outcome = Outcome()
    label: int | None = None
    scenario_id: int | None = None

    @property
    def conditions(self) -> Conditions:
        return tuple(self.scenario.items())


def read_told(source: TableSource, space: Space | None = None) -> list[Told]:
    """Rows with `emulate`'s columns, or with a `label`."""
    names = [*dict.fromkeys([*(space.features if space else ()), *CONDITIONS])]
    table = Table.load(source, [*names, "scheme", "label", ID_COLUMN])
    scenarios = scenarios_of(read_columns(table, names, text_features(space) if space else TEXTS))
    ids = table.numbers(ID_COLUMN) if ID_COLUMN in table and space else [None] * len(table)
    told = [Told(table.place(r), scenarios[r], scenario_id=None if i is None else int(i)) for r, i in enumerate(ids)]
    if "scheme" not in table and "label" in table:
        return [
            row._replace(label=_label(row, word)) for row, word in zip(told, table.texts("label"), strict=True) if word
        ]
    table.require("scheme", *METRICS[:2])
    statuses = table.texts("status") if "status" in table else [None] * len(table)
    metrics = [table.numbers(name) if name in table else [None] * len(table) for name in METRICS]
    if not {None, OK} & set(map(fold, statuses)) and None not in metrics[0]:
        raise InputError(
            f"{table.source}: the runs have results, but any status but 'ok', such as {statuses[0]!r}, is a failure"
        )
    runs = zip(told, table.texts("scheme"), statuses, *metrics, strict=True)
    return [_run(*run) for run in runs if fold(run[2]) != SKIPPED]


def _label(row: Told, word: str) -> int:
    if fold(word) not in LABEL_WORDS:
        raise InputError(f"{row.place}: label: {word!r} is neither 1 nor 0")
    return LABEL_WORDS[fold(word)]


def _run(row: Told, scheme: str | None, status: str | None, *metrics: float | None) -> Told:
    if scheme is None:
        raise InputError(f"{row.place}: scheme is empty")
    if fold(status or OK) != OK:
        return row._replace(scheme=fold(scheme), outcome=Outcome(fold(status)))
    throughput_mbps, delay_p95_ms, loss_observed = metrics
    if throughput_mbps is None or delay_p95_ms is None or min(throughput_mbps, delay_p95_ms) < 0:
        raise InputError(f"{row.place}: a run that is ok needs throughput_mbps and delay_p95_ms, neither below 0")
    return row._replace(scheme=fold(scheme), outcome=Outcome(OK, throughput_mbps, delay_p95_ms, loss_observed))


def take(ledger: Ledger, told: Sequence[Told], emulator: str) -> int:
    """Store all of it or, after an InputError, none. Returns how many rows were new."""
    is_between_rounds = not ledger.unfinished() and ledger.store.rounds()
    round_number = max((row.round for row in ledger.rows), default=0) + bool(is_between_rounds)
    copies: dict[str, list[int]] = {}
    for row in ledger.rows:
        copies.setdefault(row.conditions, []).append(row.id)
    spelt = {given: (scenario, key_of(scenario)) for given, scenario in all_within(ledger.space, told).items()}
    fresh: list[Scenario] = []
    origins: list[int | None] = []
    runs: dict[tuple[int, str], RunRow] = {}
    labels: dict[int, int] = {}

    for item in told:
        if item.scenario_id is None:
            scenario, key = spelt[item.conditions]
            ids = copies.setdefault(key, [])
        else:
            with located(item.place):
                scenario, ids = _asked(ledger, item), [item.scenario_id]
        earlier = [runs.get((i, item.scheme or "")) or ledger.runs.get((i, item.scheme or "")) for i in ids]
        if any(run and _is_same(run, item.outcome) for run in earlier):
            continue
        # A second measurement of a scenario is kept as its repeat.
        free = [i for i, run in zip(ids, earlier, strict=True) if run is None or run.status == SKIPPED]
        if not free:
            free = [len(ledger) + len(fresh)]
            fresh.append(scenario)
            origins.append(ids[0] if ids else None)
            ids += free
        if item.scheme:
            measured = [getattr(item.outcome, name) for name in (*METRICS, "detail")]
            runs[free[0], item.scheme] = RunRow(
                free[0], item.scheme, emulator, ELSEWHERE, None, item.outcome.status, *measured
            )
        elif item.label is not None:
            labels[free[0]] = item.label

    with ledger.store.transaction():
        roles = [TRAINING if origin is None else REPEAT for origin in origins]
        ledger.add(fresh, TRAINING, round_number, repeat_of=origins, role=roles, run_order=[ANY_ORDER] * len(fresh))
        ledger.record(list(runs.values()))
        for scenario_id, label in labels.items():
            ledger.tell_label(scenario_id, label)
        if runs or labels:
            ledger.store.set_facts(stopped=None)
    return len(runs) + len(labels)


def firsts(told: Iterable[Told]) -> list[Told]:
    """The first row of each scenario that was not asked for. The rows of its other schemes need no check."""
    first: dict[Conditions, Told] = {}
    for item in told:
        if item.scenario_id is None:
            first.setdefault(item.conditions, item)
    return list(first.values())


def all_within(space: Space, told: Iterable[Told]) -> dict[Conditions, Scenario]:
    scenarios = {}
    for item in firsts(told):
        with located(item.place):
            scenarios[item.conditions] = _within(space, item.scenario)
    return scenarios


def _within(space: Space, given: Scenario) -> Scenario:
    """The scenario as the space spells it. One from another kind of network would mix unlike data."""
    for name in given.keys() - space.features.keys():
        if given[name] != DEFAULTS.get(name):
            raise InputError(f"{name} is {given[name]}, but the study has no such feature")
    scenario: dict[str, Value] = {}
    for name, feature in space.features.items():
        value = given.get(name, space.fixed.get(name, DEFAULTS.get(name)))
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


def _asked(ledger: Ledger, item: Told) -> Scenario:
    if item.scenario_id is None or not 0 <= item.scenario_id < len(ledger):
        raise InputError(f"the study has no {ID_COLUMN} {item.scenario_id}")
    asked = ledger.scenarios[item.scenario_id]
    for name in asked.keys() & item.scenario.keys():
        own, given = asked[name], item.scenario[name]
        is_text = isinstance(own, str) or isinstance(given, str)
        if (
            fold(own) != fold(given)
            if is_text
            else not math.isclose(float(own), float(given), rel_tol=ROUNDING, abs_tol=ROUNDING / 4)
        ):
            raise InputError(f"{name} is {given}, but {ID_COLUMN} {item.scenario_id} has {own}")
    return asked


def _is_same(run: RunRow, outcome: Outcome) -> bool:
    return (run.status, run.throughput_mbps, run.delay_p95_ms) == (
        outcome.status,
        outcome.throughput_mbps,
        outcome.delay_p95_ms,
    )
