"""One round: fit the committee → distil and score it → stop? → regions → the next scenarios.

A round depends on the seed and the stored data alone, and is committed together with the scenarios that it chose.
That is all there is to resuming. The last scenarios of each batch lag: the next round does not see them, whether or not
they have been run, so they can run while it learns.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loop.core.progress import Progress
from loop.core.rounds import Round, Stopped, StopReason
from loop.core.states import Role
from loop.core.threads import single_threaded_algebra
from loop.engine import stopping
from loop.engine.bands import sharpening_count, stop_with_bands
from loop.engine.batches import add_batch, draw_batch
from loop.engine.clock import Clock
from loop.engine.emulation import Emulation
from loop.engine.launching import make_launcher
from loop.engine.learning_curve import LearningCurve
from loop.engine.method import Fitted, Method
from loop.engine.narration import probing_line, round_line
from loop.engine.schedule import Batch, Schedule
from loop.engine.scoring import Look, with_counts, with_final_advice
from loop.engine.sim_check import SimCheck, probes
from loop.engine.simulated_prior import on_simulator, simulated_prior
from loop.engine.wanted import WantedRun, note_skipped_runs, open_scenarios
from loop.engine.warm_start import warm_start
from loop.learning.automl.choice import make_automl
from loop.learning.automl.committee import AutoML
from loop.learning.strategies.base import Proposal, Situation, Strategy
from loop.learning.strategies.catalog import STRATEGIES
from loop.learning.strategies.fitting import fit_and_distil
from loop.learning.strategies.opening import opening
from loop.learning.strategies.review import Reviewer, reviewed
from loop.learning.strategies.sharpening import Bands
from loop.learning.surrogates.low_fidelity import LowFidelityPrior
from loop.learning.surrogates.margins import has_enough_runs
from loop.learning.surrogates.model import Model
from loop.storage.ledger import Ledger
from scenarios.region import BoxUnion
from scenarios.sampling import sample_fairly

logger = logging.getLogger(__name__)

SHARE_SAMPLE = 2000


@dataclass
class Rounds:
    ledger: Ledger
    method: Method
    schedule: Schedule
    clock: Clock
    progress: Progress

    def __post_init__(self) -> None:
        self.settings, self.store = self.ledger.settings, self.ledger.store
        self.strategy: Strategy = self.method.strategy or STRATEGIES[self.settings.strategy]
        choice = self.settings.automl if self.method.automl is None else self.method.automl
        self.automl: AutoML = make_automl(choice, self.settings.search, self.progress)

    def prepare(self) -> None:
        """Learn from the simulator, if the study does. That takes every core."""
        self._sim_check  # noqa: B018

    def open(self) -> None:
        """Draw the first batch."""
        situation, drawn = self._situation(self.ledger, 0), self._drawn
        batch = self._next_batch(self.ledger, None, LearningCurve())
        proposal = self._proposal(situation, None, batch.training)
        new = draw_batch(self.ledger, situation, self.strategy, None, proposal, batch)
        with self.store.transaction():
            add_batch(self.ledger, new, 0, self.schedule.lagging(drawn, batch))

    @single_threaded_algebra()
    def advance(self, emulation: Emulation, then_start: Callable[[], list[WantedRun]]) -> None:
        """Learn from what has been measured, and then stop or draw the next batch, whose runs `then_start` gives."""
        lagging = self.store.lagging()
        if self.clock.is_up or any(scenario not in lagging for scenario in open_scenarios(self.ledger)):
            lagging = range(0)  # the budget is spent, so this is the last round
        if self._adds_probes(emulation, lagging):
            return
        fitted = self._round(emulation, lagging) or self._round(emulation, range(0))
        assert fitted
        if not self.store.stopped():
            emulation.start(then_start())
        with emulation.meanwhile():
            self.method.on_round(fitted)

    def _adds_probes(self, emulation: Emulation, lagging: range) -> bool:
        """Whether the round waits for a few runs that check the simulator. Those take no model, so they come first."""
        if self._sim_check is None or self.clock.is_up:
            return False
        known, number = self._known(emulation, lagging), max(row.round for row in self.ledger.rows)
        with emulation.meanwhile():
            suspicion = self._sim_check.findings(known).open_question
            new = probes(known, suspicion, number)
        if not (new and suspicion):
            return False
        most_runs = known.run_counts.sum() + (len(lagging) + len(new.codes)) * len(known.rule.schemes)
        if most_runs > self.schedule.max_runs:
            return False
        self.ledger.add(known.space.scenarios(new.codes), new.role, number, **new.columns)
        self.progress.say(probing_line(self.settings, known.rule.schemes[suspicion.scheme], suspicion.box))
        return True

    def _round(self, emulation: Emulation, lagging: range) -> Fitted | None:
        """Fit, score and decide, without waiting for the `lagging` scenarios unless the study may stop.

        None if it would stop, short of its targets, with some of them unlearned. The caller then makes it again.
        """
        known = self._known(emulation, lagging)
        situation = self._situation(known, 1 + max((row.round for row in known.rows), default=0))
        summary = Round(
            number=situation.round_number,
            rule=known.rule,
            revision=self.store.fact("revision", 0),
            training_scenarios=len(situation.training),
            simulated_scenarios=len(situation.prior.examples) if situation.prior else 0,
        )
        look = Look.before(summary, known, self.schedule, is_last=self.clock.is_up)
        self.progress.begin("training the models")
        with emulation.meanwhile(), self.clock.learning():
            if self._sim_check and self._prior:
                errors = self._sim_check.findings(known).errors
                situation = replace(situation, prior=self._sim_check.corrected(self._prior, errors, known))
                summary = summary.model_copy(update={"sim_errors": errors})
            fitted = self._fit(situation, with_counts(summary, known))
            fitted = fitted if self.method.is_trial else look.scored(fitted, known)
        batch, stopped = self._verdict(known, fitted, lagging)

        trains_on_less = bool(known.in_role(Role.TRAINING)[lagging].any())
        if stopped and stopped.reason != StopReason.TARGET and trains_on_less:
            return None
        if lagging and (stopped or batch.is_cut or look.may_succeed(fitted)):
            known = self._known(emulation, range(0))
            fitted = look.scored(fitted, known)
            batch, stopped = self._verdict(known, fitted, range(0))
        if stopped:
            return self._stop(with_final_advice(fitted, situation, known), stopped)

        with emulation.meanwhile():
            proposal = self._proposal(situation, fitted, batch.training)
        if len(proposal.codes) == 0:
            return None if lagging else self._stop(fitted, stopping.EXHAUSTED)
        fitted = _with_regions(fitted, situation, proposal)
        if not self.method.is_trial:
            self.progress.say(round_line(self.settings, fitted.summary, proposal.codes))
        if self.method.reviewer and proposal.regions:
            emulation.finish()
            proposal = self._reviewed(self.method.reviewer, fitted, situation, proposal)
            fitted = _with_regions(fitted, situation, proposal)

        logger.debug("round %d adds %s", situation.round_number, batch)
        with emulation.meanwhile():
            new = draw_batch(known, situation, self.strategy, fitted.model, proposal, batch)
        with self.store.transaction():
            self._keep(fitted)
            add_batch(self.ledger, new, situation.round_number, self.schedule.lagging(self._drawn, batch))
        return fitted

    def _known(self, emulation: Emulation, lagging: range) -> Ledger:
        """What a round goes by. It is the same however far the lagging scenarios have come."""
        if not lagging:
            emulation.finish()
        note_skipped_runs(self.ledger)
        return self.ledger.copy_without_results(lagging)

    def _verdict(self, known: Ledger, fitted: Fitted, lagging: range) -> tuple[Batch, Stopped | None]:
        batch = self._next_batch(known, fitted.summary, fitted.curve, len(lagging))
        is_cut_short = not lagging and bool(open_scenarios(known))
        out_of_budget = stopping.budget_stop(self.schedule, known, batch, self.clock.is_up, is_cut_short)
        early = stopping.early_stop(known, fitted, may_go_on=not out_of_budget)
        return batch, stop_with_bands(self.settings.stop, self.store.rounds(), fitted.summary, early, out_of_budget)

    def _reviewed(self, reviewer: Reviewer, fitted: Fitted, situation: Situation, proposal: Proposal) -> Proposal:
        self._keep(fitted)  # so that the operator can see the round's plots
        self.method.on_round(fitted)
        with self.clock.paused():  # the operator's time is not the study's
            decisions = reviewer(self.settings.space, fitted.summary.regions)
        return reviewed(situation, proposal, decisions)

    def _proposal(self, situation: Situation, fitted: Fitted | None, count: int) -> Proposal:
        uniform_count = situation.uniform_count(count)
        if fitted and fitted.committee:
            band_count = sharpening_count(self.settings, fitted.summary, count - uniform_count)
            own_count = count - uniform_count - band_count
            proposal = self.strategy.propose(situation, fitted.committee, fitted.summary.curves, own_count)
            if band_count and fitted.model:
                proposal = Bands(fitted.model, self.settings.domain).with_sharpening(proposal, situation, band_count)
        else:
            proposal = opening(situation, count - uniform_count)
        return proposal.with_uniform(situation, uniform_count)

    def _fit(self, situation: Situation, summary: Round) -> Fitted:
        training, rule = situation.training, self.settings.label
        can_learn_margins = self.strategy.learns_margins and has_enough_runs(training, rule)
        if not (training.has_two_classes or can_learn_margins):
            return Fitted(summary)

        committee, label = fit_and_distil(self.strategy, situation)
        members = dict(zip(committee.names, committee.weights.tolist(), strict=True))
        logger.debug("round %d: votes %s", situation.round_number, members)
        figures = {"members": members, "trials": list(committee.trials), "kernels": list(committee.kernels)}
        is_for_user = not self.method.is_trial
        if is_for_user or self.strategy.reads_curves:
            figures["curves"] = situation.curves(committee, self.schedule.growth(len(training)))
        if label is None:
            return Fitted(summary.model_copy(update=figures), committee)

        schemes = situation.scheme_model if is_for_user or self.strategy.skips_runs else None
        model = Model.calibrated(rule, label, schemes, validation=training[:0])  # a look calibrates it
        return Fitted(summary.model_copy(update=figures), committee, model)

    def _situation(self, ledger: Ledger, number: int) -> Situation:
        method = self.method
        # Validation may draw any session of a population, so in a finite space it would leave none to train on.
        taken = ledger.codes[ledger.in_role(Role.TRAINING)] if self.settings.population else ledger.codes
        # The first batch goes by the simulator only in how far it trusts the operator's places.
        needs_prior = number > 0 or self.settings.knowledge.places(self.settings.space)
        return Situation(
            settings=self.settings,
            automl=self.automl,
            training=ledger.examples(Role.TRAINING),
            taken=taken if method.reserved is None else np.concatenate([taken, method.reserved]),
            rng=np.random.default_rng([self.settings.seed, number, *method.stream]),
            round_number=number,
            history=[trial for past in self.store.rounds() if past.number < number for trial in past.trials],
            warm_start=warm_start(ledger, number),
            prior=self._prior if needs_prior else None,
            measured=ledger.everything()[ledger.in_role(Role.TRAINING)],
            pool=method.pool,
            table=method.table,
        )

    @cached_property
    def _prior(self) -> LowFidelityPrior | None:
        is_wanted = self.strategy.starts_from_simulator and self.settings.focus.sim_first
        if self.settings.traits.is_simulated or not is_wanted:
            return None
        with single_threaded_algebra():
            return simulated_prior(self.settings, self.progress)

    @cached_property
    def _sim_check(self) -> SimCheck | None:
        if self._prior is None or self.method.is_trial:
            return None
        launcher = make_launcher(on_simulator(self.settings))
        launcher.check()
        return SimCheck(launcher.emulator)

    @property
    def _drawn(self) -> Batch:
        return Batch.drawn_in(self.ledger)

    def _next_batch(self, known: Ledger, last: Round | None, curve: LearningCurve, lagging: int = 0) -> Batch:
        """Each of the `lagging` scenarios may take a run of every scheme."""
        counts, schemes = known.run_counts, len(self.settings.label.schemes)
        runs_per_label = float(counts[counts > 0].mean()) if counts.any() else schemes
        return self.schedule.next_batch(self._drawn, int(counts.sum()) + lagging * schemes, runs_per_label, last, curve)

    def _stop(self, fitted: Fitted, stopped: Stopped) -> Fitted:
        with self.store.transaction():
            self._keep(fitted)
            self.store.set_stopped(stopped)
            self.store.set_lagging(range(0))
        self.progress.say(round_line(self.settings, fitted.summary))
        return fitted

    def _keep(self, fitted: Fitted) -> None:
        if fitted.model:
            self.store.put_round(fitted.summary, fitted.model.label.dump(), fitted.model.dump_schemes())
        else:
            self.store.put_round(fitted.summary, None, None)
        self.store.set_facts(spent_s=self.clock.spent_s)


def _share_of(union: BoxUnion, domain: BoxUnion) -> float:
    if domain.population is None:
        return union.share / domain.share
    return float(union.may_hold(sample_fairly(domain, SHARE_SAMPLE, np.random.default_rng(0))).mean())


def _with_regions(fitted: Fitted, situation: Situation, proposal: Proposal) -> Fitted:
    used = [region for region in proposal.regions if region.decision != "dropped"]
    main = [region for region in used if region.reason in ("focus", "band")] or used
    share = _share_of(situation.union(main), situation.settings.domain) if main else None
    summary = fitted.summary.model_copy(update={"regions": proposal.regions, "region_share": share})
    return fitted._replace(summary=summary)
