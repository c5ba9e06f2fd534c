"""A stored study's data as tables."""

from pathlib import Path
from typing import TYPE_CHECKING

from emulators.base import METRICS
from loop.core.score import UNKNOWN
from loop.storage.ledger import REPEAT
from loop.storage.snapshot import Snapshot
from scenarios.rows import Rows
from scenarios.wording import describe

if TYPE_CHECKING:
    import pandas as pd


def export(folder: str | Path, out: str | Path | None = None, runs: bool = False) -> "pd.DataFrame":
    """The labelled scenarios, or with `runs` every run."""
    return exported_rows(folder, runs).frame(out)


def exported_rows(folder: str | Path, runs: bool) -> Rows:
    study = Snapshot.of(folder)
    return _run_rows(study) if runs else _scenario_rows(study)


def _run_rows(study: Snapshot) -> Rows:
    ledger = study.ledger
    rows = [
        {
            **ledger.scenarios[run.scenario],
            **run._asdict(),
            "role": ledger.rows[run.scenario].role,
            "round": ledger.rows[run.scenario].round,
        }
        for _, run in sorted(ledger.runs.items())
    ]
    names = [
        *ledger.space.features,
        "scheme",
        "status",
        *METRICS,
        "role",
        "round",
        "emulator",
        "version",
        "seed",
        "detail",
    ]
    return Rows.of_records(names, rows)


def _scenario_rows(study: Snapshot) -> Rows:
    ledger, schemes = study.ledger, study.settings.label.schemes
    regions = {past.number: [describe(ledger.space, region.box) for region in past.regions] for past in study.rounds}
    rows = [
        {
            **scenario,
            "label": label,
            "best_scheme": schemes[winner] if winner != UNKNOWN else None,
            "role": row.role,
            "round": row.round,
            "weight": row.weight,
            "region": regions[row.round][row.region] if row.region is not None and row.round in regions else None,
        }
        for row, scenario, label, winner in zip(
            ledger.rows, ledger.scenarios, ledger.labels().tolist(), ledger.winners().tolist(), strict=True
        )
        if label != UNKNOWN and row.role != REPEAT
    ]
    return Rows.of_records([*ledger.space.features, "label", "best_scheme", "role", "round", "weight", "region"], rows)
