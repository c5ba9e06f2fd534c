"""The closed loop: fit the committee → score it → stop? → regions → scenarios → emulate → store."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from emulators.launch import Launcher
from loop.core.progress import Progress
from loop.core.rounds import Round
from loop.core.settings import Settings
from loop.core.threads import single_threaded_algebra
from loop.engine import stopping
from loop.engine.assessment import Assessment, assess
from loop.engine.batches import add_batch
from loop.engine.clock import Clock
from loop.engine.launching import FailuresError, label_pending
from loop.engine.narration import round_line
from loop.engine.schedule import Batch, Schedule
from loop.engine.simulated_prior import simulated_guide
from loop.engine.stopping import Stopped
from loop.learning.automl.committee import AutoML
from loop.learning.strategies.base import Proposal, Situation
from loop.learning.strategies.catalog import STRATEGIES
from loop.learning.strategies.opening import opening
from loop.learning.strategies.review import Decisions, Reviewer, reviewed
from loop.learning.surrogates.margins import Margins
from loop.storage.ledger import REPEAT, TRAINING, VALIDATION, Ledger
from loop.storage.store import Store


class Controller:
    def __init__(self, store: Store, settings: Settings, automl: AutoML, progress: Progress, began: float) -> None:
        self.store, self.settings, self.automl, self.progress = store, settings, automl, progress
        self.ledger, self.schedule = Ledger(store, settings), Schedule(settings)
        self.clock = Clock(began, store.fact("spent_s", 0.0), settings.stop.max_time)
        self.strategy = STRATEGIES[settings.strategy]
        self.reviewer: Reviewer | None = None
        self.on_round: Callable[[], None] = lambda: None

    def run(self, launcher: Launcher) -> None:
        self.open()
        while not self.store.fact("stopped"):
            seed, limits, deadline = self.settings.seed, self.schedule.limits, self.clock.deadline
            try:
                label_pending(self.ledger, launcher, seed, self.progress, limits, deadline, self._note_time)
            except FailuresError as error:
                self.store.set_facts(stopped=Stopped("failures", str(error))._asdict())
            else:
                self.step()

    def open(self) -> None:
        """Draw the first batch, unless the study has one: its own, or enough that was told to it."""
        has_drawn = any(row.region is not None for row in self.ledger.rows)
        if has_drawn or self._drawn.training >= self.schedule.sizes.first or self.store.rounds():
            return
        situation, batch = self._situation(0), self._next_batch(None)
        with self.store.transaction():
            add_batch(self.ledger, situation, opening(situation, batch.training), batch, None)

    @single_threaded_algebra()
    def step(self) -> None:
        """One round: learn from what has been measured, and then stop or draw the next batch."""
        situation = self._situation(1 + max((row.round for row in self.ledger.rows), default=0))
        self.progress.begin("training the models")
        with self.clock.learning():
            summary, committee, answer = assessment = assess(situation, self.strategy, self.ledger)
        batch = self._next_batch(summary)
        if stopped := (
            stopping.early_stop(self.settings, self.ledger, summary, answer)
            or stopping.budget_stop(self.schedule, self.ledger, batch, self.clock.is_up)
        ):
            return self._stop(assessment, stopped)

        if committee:
            proposal = self.strategy.propose(situation, committee, summary.curves, batch.training)
        else:
            proposal = opening(situation, batch.training)
        if len(proposal.codes) == 0:
            return self._stop(assessment, stopping.EXHAUSTED)
        assessment = _with_regions(assessment, situation, proposal)
        self.progress.say(round_line(self.settings, assessment.summary))
        if self.reviewer and proposal.regions:
            proposal = reviewed(situation, proposal, self._decisions(self.reviewer, assessment))
            assessment = _with_regions(assessment, situation, proposal)
        with self.store.transaction():
            self._keep(assessment)
            add_batch(self.ledger, situation, proposal, batch, answer if self.strategy.is_thrifty else None)
        return self.on_round()

    def _decisions(self, reviewer: Reviewer, assessment: Assessment) -> Decisions:
        """The round is stored first, so that the operator can see its plots."""
        self._keep(assessment)
        self.on_round()
        with self.clock.paused():  # the operator's time is not the study's
            return reviewer(self.settings.space, assessment.summary.regions)

    def _situation(self, number: int) -> Situation:
        """It depends on the seed and the stored data alone, so a resumed study goes on as it would have."""
        ledger = self.ledger
        history = [trial for past in self.store.rounds() if past.number < number for trial in past.trials]
        rng = np.random.default_rng([self.settings.seed, number])
        training = ledger.examples(ledger.in_role(TRAINING))
        return Situation(self.settings, self.automl, training, ledger.codes, rng, number, history, self._guide)

    @cached_property
    def _guide(self) -> Margins | None:
        settings = self.settings
        if settings.emulator == "sim" or not (self.strategy.is_thrifty and settings.focus.sim_first):
            return None
        with single_threaded_algebra():
            return simulated_guide(settings, self.progress)

    @property
    def _drawn(self) -> Batch:
        return Batch(*(int(self.ledger.in_role(role).sum()) for role in (TRAINING, VALIDATION, REPEAT)))

    def _next_batch(self, last: Round | None) -> Batch:
        counts = self.ledger.run_counts
        runs_per_label = counts[counts > 0].mean() if counts.any() else len(self.settings.label.schemes)
        return self.schedule.next_batch(self._drawn, int(counts.sum()), float(runs_per_label), last)

    def _stop(self, assessment: Assessment, stopped: Stopped) -> None:
        with self.store.transaction():
            self._keep(assessment)
            self.store.set_facts(stopped=stopped._asdict())
        self.progress.say(round_line(self.settings, assessment.summary))

    def _keep(self, assessment: Assessment) -> None:
        self.store.put_round(assessment.summary, assessment.answer.dump() if assessment.answer else None)
        self._note_time()

    def _note_time(self) -> None:
        self.store.set_facts(spent_s=self.clock.spent_s)


def _with_regions(assessment: Assessment, situation: Situation, proposal: Proposal) -> Assessment:
    used = [region for region in proposal.regions if region.decision != "dropped"]
    main = [region for region in used if region.reason == "focus"] or used
    share = situation.union(main).share / situation.settings.domain.share if main else None
    regions = {"regions": proposal.regions, "region_share": share}
    return assessment._replace(summary=assessment.summary.model_copy(update=regions))
