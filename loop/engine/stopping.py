"""When the loop should stop, and why."""

from collections.abc import Sequence

import numpy as np

from loop.core.accuracy import balanced_accuracy
from loop.core.examples import Examples
from loop.core.rounds import Round, Stopped, StopReason
from loop.core.score import Labels
from loop.core.states import Role
from loop.engine.one_class import largest_unseen_share, one_class_advice
from loop.engine.schedule import Batch, Schedule
from loop.engine.wanted import open_scenarios
from loop.learning.surrogates.label_model import LabelModel
from loop.learning.surrogates.model import Model
from loop.storage.ledger import Ledger

NEGLIGIBLE_SHARE = 0.01  # of the space; a region that may be larger is worth looking for
CEILING_ROUNDS = 3
PLATEAU_DATA_FACTOR = 3
PLATEAU_GAIN = 0.01
PLATEAU_Z = 1.28  # 90% confidence

EXHAUSTED = Stopped(reason=StopReason.EXHAUSTED, message="Every scenario of the space has been emulated.")


def budget_stop(schedule: Schedule, ledger: Ledger, next_batch: Batch, is_time_up: bool) -> Stopped | None:
    max_scenarios = schedule.sizes.max_scenarios
    if is_time_up:
        spent = f"{schedule.settings.stop.max_time:g} s"
    elif not next_batch.training and ledger.in_role(Role.TRAINING).sum() >= max_scenarios:
        spent = f"{max_scenarios:,} training scenarios"
    elif not next_batch.training or open_scenarios(ledger):
        spent = f"{schedule.max_runs:,.0f} runs"
    else:
        return None
    advice = f" {one_class_advice(ledger)}" if ledger.examples().has_one_class else ""
    return Stopped(reason=StopReason.BUDGET, message=f"The budget of {spent} is spent.{advice}")


def early_stop(ledger: Ledger, now: Round, model: Model | None) -> Stopped | None:
    stop = ledger.settings.stop
    if stop.target is None:
        return None
    # A budget of scenarios that the user has set is spent on the search, however little is left to find.
    if ledger.examples().has_one_class and not stop.max_scenarios and largest_unseen_share(ledger) <= NEGLIGIBLE_SHARE:
        return Stopped(reason=StopReason.ONE_CLASS, message=one_class_advice(ledger))
    accuracy, ceiling = now.accuracy, now.ceiling
    if accuracy is None or model is None:
        return None
    if accuracy.low >= stop.target:
        message = f"The accuracy is at least {accuracy.low:.3f}, which meets the target of {stop.target:g}."
        return Stopped(reason=StopReason.TARGET, message=message)

    earlier = [past for past in ledger.store.rounds() if past.number < now.number]
    if ceiling and ceiling.high < stop.target and accuracy.high >= ceiling.estimate and now.number >= CEILING_ROUNDS:
        message = (
            f"The target of {stop.target:g} is out of reach: repeated runs of one scenario differ so often that no "
            f"model can pass about {ceiling.estimate:.3f}. More data will not help; longer runs or a tie margin may."
        )
        return Stopped(reason=StopReason.CEILING, message=message)
    if stop.plateau and accuracy.estimate < stop.target and _has_plateaued(ledger, earlier, now, model.label):
        message = (
            f"{PLATEAU_DATA_FACTOR} times the data has added less than {PLATEAU_GAIN:g} to the accuracy, "
            f"which stays below the target of {stop.target:g}."
        )
        return Stopped(reason=StopReason.PLATEAU, message=message)
    return None


def _has_plateaued(ledger: Ledger, earlier: Sequence[Round], now: Round, model: LabelModel) -> bool:
    """Compares with the last round that had a fraction of today's data, and today's rule and schemes."""
    most_scenarios = now.training_scenarios / PLATEAU_DATA_FACTOR
    alike = [past for past in earlier if past.accuracy and (past.rule, past.revision) == (now.rule, now.revision)]
    smaller = [past for past in alike if past.training_scenarios <= most_scenarios]
    stored = ledger.store.models(smaller[-1].number)[0] if smaller else None
    if stored is None:
        return False
    validation = ledger.examples(Role.VALIDATION)
    before = LabelModel.load(ledger.space, stored)
    return _gain_is_small(validation, before.labels(validation.codes), model.labels(validation.codes))


def _gain_is_small(validation: Examples, before: Labels, after: Labels) -> bool:
    """Both models are scored on the same scenarios, so only those on which they differ add noise."""
    labels, weights = validation.labels, validation.weights
    gain = balanced_accuracy(labels, after, weights) - balanced_accuracy(labels, before, weights)
    shares = weights / np.bincount(labels, weights)[labels] / 2
    unseen = shares.max() ** 2  # where one class is rare, a single further scenario could change much
    standard_error = np.sqrt(np.sum(shares[before != after] ** 2) + unseen)
    return bool(gain + PLATEAU_Z * standard_error < PLATEAU_GAIN)
