"""Whether a study has found anything. One that has not says so, and explains nothing."""

from loop.core.meaning import accuracy_words
from loop.core.rounds import MoreRuns, Round, StopReason
from loop.engine.one_class import one_class_advice
from loop.storage.snapshot import Snapshot
from scenarios.wording import scheme_name

GUESSING = 0.5  # the balanced accuracy of any model that knows nothing
MIN_UNCHECKED_SCENARIOS = 30  # that a study needs if it has no accuracy, as one of imported results may not
USEFUL_ACCURACY = 0.6  # while the interval reaches above it, a dependence on the conditions is not ruled out
NO_USE_IN_MORE = (StopReason.PLATEAU, StopReason.CEILING)
TOO_FEW_RUNS = "Too few runs to tell"


def why_nothing_was_found(study: Snapshot) -> str | None:
    """None if there is a boundary to explain, or no round so far."""
    last, rule = study.last_round, study.settings.label
    if last is None:
        return None
    if study.ledger.examples().has_one_class:
        return f"No boundary was found. {one_class_advice(study.ledger)}"
    if study.stopped and study.stopped.reason == StopReason.EXHAUSTED:
        return None  # every scenario has been measured, so the answer rests on no estimate
    if last.accuracy is None and last.training_scenarios < MIN_UNCHECKED_SCENARIOS:
        return f"No boundary was found: {last.training_scenarios} scenarios are too few, and no accuracy is measured."
    if last.accuracy and last.accuracy.low <= GUESSING:
        rivals = scheme_name(rule.rivals[0]) if len(rule.rivals) == 1 else "its rivals"
        schemes = f"between {scheme_name(rule.candidate)} and {rivals}"
        evidence = f"the accuracy, {accuracy_words(last.accuracy)}, may be no better than guessing"
        reason = study.stopped and study.stopped.reason
        if _is_undecided(last) and reason not in NO_USE_IN_MORE:
            advice = " Raise the budget." if reason == StopReason.BUDGET else ""
            return f"{TOO_FEW_RUNS} whether the choice {schemes} depends on the conditions: {evidence}.{advice}"
        return f"No difference was found {schemes} that depends on the conditions: {evidence}."
    return None


def sound_forecast(summary: Round) -> MoreRuns | None:
    """A round that cannot tell a useful model from a useless one cannot call the target out of reach either."""
    more = summary.more_runs
    return None if more and more.estimate is None and _is_undecided(summary) else more


def _is_undecided(summary: Round) -> bool:
    accuracy = summary.accuracy
    return accuracy is not None and accuracy.low <= GUESSING and accuracy.high > USEFUL_ACCURACY
