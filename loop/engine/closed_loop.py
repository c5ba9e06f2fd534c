"""The one loop. `ask` returns the runs that are wanted, and `tell` takes their outcomes.

Everything else is built on those two: `launching.drive` puts an emulator between them, `Study` puts tables there,
and `compare` a cache.
"""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from emulators.base import BAD_ANSWER, OK, Emulator, Outcome
from loop.core.progress import QUIET, Progress
from loop.core.rounds import Stopped, StopReason
from loop.core.states import Role, RunState
from loop.engine.clock import Clock
from loop.engine.emulation import NO_EMULATION, Emulation
from loop.engine.method import Method
from loop.engine.schedule import Schedule
from loop.engine.wanted import WantedRun, can_pay_for_all, follow_up_runs, next_runs
from loop.storage.ledger import Ledger, RunKey
from loop.storage.rows import ELSEWHERE, RunRow

if TYPE_CHECKING:
    from loop.engine.rounds import Rounds


class RunResult(NamedTuple):
    scenario_id: int
    scheme: str
    outcome: Outcome
    emulator: str
    version: str = ELSEWHERE
    seed: int | None = None

    @staticmethod
    def of(run: WantedRun, outcome: Outcome, emulator: Emulator) -> "RunResult":
        return RunResult(run.scenario_id, run.scheme, outcome, emulator.name, emulator.version, run.seed)

    @property
    def key(self) -> RunKey:
        return self.scenario_id, self.scheme


class Loop:
    def __init__(
        self, ledger: Ledger, method: Method | None = None, progress: Progress = QUIET, schedule: Schedule | None = None
    ) -> None:
        self.ledger, self.store, self.progress = ledger, ledger.store, progress
        self.schedule = schedule or Schedule(ledger.settings)
        self.clock = Clock(time.monotonic(), self.store.fact("spent_s", 0.0), ledger.settings.stop.max_time)
        self._method = method or Method()
        self._can_pay_for_all = True

    def ask(self, emulation: Emulation = NO_EMULATION) -> list[WantedRun]:
        """The runs that wait for outcomes. When none does, a round learns and chooses more. Empty once it stops.

        With an `emulation`, a round begins once no run is due, and those that lag are made while it learns.
        """
        if self._needs_first_batch:
            self._rounds.open()
        while not self.store.stopped():
            wanted = self._next_runs()
            if not self.clock.is_up and any(run.is_due or emulation is NO_EMULATION for run in wanted):
                return wanted
            emulation.start(wanted)
            self._rounds.advance(emulation, then_start=self._next_runs)
        return []

    def follow_ups(self, scenarios: Sequence[int]) -> list[WantedRun]:
        """What is wanted now that these scenarios have no run under way. It may hold runs that were asked before."""
        return follow_up_runs(self.ledger, scenarios) if self._can_pay_for_all else self._next_runs()

    def prepare(self) -> None:
        """Do the heavy work that no run may be under way for."""
        self._rounds.prepare()

    def tell(self, results: Sequence[RunResult] = (), labels: dict[int, int] | None = None) -> None:
        """Store outcomes, and labels that come without measurements. A stopped study has then more to learn from."""
        with self.store.transaction(may_wait=self.ledger.settings.traits.is_simulated):
            self.ledger.record([self._row_of(result) for result in results])
            self.ledger.record_labels(labels or {})
            self.store.set_facts(spent_s=self.clock.spent_s)
            if results or labels:
                self.store.set_stopped(None)

    def give_up(self, message: str) -> None:
        """Stop because runs keep failing."""
        self.store.set_stopped(Stopped(reason=StopReason.FAILURES, message=message))

    def _next_runs(self) -> list[WantedRun]:
        self._can_pay_for_all = can_pay_for_all(self.ledger, self.schedule.max_runs)
        return next_runs(self.ledger, self.schedule.max_runs, self.schedule.sizes.max_scenarios)

    @cached_property
    def _rounds(self) -> "Rounds":
        from loop.engine.rounds import Rounds  # scikit-learn is slow to load, and `tell` does without it

        return Rounds(self.ledger, self._method, self.schedule, self.clock, self.progress)

    @property
    def _needs_first_batch(self) -> bool:
        """Not if it has drawn one, or has been told as many scenarios."""
        has_drawn = any(row.region is not None for row in self.ledger.rows)
        has_enough = self.ledger.in_role(Role.TRAINING).sum() >= self.schedule.sizes.first
        return not (has_drawn or has_enough or self.store.rounds())

    def _row_of(self, result: RunResult) -> RunRow:
        outcome = result.outcome
        is_scored = outcome.status == OK and result.scheme in self.ledger.rule.schemes
        if is_scored and (why := self.ledger.rule.why_unscorable(outcome.metrics)):
            reported = ", ".join(outcome.metrics) or "nothing"
            outcome = Outcome(BAD_ANSWER, detail=f"{why}; the run reported {reported}")
        state = RunState.of(outcome.status)
        return RunRow(
            scenario=result.scenario_id,
            scheme=result.scheme,
            fingerprint=self.ledger.fingerprint(result.scheme, is_own_run=result.version != ELSEWHERE),
            emulator=result.emulator,
            version=result.version,
            seed=result.seed,
            state=state,
            cause=outcome.status if state.is_failure else "",
            metrics={name: float(value) for name, value in outcome.metrics.items()} if state == RunState.OK else {},
            detail=outcome.detail,
        )
