"""A study's answer for given networks."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from loop.core.settings import Settings
from loop.core.threads import single_threaded_algebra
from loop.learning.surrogates.model import NO_SCHEME
from loop.storage.snapshot import stored_answer
from scenarios.checked import fold
from scenarios.errors import InputError, located
from scenarios.features import Floats, Range
from scenarios.network import DEFAULTS, Network
from scenarios.rows import Rows
from scenarios.scenario_table import CONDITIONS, read_columns, text_features
from scenarios.tables import Table, TableSource
from scenarios.wording import amount

if TYPE_CHECKING:
    import pandas as pd

PER_SCHEME = ("probability", "throughput_mbps", "delay_p95_ms")


def recommend(
    folder: str | Path, scenarios: TableSource | None = None, out: str | Path | None = None, **network: Any
) -> "pd.DataFrame":
    """For a table of scenarios, or for one network such as `rate_mbps=10, delay_ms=20, ...`.

    Adds `label`, `probability` and `best_scheme`; `ranking`; `outside`, which names any feature beyond the
    studied space; and each scheme's probability, expected throughput and expected delay.
    """
    return recommended_rows(folder, [network] if scenarios is None else scenarios).frame(out)


def recommended_rows(folder: str | Path, scenarios: TableSource) -> Rows:
    settings, answer = stored_answer(folder)
    space, schemes = settings.space, settings.label.schemes
    table = Table.load(scenarios, space.features)
    columns = read_columns(table, dict.fromkeys([*space.features, *CONDITIONS]), text_features(space))
    codes = _codes(table, settings, columns)
    with single_threaded_algebra():
        ranking = answer.rank(codes)
    order = np.argsort(
        -np.nan_to_num(ranking.chances) - 2 * (np.arange(len(schemes)) == ranking.best[:, None]), axis=1, kind="stable"
    )
    added: dict[str, list[Any]] = {
        "label": (ranking.best == 0).astype(int).tolist(),
        "probability": ranking.chances[:, 0].round(4).tolist(),
        "best_scheme": [None if best == NO_SCHEME else schemes[best] for best in ranking.best.tolist()],
        "ranking": [" ".join(schemes[i] for i in row) if answer.performance else None for row in order.tolist()],
        "outside": _outside(settings, columns, codes),
    }
    for index, scheme in enumerate(schemes):
        for name, values, digits in zip(PER_SCHEME, ranking[:3], (4, 3, 1), strict=True):
            added[f"{scheme}_{name}"] = values[:, index].round(digits).tolist()
    return Rows(table.columns(columns, without=added) | added)


def ranking_text(row: Mapping[str, Any]) -> str:
    lines = [
        f"best_scheme: {row['best_scheme'] or 'a rival'} (label {row['label']}, probability {row['probability']:.2f})"
    ]
    if row["ranking"]:
        lines.append(f"{'scheme':<18}{'chance best':>11}{'Mbit/s':>10}{'p95 delay ms':>14}")
        for scheme in row["ranking"].split():
            chance, throughput_mbps, delay_ms = (row[f"{scheme}_{name}"] for name in PER_SCHEME)
            lines.append(f"{scheme:<18}{chance:>11.0%}{throughput_mbps:>10.2f}{delay_ms:>14.1f}")
    if row["outside"]:
        lines.append(
            f"This network lies outside the studied space, so the answer is for the nearest inside: {row['outside']}"
        )
    return "\n".join(lines)


def _codes(table: Table, settings: Settings, columns: dict[str, list[Any]]) -> Floats:
    table.require(*settings.space.varying)
    codes = []
    for name, feature in settings.space.varying.items():
        if None in columns[name]:
            raise InputError(f"{table.place(columns[name].index(None))}: {name} is empty")
        with located(f"{table.source}: {name}"):
            codes.append(feature.codes(columns[name]))
    for name in (name for name in CONDITIONS if name in columns and settings.emulator != "command"):
        # Only the values that are likeliest to be wrong, since checking 100,000 whole rows would take a second.
        values = {value for value in columns[name] if isinstance(value, int | float)}
        for value in {min(values), max(values)} if values else ():
            with located(table.place(columns[name].index(value))):
                Network.check_limits(name, value)
    return np.column_stack(codes)


def _outside(settings: Settings, columns: dict[str, list[Any]], codes: Floats) -> list[str]:
    """For each row, in what it differs from the networks that were studied."""
    space = settings.space
    notes: list[list[str]] = [[] for _ in codes]
    for name, values in columns.items():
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
        clipped = np.clip(codes, *np.array([(axis.low, axis.high) for axis in space.axes.values()]).T)
        for row in np.flatnonzero(~settings.domain.membership(clipped).any(axis=1)).tolist():
            notes[row].append("a region that was left out")
    return ["; ".join(row) for row in notes]
