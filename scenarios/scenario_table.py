"""Scenarios from the rows of a table."""

import difflib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from scenarios.cells import locate_trace as locate_trace
from scenarios.conditions import CONDITIONS as CONDITIONS
from scenarios.errors import InputError
from scenarios.features import Choice
from scenarios.network import TEXTS, Scenario, Value
from scenarios.space import Space
from scenarios.tables import Table, column_key

RESULT_COLUMNS = ("loss_observed", "delay_p95_ms", "delay_mean_ms", "throughput_mbps")


def read_columns(table: Table, names: Collection[str], texts: Collection[str] = TEXTS) -> dict[str, list[Any]]:
    """Those of `names` that the table has, with None for empty cells."""
    _refuse_misspelt(table, names)
    columns: dict[str, list[Any]] = {}
    for name in (name for name in names if name in table):
        if name in texts:
            columns[name] = table.texts(name)
        else:
            columns[name] = [int(n) if n is not None and n.is_integer() else n for n in table.numbers(name)]
    if not columns:
        table.require(*names)
    if "trace" in columns:
        folder = Path(table.source).parent
        columns["trace"] = [path and locate_trace(path, folder) for path in columns["trace"]]
    return columns


def scenarios_of(columns: Mapping[str, list[Any]]) -> list[Scenario]:
    """Each row's values, leaving out empty cells."""
    rows = zip(*columns.values(), strict=True)
    return [{name: value for name, value in zip(columns, row, strict=True) if value is not None} for row in rows]


def text_features(space: Space) -> set[str]:
    examples: dict[str, Value] = {n: f.choices[0] for n, f in space.varying.items() if isinstance(f, Choice)}
    return {name for name, value in (space.fixed | examples).items() if isinstance(value, str)} | TEXTS


def _refuse_misspelt(table: Table, names: Collection[str]) -> None:
    """A condition with a default would be silently ignored if its column were misspelt."""
    absent = [name for name in names if name not in table]
    for given in table.names:
        key = column_key(given)
        if not key or key in names or key in RESULT_COLUMNS or key in CONDITIONS:
            continue
        close = difflib.get_close_matches(key, absent, n=1, cutoff=0.8)
        stem = key.partition("_")[0]
        close += [
            n for n in absent if n in ("rate_mbps", "delay_ms", "loss_rate", "duration_s") and n.startswith(f"{stem}_")
        ]
        if close:
            raise InputError(f"{table.source}: unknown column {given!r}; did you mean {close[0]!r}?")
