"""How far a stored study has come: the keys of `aleloop status --json`."""

from pathlib import Path
from typing import TypedDict

from loop.core.meaning import meaning_of_best
from loop.core.rounds import Estimate, Round, SimError, StopReason
from loop.core.score import UNKNOWN
from loop.core.settings import Settings
from loop.core.states import Role, RunState
from loop.engine.coverage import Part, failing_parts, uncovered_part
from loop.engine.nothing_found import sound_forecast, why_nothing_was_found
from loop.storage.snapshot import Snapshot
from scenarios.wording import describe

CUT_SHORT = (StopReason.BUDGET, StopReason.FAILURES)  # after any other stop, more runs are of no use


class Figure(TypedDict):
    estimate: float
    interval: list[float]


class RunsForecast(TypedDict):
    """None stands for out of reach."""

    estimate: int | None
    interval: list[int | None]


class SimErrorStatus(TypedDict):
    where: str
    share: float
    scenarios: int
    gaps: dict[str, float]  # for each scheme that is off: its real score less its simulated one, as a logarithm


class PopulationStatus(TypedDict):
    table: str
    sessions: int
    unanswered_share: float
    has_generated_links: bool
    changed: str | None  # a note, if the file is no longer the one that was read


class Status(TypedDict):
    stop_reason: str | None
    message: str | None
    best_means: str
    population: PopulationStatus | None  # if there is one, every figure is about its sessions
    nothing_found: str | None
    balanced_accuracy: float | None
    interval: list[float] | None
    regret: Figure | None
    best_scheme_accuracy: Figure | None
    throughput_share: float | None
    noise_ceiling: float | None
    noise_ceiling_interval: list[float] | None
    failing: dict[str, Part]
    uncovered: Part | None
    sim_errors: list[SimErrorStatus]  # where real runs have shown sim to be wrong
    target: float | None
    target_regret: float | None
    more_runs: RunsForecast | None  # that the target is expected to need, while it is in doubt
    rounds: int
    training_scenarios: int
    training_runs: int
    simulated_scenarios: int  # that the model of a real emulator has also learned from
    validation_scenarios: int
    validation_runs: int
    repeat_runs: int  # of those
    skipped_runs: int
    failed_runs: int
    outdated_runs: int
    seconds: float
    emulator: str
    strategy: str
    candidate: str


def status(folder: str | Path) -> Status:
    return status_of(Snapshot.of(folder))


def status_of(study: Snapshot) -> Status:
    ledger, last = study.ledger, study.last_round
    accuracy, ceiling = _figure(last, "accuracy"), _figure(last, "ceiling")
    is_labelled = ledger.labels() != UNKNOWN
    return Status(
        stop_reason=study.stopped.reason.value if study.stopped else None,
        message=study.stopped.message if study.stopped else None,
        best_means=meaning_of_best(ledger.rule),
        population=_population(study.settings),
        nothing_found=why_nothing_was_found(study),
        balanced_accuracy=accuracy["estimate"] if accuracy else None,
        interval=accuracy["interval"] if accuracy else None,
        regret=_figure(last, "regret"),
        best_scheme_accuracy=_figure(last, "best_scheme_accuracy"),
        throughput_share=last.throughput_share if last else None,
        noise_ceiling=ceiling["estimate"] if ceiling else None,
        noise_ceiling_interval=ceiling["interval"] if ceiling else None,
        failing=failing_parts(ledger),
        uncovered=uncovered_part(ledger),
        sim_errors=[_sim_error(study.settings, error) for error in last.sim_errors] if last else [],
        target=study.settings.stop.target,
        target_regret=study.settings.stop.target_regret,
        more_runs=_more_runs(study),
        rounds=len(study.rounds),
        training_scenarios=int((is_labelled & ledger.in_role(Role.TRAINING)).sum()),
        training_runs=ledger.runs_spent(Role.TRAINING, Role.PROBE),
        simulated_scenarios=last.simulated_scenarios if last else 0,
        validation_scenarios=int((is_labelled & ledger.in_role(Role.VALIDATION)).sum()),
        validation_runs=ledger.runs_spent(Role.VALIDATION, Role.REPEAT),
        repeat_runs=ledger.runs_spent(Role.REPEAT),
        skipped_runs=sum(run.state == RunState.SKIPPED for run in ledger.runs.values()),
        failed_runs=len(ledger.failures()),
        outdated_runs=len(ledger.outdated),
        seconds=round(study.spent_s, 1),
        emulator=study.settings.emulator,
        strategy=study.settings.strategy,
        candidate=study.settings.label.candidate,
    )


def _population(settings: Settings) -> PopulationStatus | None:
    if settings.population is None:
        return None
    return PopulationStatus(
        table=settings.population.table,
        sessions=settings.population.kept.count,
        unanswered_share=settings.sessions.unanswered_share,
        has_generated_links=settings.has_generated_links,
        changed=settings.population.change_note(),
    )


def _sim_error(settings: Settings, error: SimError) -> SimErrorStatus:
    where = f"with {describe(settings.space, error.box, joint=' and ')}" if error.box else "everywhere"
    return SimErrorStatus(where=where, share=error.share, scenarios=error.scenarios, gaps=error.gaps)


def _more_runs(study: Snapshot) -> RunsForecast | None:
    """The last round's forecast, less the runs that were made since."""
    last = study.last_round
    more = sound_forecast(last) if last else None
    if last is None or more is None or (study.stopped and study.stopped.reason not in CUT_SHORT):
        return None
    made = int(study.ledger.run_counts.sum()) - last.training_runs - last.validation_runs
    estimate, low, high = (runs and max(runs - made, 0) for runs in (more.estimate, more.low, more.high))
    return RunsForecast(estimate=estimate, interval=[low, high])


def _figure(last: Round | None, name: str) -> Figure | None:
    estimate: Estimate | None = getattr(last, name, None)
    return None if estimate is None else Figure(estimate=estimate.estimate, interval=[estimate.low, estimate.high])
