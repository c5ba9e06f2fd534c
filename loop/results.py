"""What a stored study holds: its status, and its data as tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from emulators.base import METRICS
from loop.labels import UNKNOWN
from loop.ledger import REPEAT, SKIPPED, TRAINING, VALIDATION
from loop.snapshot import Snapshot
from scenarios.tables import write_table
from scenarios.wording import describe

if TYPE_CHECKING:
    import pandas as pd


class Rows(NamedTuple):
    """A result table. Commands write it as it is, which spares them pandas; the Python API makes a DataFrame."""

    columns: dict[str, list[Any]]

    @staticmethod
    def of_records(names: Sequence[str], records: Sequence[Mapping[str, Any]]) -> "Rows":
        return Rows({name: [record.get(name) for record in records] for name in names})

    def records(self) -> list[dict[str, Any]]:
        """With None for an empty cell."""
        rows = zip(*self.columns.values(), strict=True)
        return [
            {name: cell if cell == cell else None for name, cell in zip(self.columns, row, strict=True)} for row in rows
        ]

    def write(self, out: str | Path | None) -> None:
        write_table(Path(out) if out else None, self.columns)

    def frame(self, out: str | Path | None = None) -> "pd.DataFrame":
        import pandas as pd

        if out:
            self.write(out)
        return pd.DataFrame(self.columns)


class Status(TypedDict):
    stop_reason: str | None
    message: str | None
    balanced_accuracy: float | None
    interval: list[float] | None
    noise_ceiling: float | None
    target: float | None
    rounds: int
    training_scenarios: int
    training_runs: int
    validation_scenarios: int
    validation_runs: int
    skipped_runs: int
    failed_runs: int
    seconds: float
    emulator: str
    strategy: str
    candidate: str


def status(folder: str | Path) -> Status:
    return status_of(Snapshot.of(folder))


def status_of(study: Snapshot) -> Status:
    ledger, last = study.ledger, study.last_round
    score, ceiling = (last.score, last.ceiling) if last else (None, None)
    is_labelled = ledger.labels() != UNKNOWN
    return Status(
        stop_reason=study.stopped.reason if study.stopped else None,
        message=study.stopped.message if study.stopped else None,
        balanced_accuracy=score.accuracy if score else None,
        interval=[score.low, score.high] if score else None,
        noise_ceiling=ceiling.accuracy if ceiling else None,
        target=study.settings.stop.target,
        rounds=len(study.rounds),
        training_scenarios=int((is_labelled & ledger.in_role(TRAINING)).sum()),
        training_runs=int(ledger.run_counts[ledger.in_role(TRAINING)].sum()),
        validation_scenarios=int((is_labelled & ledger.in_role(VALIDATION)).sum()),
        validation_runs=int(ledger.run_counts[ledger.in_role(VALIDATION, REPEAT)].sum()),
        skipped_runs=sum(run.status == SKIPPED for run in ledger.runs.values()),
        failed_runs=len(ledger.failures()),
        seconds=round(study.spent_s, 1),
        emulator=study.settings.emulator,
        strategy=study.settings.strategy,
        candidate=study.settings.label.candidate,
    )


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
