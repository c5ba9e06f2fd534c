"""How far a stored study has come."""

from pathlib import Path
from typing import TypedDict

from loop.core.score import UNKNOWN
from loop.storage.ledger import REPEAT, SKIPPED, TRAINING, VALIDATION
from loop.storage.snapshot import Snapshot
from scenarios.wording import duration


class Status(TypedDict):
    stop_reason: str | None
    message: str | None
    balanced_accuracy: float | None
    interval: list[float] | None
    noise_ceiling: float | None
    noise_ceiling_interval: list[float] | None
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
        noise_ceiling_interval=[ceiling.low, ceiling.high] if ceiling else None,
        target=study.settings.stop.target,
        rounds=len(study.rounds),
        training_scenarios=int((is_labelled & ledger.in_role(TRAINING)).sum()),
        training_runs=ledger.runs_spent(TRAINING),
        validation_scenarios=int((is_labelled & ledger.in_role(VALIDATION)).sum()),
        validation_runs=ledger.runs_spent(VALIDATION, REPEAT),
        skipped_runs=sum(run.status == SKIPPED for run in ledger.runs.values()),
        failed_runs=len(ledger.failures()),
        seconds=round(study.spent_s, 1),
        emulator=study.settings.emulator,
        strategy=study.settings.strategy,
        candidate=study.settings.label.candidate,
    )


def status_text(result: Status) -> str:
    lines = {"stopped": f"{result['stop_reason']}: {result['message']}" if result["stop_reason"] else "not yet"}
    if result["interval"]:
        low, high = result["interval"]
        lines["accuracy"] = f"{result['balanced_accuracy']:.3f} balanced, 95% interval {low:.3f} to {high:.3f}"
    if result["noise_ceiling_interval"]:
        low, high = result["noise_ceiling_interval"]
        lines["ceiling"] = f"{result['noise_ceiling']:.2f} ({low:.2f} to {high:.2f}), set by the noise between runs"
    lines["training"] = f"{result['training_scenarios']:,} scenarios, {result['training_runs']:,} runs"
    lines["validation"] = f"{result['validation_scenarios']:,} scenarios, {result['validation_runs']:,} runs"
    lines["other runs"] = f"{result['skipped_runs']:,} skipped as needless, {result['failed_runs']:,} failed"
    lines["spent"] = f"{result['rounds']} rounds in {duration(result['seconds'])}, on {result['emulator']}"
    return "\n".join(f"{name:<12}{text}" for name, text in lines.items())
