"""A round's look at its model: what it spends, what the figures are, and whether lagging runs are worth waiting for."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loop.core.rounds import Round
from loop.core.states import Role
from loop.engine import stopping
from loop.engine.assessment import assess, assess_advice
from loop.engine.learning_curve import LearningCurve, more_runs
from loop.engine.looks import look_share, replaced_share
from loop.engine.method import Fitted
from loop.engine.schedule import Batch, Schedule
from loop.learning.strategies.base import Situation
from loop.learning.strategies.sharpening import Bands
from loop.learning.surrogates.model import Model
from loop.storage.ledger import Ledger
from scenarios.features import Floats
from scenarios.sampling import sample_independently

logger = logging.getLogger(__name__)

POPULATION_SAMPLE = 8000
CURVE_SAMPLE = 2000
CURVE_DATA_FACTOR = 1.3  # models that are closer than this differ mostly by chance
WORTHWHILE_DATA_FACTOR = 1.2
HOPE = 2.0  # in standard errors, how much the lagging scenarios may still improve a figure


@dataclass(frozen=True)
class Look:
    """All that it needs of the store is read beforehand, so that runs may go on while it scores."""

    schedule: Schedule
    past: list[Round]
    earlier: stopping.EarlierModel | None
    drawn: Batch
    rounds_left: int

    @staticmethod
    def before(summary: Round, known: Ledger, schedule: Schedule, is_last: bool) -> "Look":
        past, drawn = known.store.rounds(), Batch.drawn_in(known)
        earlier = stopping.earlier_model(known, past, summary, CURVE_DATA_FACTOR)
        counts = known.run_counts
        runs = round(len(known) * counts[counts > 0].mean()) if counts.any() else 0  # the lagging ones' too
        return Look(schedule, past, earlier, drawn, 1 if is_last else schedule.rounds_left(drawn.training, runs))

    def scored(self, fitted: Fitted, known: Ledger) -> Fitted:
        """With the model calibrated, and the figures that these runs give."""
        summary, model, stop = with_counts(fitted.summary, known), fitted.model, known.settings.stop
        if model is None:
            return fitted._replace(summary=summary)
        votes = model.label.rough_vote(self._population)
        curve = self._curve(summary, votes)
        share = look_share(stop, self.past, summary, curve, self.drawn.validation, self.rounds_left)
        summary = summary.model_copy(update={"look_share": share, "replaced_share": replaced_share(self.past, summary)})
        model = Model.calibrated(known.rule, model.label, model.schemes, known.held_out())
        logger.debug("round %d: %s", summary.number, model.calibration)
        summary = summary.model_copy(update=assess(model, known, summary.confidence, votes))
        if stop.band:
            summary = summary.model_copy(update={"band": Bands(model, known.settings.domain).widest})
        growth = 1 + self.schedule.growth(self.drawn.training) / self.drawn.training
        ahead = curve.typical() if known.settings.traits.is_simulated else curve
        forecast = None if stopping.meets_targets(stop, summary) else more_runs(stop, summary, ahead, growth)
        return Fitted(summary.model_copy(update={"more_runs": forecast}), fitted.committee, model, curve)

    def may_succeed(self, partly: Fitted) -> bool:
        """Whether the targets may be met once the lagging validation scenarios are in too.

        To give up on a look is always sound: it can only make a false proof less likely.
        """
        stop, summary = self.schedule.settings.stop, partly.summary
        seen = min(summary.validation_scenarios / max(self.drawn.validation, 1), 1)
        # What is left of an interval's present reach, after the narrowing and the luck that may come.
        reach_left = math.sqrt(seen) - HOPE / summary.confidence.z_worse * math.sqrt(1 - seen)
        is_hopeful = stop.has_target and partly.model is not None
        if stop.target and (accuracy := summary.accuracy):
            is_hopeful &= accuracy.estimate - reach_left * (accuracy.estimate - accuracy.low) >= stop.target
        if stop.target_regret and (regret := summary.regret):
            is_hopeful &= regret.estimate + reach_left * (regret.high - regret.estimate) <= stop.target_regret
        return is_hopeful

    def _curve(self, now: Round, votes: Floats) -> LearningCurve:
        curve = LearningCurve.at(votes)
        if self.earlier is None:
            return curve
        earlier_votes = self.earlier.label.rough_vote(self._population[:CURVE_SAMPLE])
        growth = now.training_scenarios / self.earlier.training_scenarios
        return curve.after(earlier_votes, votes[:CURVE_SAMPLE], growth)

    @cached_property
    def _population(self) -> Floats:
        """A fair sample that is never emulated. It shows how much of the space gets each of a model's votes."""
        settings = self.schedule.settings
        return sample_independently(settings.domain, POPULATION_SAMPLE, np.random.default_rng([settings.seed, 0, 2]))


def with_counts(summary: Round, known: Ledger) -> Round:
    counts = {
        "training_runs": known.runs_spent(Role.TRAINING, Role.PROBE),
        "validation_scenarios": len(known.examples(Role.VALIDATION)),
        "validation_runs": known.runs_spent(Role.VALIDATION, Role.REPEAT),
    }
    return summary.model_copy(update=counts)


def with_final_advice(fitted: Fitted, situation: Situation, ledger: Ledger) -> Fitted:
    """Once the label is final, the networks may also learn from the scenarios that can only score the label.

    A target for the regret, or for the bands, is about the networks as they are.
    """
    measured, model = ledger.for_scheme_model(), fitted.model
    has_more = len(measured) >= WORTHWHILE_DATA_FACTOR * len(situation.training)
    if not (model and model.schemes and has_more) or ledger.settings.stop.target_regret or fitted.summary.band:
        return fitted
    schemes = situation.final_scheme_model(measured)
    model = Model.calibrated(ledger.rule, model.label, schemes, ledger.held_out())
    summary = fitted.summary.model_copy(update=assess_advice(model, ledger, fitted.summary.confidence))
    return fitted._replace(summary=summary, model=model)
