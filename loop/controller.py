"""The closed loop: fit the committee → score it → stop? → regions → scenarios → emulate → store."""

import math
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from emulators.launch import Launcher
from loop import stopping
from loop.automl.committee import AutoML, Committee
from loop.evaluation.accuracy import noise_ceiling, score
from loop.evaluation.validation import draw_validation
from loop.guide import simulated_guide
from loop.labelling import FailuresError, label_pending
from loop.labels import UNKNOWN
from loop.ledger import REPEAT, TRAINING, VALIDATION, Ledger
from loop.models.answer import Answer
from loop.models.distil import distil
from loop.models.margins import MIN_ROWS, Margins
from loop.narration import round_line
from loop.progress import Progress
from loop.rounds import Round, Score, stored_rounds
from loop.schedule import Batch, Schedule
from loop.settings import Settings
from loop.stopping import Stopped
from loop.store import Store
from loop.strategies.base import Proposal, Situation
from loop.strategies.catalog import STRATEGIES
from loop.strategies.focused import run_orders
from loop.strategies.opening import opening
from loop.strategies.review import Reviewer, reviewed

MIN_REPEATS = 12  # fewer say nothing about the noise
FIRST_RESERVE_S = 3.0
REPORT_RESERVE_S = 6.0


class Assessment(NamedTuple):
    situation: Situation
    summary: Round
    committee: Committee | None
    answer: Answer | None


class Controller:
    def __init__(self, store: Store, settings: Settings, automl: AutoML, progress: Progress, started: float) -> None:
        self.store, self.settings, self.automl, self.progress = store, settings, automl, progress
        self.ledger, self.schedule = Ledger(store, settings), Schedule(settings)
        self.strategy = STRATEGIES[settings.strategy]
        self.reviewer: Reviewer | None = None
        self.on_round: Callable[[], None] = lambda: None
        self._clock_zero: float = started - store.fact("spent_s", 0.0)
        self._reserve_s = FIRST_RESERVE_S  # kept back from a time budget, to learn from the last runs

    def run(self, launcher: Launcher) -> Stopped:
        self.store.set_facts(stopped=None)
        self.open()
        while True:
            try:
                self._emulate(launcher)
            except FailuresError as error:
                return self._stop(Stopped("failures", str(error)))
            if stopped := self.step():
                return stopped

    def open(self) -> None:
        """Draw the first batch, unless the study has one: its own, or enough that was told to it."""
        has_drawn = any(row.region is not None for row in self.ledger.rows)
        if has_drawn or self._drawn.training >= self.schedule.sizes.first or self.store.rounds():
            return
        situation, batch = self._situation(0), self._next_batch(None)
        with self.store.transaction():
            self._add(situation, opening(situation, batch.training), batch, None)

    def step(self) -> Stopped | None:
        """One round: learn from what has been measured, and then stop or draw the next batch."""
        began = time.monotonic()
        self.progress.begin("training the models")
        with threadpool_limits(1):  # results must not depend on the number of cores
            situation, summary, _, answer = assessment = self._assess()
            batch = self._next_batch(summary)
            self._reserve_s = 2 * (time.monotonic() - began) + 1
            stopped = self._early_stop(summary, answer) or self._budget_stop(batch)
            if not stopped:
                proposal = self._propose(assessment, batch.training)
                if len(proposal.codes) == 0:
                    stopped = Stopped("exhausted", "Every scenario of the space has been emulated.")
        if stopped:
            self._keep(summary, answer)
            self.progress.say(round_line(self.settings, summary))
            return self._stop(stopped)
        summary = self._with_regions(summary, situation, proposal)
        self.progress.say(round_line(self.settings, summary))
        if self.reviewer and proposal.regions:
            proposal = self._review(self.reviewer, summary, answer, situation, proposal)
            summary = self._with_regions(summary, situation, proposal)
        with self.store.transaction():
            self._keep(summary, answer)
            self._add(situation, proposal, batch, answer)
        self.on_round()
        return None

    def _emulate(self, launcher: Launcher) -> None:
        seed, limits = self.settings.seed, self.schedule.limits
        label_pending(self.ledger, launcher, seed, self.progress, limits, self._deadline, self._note_time)

    def _propose(self, assessment: Assessment, count: int) -> Proposal:
        situation, summary, committee, _ = assessment
        if committee is None:
            return opening(situation, count)
        return self.strategy.propose(situation, committee, summary.curves, count)

    def _assess(self) -> Assessment:
        ledger, settings = self.ledger, self.settings
        number = 1 + max((row.round for row in ledger.rows), default=0)
        situation = self._situation(number)
        training, validation = situation.training, ledger.examples(ledger.in_role(VALIDATION))
        committee = answer = accuracy = None
        complete_rows = np.count_nonzero(~np.isnan(training.throughput_mbps).any(axis=1))
        if training.has_two_classes or (situation.guide and complete_rows >= MIN_ROWS):
            committee = self.strategy.fit(situation)
            answer = distil(committee, training, ledger.examples(), settings.label, settings.domain, situation.rng)
            accuracy = score(
                validation.labels,
                answer.labels(validation.codes),
                validation.weights,
                self.schedule.looks(number),
            )
        summary = Round(
            number=number,
            rule=settings.label,
            training_scenarios=len(training),
            training_runs=ledger.run_counts[ledger.in_role(TRAINING)].sum(),
            validation_scenarios=len(validation),
            validation_runs=ledger.run_counts[ledger.in_role(VALIDATION, REPEAT)].sum(),
            score=accuracy,
            ceiling=self._ceiling(),
            curves=situation.curves(committee, self.schedule.growth(len(training))) if committee else [],
            members=dict(zip(committee.names, committee.weights.tolist(), strict=True)) if committee else {},
            trials=list(committee.trials) if committee else [],
        )
        return Assessment(situation, summary, committee, answer)

    def _situation(self, number: int) -> Situation:
        """It depends on the seed and the stored data alone, so a resumed study goes on as it would have."""
        ledger = self.ledger
        history = [trial for past in stored_rounds(self.store) if past.number < number for trial in past.trials]
        rng = np.random.default_rng([self.settings.seed, number])
        training = ledger.examples(ledger.in_role(TRAINING))
        return Situation(self.settings, self.automl, training, ledger.codes, rng, number, history, self._guide)

    @cached_property
    def _guide(self) -> Margins | None:
        settings = self.settings
        if settings.emulator == "sim" or not (self.strategy.is_thrifty and settings.focus.sim_first):
            return None
        with threadpool_limits(1):
            return simulated_guide(settings, self.progress)

    def _ceiling(self) -> Score | None:
        labels, rows = self.ledger.labels(), self.ledger.rows
        pairs = [(row.repeat_of, row.id) for row in rows if row.repeat_of is not None]
        pairs = [pair for pair in pairs if UNKNOWN not in labels[list(pair)]]
        if len(pairs) < MIN_REPEATS:
            return None
        first, second = np.transpose(pairs)
        return noise_ceiling(labels[first], labels[second], np.array([rows[index].weight for index in first]))

    def _early_stop(self, summary: Round, answer: Answer | None) -> Stopped | None:
        rounds = [*(past for past in stored_rounds(self.store) if past.number < summary.number), summary]

        def has_plateaued() -> bool:
            earlier = stopping.round_to_compare_with(rounds)
            if not (earlier and answer and (stored := self.store.answer(earlier.number))):
                return False
            validation = self.ledger.examples(self.ledger.in_role(VALIDATION))
            before = Answer.load(self.settings.space, stored).labels(validation.codes)
            return stopping.gain_is_small(validation, before, answer.labels(validation.codes))

        return stopping.early_stop(self.settings, rounds, self.ledger.examples(), has_plateaued)

    def _budget_stop(self, batch: Batch) -> Stopped | None:
        if self._drawn.training >= self.schedule.sizes.max_scenarios and not batch.training:
            spent = f"{self.schedule.sizes.max_scenarios:,} training scenarios"
        elif not batch.training:
            spent = f"{self.schedule.max_runs:,.0f} runs"
        elif time.monotonic() >= self._deadline or self.ledger.unfinished():
            spent = f"{self.settings.stop.max_time or 0:g} s" if self.settings.stop.max_time else "runs"
        else:
            return None
        everything = self.ledger.examples()
        advice = (
            ""
            if everything.has_two_classes or not len(everything)
            else stopping.one_class_advice(self.settings, everything)
        )
        return Stopped("budget", f"The budget of {spent} is spent. {advice}".strip())

    @property
    def _drawn(self) -> Batch:
        return Batch(*(int(self.ledger.in_role(role).sum()) for role in (TRAINING, VALIDATION, REPEAT)))

    def _next_batch(self, last: Round | None) -> Batch:
        counts = self.ledger.run_counts
        runs_per_label = counts[counts > 0].mean() if counts.any() else len(self.settings.label.schemes)
        return self.schedule.next_batch(self._drawn, int(counts.sum()), float(runs_per_label), last)

    def _add(self, situation: Situation, proposal: Proposal, batch: Batch, answer: Answer | None) -> None:
        ledger, space, number = self.ledger, self.settings.space, situation.round_number
        guided = answer if self.strategy.is_thrifty else None
        orders = partial(run_orders, guided if self.settings.focus.skip_runs else None)
        ledger.add(
            space.scenarios(proposal.codes),
            TRAINING,
            number,
            region=proposal.region_of,
            run_order=orders(proposal.codes),
        )
        is_fixed = self.settings.rounds.validation is not None
        chance = guided.chance if guided and not is_fixed else None
        codes, weights = draw_validation(self.settings.domain, batch.validation, situation.rng, ledger.codes, chance)
        ledger.add(space.scenarios(codes), VALIDATION, number, weight=weights.tolist(), run_order=orders(codes))
        repeated = {row.repeat_of for row in ledger.rows}
        again = [row.id for row in ledger.rows if row.role == VALIDATION and row.id not in repeated][: batch.repeats]
        ledger.add(
            [ledger.scenarios[i] for i in again],
            REPEAT,
            number,
            repeat_of=again,
            run_order=orders(ledger.codes[again]),
        )

    def _with_regions(self, summary: Round, situation: Situation, proposal: Proposal) -> Round:
        used = [region for region in proposal.regions if region.decision != "dropped"]
        main = [region for region in used if region.reason == "focus"] or used
        share = situation.union(main).share / self.settings.domain.share if main else None
        return summary.model_copy(update={"regions": proposal.regions, "region_share": share})

    def _review(
        self,
        reviewer: Reviewer,
        summary: Round,
        answer: Answer | None,
        situation: Situation,
        proposal: Proposal,
    ) -> Proposal:
        self._keep(summary, answer)
        self.on_round()
        asked = time.monotonic()
        decisions = reviewer(self.settings.space, proposal.regions)
        self._clock_zero += time.monotonic() - asked  # the operator's time is not the study's
        return reviewed(situation, proposal, decisions)

    def _keep(self, summary: Round, answer: Answer | None) -> None:
        self.store.put_round(summary.number, summary.model_dump_json(), answer.dump() if answer else None)
        self._note_time()

    def _stop(self, stopped: Stopped) -> Stopped:
        self.store.set_facts(stopped=stopped._asdict())
        return stopped

    def _note_time(self) -> None:
        self.store.set_facts(spent_s=time.monotonic() - self._clock_zero)

    @property
    def _deadline(self) -> float:
        max_time = self.settings.stop.max_time or math.inf
        return self._clock_zero + max_time - self._reserve_s - min(REPORT_RESERVE_S, max_time / 5)
