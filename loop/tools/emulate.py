"""Emulates a table of scenarios, outside any study."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emulators.base import METRICS, Outcome
from emulators.launch import Launcher, Request, seed_of
from emulators.registry import make_emulator
from loop.core.progress import QUIET, Progress
from loop.core.settings import Settings, SettingsSource, load_settings
from scenarios.checked import fold, listed
from scenarios.errors import InputError, located
from scenarios.files import require_writable
from scenarios.network import TEXTS, Scenario
from scenarios.rows import Rows
from scenarios.scenario_table import CONDITIONS, read_columns, scenarios_of
from scenarios.tables import Table, TableSource, column_key

if TYPE_CHECKING:
    import pandas as pd

ADDED = ("scheme", "status", *METRICS)
INTERRUPTED = Outcome("interrupted")


def emulate(
    scenarios: TableSource,
    out: str | Path | None = None,
    schemes: str | Sequence[str] | None = None,
    settings: SettingsSource | None = None,
    plot: str | Path | None = None,
    progress: Progress = QUIET,
    **options: Any,
) -> "pd.DataFrame":
    """One row for each scenario and scheme. `options` are `emulator`, `seed`, `jobs` and those of the host.

    `settings` lends a study file's schemes, their parameters, and its fixed features. `plot` names a
    figure of throughput and delay over time, for a single scenario.
    """
    return emulated_rows(scenarios, out, schemes, load_settings(settings).changed(**options), plot, progress).frame()


def emulated_rows(
    source: TableSource,
    out: str | Path | None,
    schemes: str | Sequence[str] | None,
    settings: Settings,
    plot: str | Path | None,
    progress: Progress,
) -> Rows:
    """Finished runs reach `out` even if the rest are interrupted."""
    table = Table.load(source, [*CONDITIONS, *settings.space.features, "scheme"])
    columns = _conditions(table, settings)
    scenarios = [_with_fixed(settings, scenario) for scenario in scenarios_of(columns)]
    pairs = _pairs(table, schemes, settings)
    requests = [Request(scenarios[row], scheme, seed_of(settings.seed, row, scheme)) for row, scheme in pairs]
    launcher = Launcher(
        make_emulator(settings.emulator, settings.schemes, settings.host), settings.host.jobs, settings.host.scheduler
    )
    if len(requests) == 1:
        requests = [requests[0]._replace(seed=settings.seed)]  # so that a stored run can be repeated exactly
    for (row, _), request in zip(pairs, requests, strict=True):
        with located(table.place(row)):
            launcher.emulator.cost(request.scenario, request.scheme)
    if plot:
        from loop.results.report.figures import require_figure_path

        require_figure_path(Path(plot))
        if any(scenario != scenarios[0] for scenario in scenarios) or settings.emulator == "command":
            raise InputError("--plot needs one scenario, and an emulator that sees packets")
    if out:
        require_writable(Path(out))

    progress.begin("getting the emulator ready")
    launcher.check()
    progress.begin(f"emulating on {settings.emulator}", len(requests))
    outcomes = [INTERRUPTED] * len(requests)
    try:
        with contextlib.closing(launcher.run(requests)) as batches:
            for batch in batches:
                progress.advance(len(batch))
                for index, outcome in batch:
                    outcomes[index] = outcome if plot else replace(outcome, timeline=None)
                    if outcome.detail:
                        progress.say(
                            f"{table.place(pairs[index][0])}, {pairs[index][1]}: {outcome.status}: {outcome.detail}"
                        )
    finally:
        given = {
            name: [cells[row] for row, _ in pairs] for name, cells in table.columns(columns, without=ADDED).items()
        }
        measured = {name: [getattr(outcome, name) for outcome in outcomes] for name in ADDED[1:]}
        rows = Rows(given | {"scheme": [scheme for _, scheme in pairs]} | measured)
        if out and any(outcome is not INTERRUPTED for outcome in outcomes):
            rows.write(out)
    if plot:
        from loop.results.report.figures import save_figure
        from loop.results.report.timeline import timeline_figure

        save_figure(
            timeline_figure(scenarios[0], [(s, o) for (_, s), o in zip(pairs, outcomes, strict=True)]), Path(plot)
        )
    return rows


def _conditions(table: Table, settings: Settings) -> dict[str, list[Any]]:
    if settings.emulator != "command":
        return read_columns(table, CONDITIONS)
    names = [key for key in map(column_key, table.names) if key and key not in ADDED]
    return read_columns(table, names, TEXTS | {name for name in names if not table.is_numeric(name)})


def _with_fixed(settings: Settings, scenario: Scenario) -> Scenario:
    return {**settings.space.fixed, **scenario}


def _pairs(table: Table, schemes: str | Sequence[str] | None, settings: Settings) -> list[tuple[int, str]]:
    """Each run as a row and a scheme."""
    usual = listed(settings.label.schemes if schemes is None else schemes)
    if not usual:
        raise InputError("--schemes: name one or more schemes")
    own = table.texts("scheme") if "scheme" in table else [None] * len(table)
    return [(row, fold(scheme)) for row, given in enumerate(own) for scheme in ([given] if given else usual)]
