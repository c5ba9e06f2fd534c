"""When the loop should stop, and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loop.core.accuracy import balanced_accuracy
from loop.core.examples import Examples
from loop.core.meaning import shortfall
from loop.core.rounds import Round, Stopped, StopReason
from loop.core.score import NEAR_TIE, Labels
from loop.core.settings import Stop
from loop.core.states import Role
from loop.engine.method import Fitted
from loop.engine.one_class import largest_unseen_share, one_class_advice
from loop.engine.schedule import Batch, Schedule
from loop.learning.surrogates.label_model import LabelModel
from loop.storage.ledger import Ledger
from scenarios.wording import number

NEGLIGIBLE_SHARE = 0.01  # of the space; a region that may be larger is worth looking for
CEILING_ROUNDS = 3
PLATEAU_DATA_FACTOR = 3
PLATEAU_GAIN = 0.01
PLATEAU_Z = 1.28  # 90% confidence
TOLERABLE_REGRET = NEAR_TIE
# The regret is mending if so many times the data has left no more than this share of it.
MENDING_DATA_FACTOR = 2
MENDING_SHARE = 0.85

EXHAUSTED = Stopped(reason=StopReason.EXHAUSTED, message="Every scenario of the space has been emulated.")


class EarlierModel(NamedTuple):
    label: LabelModel
    training_scenarios: int


def budget_stop(
    schedule: Schedule, ledger: Ledger, next_batch: Batch, is_time_up: bool, is_cut_short: bool
) -> Stopped | None:
    """`is_cut_short` says that the budget could not pay for all the scenarios that were drawn."""
    max_scenarios = schedule.sizes.max_scenarios
    if is_time_up:
        spent = f"{schedule.settings.stop.max_time:g} s"
    elif not next_batch.training and ledger.in_role(Role.TRAINING).sum() >= max_scenarios:
        spent = f"{max_scenarios:,} training scenarios"
    elif not next_batch.training or is_cut_short:
        spent = f"{schedule.max_runs:,.0f} runs"
    else:
        return None
    advice = f" {one_class_advice(ledger)}" if ledger.examples().has_one_class else ""
    return Stopped(reason=StopReason.BUDGET, message=f"The budget of {spent} is spent.{advice}")


def meets_targets(stop: Stop, now: Round) -> bool:
    is_accurate = stop.target is None or (now.accuracy and now.accuracy.low >= stop.target)
    advises_well = stop.target_regret is None or (now.regret and now.regret.high <= stop.target_regret)
    return bool(stop.has_target and is_accurate and advises_well)


def early_stop(ledger: Ledger, fitted: Fitted, may_go_on: bool) -> Stopped | None:
    """`may_go_on` says whether the budget allows another round."""
    stop, now = ledger.settings.stop, fitted.summary
    earlier = [past for past in ledger.store.rounds() if past.number < now.number]
    if meets_targets(stop, now):
        is_too_soon = may_go_on and stop.target_regret is None and _advice_is_unripe(earlier, now)
        return None if is_too_soon else Stopped(reason=StopReason.TARGET, message=_targets_met(stop, now))
    if stop.target is None:
        return None
    # A budget of scenarios that the user has set is spent on the search, however little is left to find.
    if ledger.examples().has_one_class and not stop.max_scenarios and largest_unseen_share(ledger) <= NEGLIGIBLE_SHARE:
        return Stopped(reason=StopReason.ONE_CLASS, message=one_class_advice(ledger))
    accuracy, ceiling, model = now.accuracy, now.ceiling, fitted.model
    if accuracy is None or model is None:
        return None
    if ceiling and ceiling.high < stop.target and accuracy.high >= ceiling.estimate and now.number >= CEILING_ROUNDS:
        message = (
            f"The target of {stop.target:g} is out of reach: repeated runs of one scenario differ so often that no "
            f"model can pass about {ceiling.estimate:.3f}. More data will not help; longer runs or a tie margin may."
        )
        return Stopped(reason=StopReason.CEILING, message=message)
    # While the interval reaches the target, more validation may prove it, even of a model that learns no more.
    if stop.plateau and accuracy.high < stop.target and _has_plateaued(ledger, earlier, now, model.label):
        message = (
            f"{PLATEAU_DATA_FACTOR} times the data has added less than {PLATEAU_GAIN:g} to the accuracy, "
            f"which stays below the target of {stop.target:g}."
        )
        return Stopped(reason=StopReason.PLATEAU, message=message)
    return None


def earlier_model(ledger: Ledger, past: Sequence[Round], now: Round, data_factor: float) -> EarlierModel | None:
    """That of the last round which had today's rule and schemes, and at most today's data over `data_factor`."""
    alike = [one for one in past if one.number < now.number and (one.rule, one.revision) == (now.rule, now.revision)]
    smaller = [one for one in alike if one.members and one.training_scenarios <= now.training_scenarios / data_factor]
    stored = ledger.store.models(smaller[-1].number)[0] if smaller else None
    return EarlierModel(LabelModel.load(ledger.space, stored), smaller[-1].training_scenarios) if stored else None


def _targets_met(stop: Stop, now: Round) -> str:
    sentences = []
    if stop.target and now.accuracy:
        sentences.append(f"The accuracy is at least {now.accuracy.low:.3f}, which meets the target of {stop.target:g}.")
    if stop.target_regret and now.regret:
        sentences.append(
            f"The regret is at most {shortfall(now.regret.high):.1%}, "
            f"which meets the target of {number(100 * stop.target_regret)}%."
        )
    return " ".join(sentences)


def _advice_is_unripe(earlier: Sequence[Round], now: Round) -> bool:
    """A label can be right while the choice among the rivals is still poor. While that mends, it goes on."""
    if now.regret is None or now.regret.estimate <= TOLERABLE_REGRET:
        return False
    most_scenarios = now.training_scenarios / MENDING_DATA_FACTOR
    before = [past.regret for past in earlier if past.regret and past.training_scenarios <= most_scenarios]
    return not before or now.regret.estimate < MENDING_SHARE * before[-1].estimate


def _has_plateaued(ledger: Ledger, earlier: Sequence[Round], now: Round, model: LabelModel) -> bool:
    before = earlier_model(ledger, earlier, now, PLATEAU_DATA_FACTOR)
    if before is None:
        return False
    validation = ledger.examples(Role.VALIDATION)
    return _gain_is_small(validation, before.label.labels(validation.codes), model.labels(validation.codes))


def _gain_is_small(validation: Examples, before: Labels, after: Labels) -> bool:
    """Both models are scored on the same scenarios, so only those on which they differ add noise."""
    labels, weights = validation.labels, validation.weights
    gain = balanced_accuracy(labels, after, weights) - balanced_accuracy(labels, before, weights)
    shares = weights / np.bincount(labels, weights)[labels] / 2
    unseen = shares.max() ** 2  # where one class is rare, a single further scenario could change much
    standard_error = np.sqrt(np.sum(shares[before != after] ** 2) + unseen)
    return bool(gain + PLATEAU_Z * standard_error < PLATEAU_GAIN)
