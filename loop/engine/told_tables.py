"""Reads a table of results that were measured elsewhere: runs with any metrics, or scenarios with a label."""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from emulators.base import METRICS, OK, Outcome
from loop.core.progress import QUIET, Progress
from loop.core.settings import Settings
from loop.core.states import RunState
from scenarios.checked import fold
from scenarios.conditions import ColumnMeanings, ConditionTable
from scenarios.errors import InputError, located
from scenarios.network import Scenario, Value
from scenarios.rows import KEPT_PREFIX
from scenarios.tables import Table, TableSource, column_key

ID_COLUMN = "scenario_id"
RUN_COLUMNS = ("scheme", "status", "detail", "parameters", "run_seed", "label", "emulator")
# Numeric columns that keep the books, in aleloop's own tables and in most people's. Any other is a metric.
BOOKKEEPING = re.compile(rf"round|weight|version|seed|scenario|repeat|run|index|(\w+_)?id|unnamed_\d+|{KEPT_PREFIX}\w+")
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
    parameters: dict[str, Any] | None = None  # if the row says which the scheme had
    emulator: str | None = None  # if the row says which made the run

    @property
    def conditions(self) -> Conditions:
        return tuple(self.scenario.items())


def read_told(
    source: TableSource,
    settings: Settings | None = None,
    columns: ColumnMeanings | None = None,
    progress: Progress = QUIET,
    *,
    has_ids: bool = True,
) -> list[Told]:
    """`settings` are the study's, if there is one yet. Without `has_ids`, any ids are of another study."""
    needed_metrics = settings.label.needed_metrics if settings else ()
    table = ConditionTable.read(
        source,
        settings.space if settings else None,
        knows_networks=settings is None or settings.traits.knows_networks,
        columns=columns,
        other_columns=[*RUN_COLUMNS, *(name for name in needed_metrics if name not in METRICS)],
        identified_by=ID_COLUMN if has_ids else None,
    )
    rows = []
    for row, (scenario, given_id) in enumerate(zip(table.scenarios(), table.numbers(ID_COLUMN), strict=True)):
        if not isinstance(given_id, int | None):
            raise InputError(f"{table.table.place(row)}: {ID_COLUMN} must be a whole number, not {given_id}")
        rows.append(Told(table.table.place(row), scenario, scenario_id=given_id))

    # What `ask` gave has a scheme in every row, which says nothing once a label has been put beside it.
    has_values = any(value is not None for name in needed_metrics or METRICS for value in table.numbers(name))
    is_labels = "label" in table and not ("scheme" in table and has_values)
    metrics = {} if is_labels else _metric_columns(table, needed_metrics)
    told = _labels(table, rows) if is_labels else _runs(table, rows, metrics)
    for note in table.notes(also=[ID_COLUMN, *RUN_COLUMNS, *metrics]):
        progress.say(note)
    return told


def _labels(table: ConditionTable, rows: list[Told]) -> list[Told]:
    told = []
    for row, word in zip(rows, table.texts("label"), strict=True):
        if word is not None and fold(word) not in LABEL_WORDS:
            raise InputError(f"{row.place}: label: {word!r} is neither 1 nor 0")
        if word is not None:
            told.append(row._replace(label=LABEL_WORDS[fold(word)]))
    return told


def _metric_columns(table: ConditionTable, needed: Collection[str]) -> dict[str, list[float | None]]:
    metrics = {name: table.numbers(name) for name in (*METRICS, *needed) if name in table}
    for header in table.unused:
        name = column_key(header)
        if name not in metrics and not BOOKKEEPING.fullmatch(name) and (values := _numbers(table.table, header)):
            metrics[name] = values
    return metrics


def _numbers(table: Table, header: str) -> list[float | None] | None:
    return table.numbers(header) if table.is_numeric(header) else None


def _runs(table: ConditionTable, rows: list[Told], metrics: dict[str, list[float | None]]) -> list[Told]:
    table.require("scheme")
    statuses = [fold(status or OK) for status in table.texts("status")]
    measured = [
        {name: values[row] for name, values in metrics.items() if values[row] is not None} for row in range(len(rows))
    ]
    if OK not in statuses and all(measured):
        rule = f"any status but 'ok', such as {statuses[0]!r}, is a failure"
        raise InputError(f"{table.table.source}: the runs have results, but {rule}")
    told = []
    cells = zip(*map(table.texts, ("scheme", "detail", "parameters")), statuses, _emulators(table), strict=True)
    for row, values, (scheme, detail, parameters, status, emulator) in zip(rows, measured, cells, strict=True):
        if status != RunState.SKIPPED:
            with located(row.place):
                outcome = _outcome(status, values, detail)
                run = row._replace(scheme=_scheme(scheme), outcome=outcome, parameters=_parameters(parameters))
                told.append(run._replace(emulator=emulator))
    return told


def _emulators(table: ConditionTable) -> list[str | None]:
    """None where a row names none. In a study of the user's own program, that column may be a feature."""
    if "emulator" in table.values:
        return [None] * len(table)
    return [name and str(fold(name)) for name in table.texts("emulator")]


def _scheme(text: str | None) -> str:
    if text is None:
        raise InputError("scheme is empty")
    return str(fold(text))


def _outcome(status: str, metrics: dict[str, Any], detail: str | None) -> Outcome:
    if status != OK:
        return Outcome(status, detail=detail or "")
    if not metrics:
        raise InputError(f"a run that is ok needs its metrics, such as {' and '.join(METRICS[:2])}")
    return Outcome.of(metrics)


def _parameters(text: str | None) -> dict[str, Any] | None:
    """None unless the cell is a JSON object, as `ask` writes it. A column of that name may be the user's own."""
    try:
        parameters = json.loads(text or "null")
    except json.JSONDecodeError:
        return None
    return parameters if isinstance(parameters, dict) else None
