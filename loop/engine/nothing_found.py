"""Whether a study has found anything. One that has not says so, and explains nothing."""

from loop.core.meaning import accuracy_words
from loop.core.rounds import StopReason
from loop.engine.one_class import one_class_advice
from loop.storage.snapshot import Snapshot
from scenarios.wording import scheme_name

GUESSING = 0.5  # the balanced accuracy of any model that knows nothing
MIN_UNCHECKED_SCENARIOS = 30  # that a study needs if it has no accuracy, as one of imported results may not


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
        return (
            f"No difference was found between {scheme_name(rule.candidate)} and {rivals} that depends on the "
            f"conditions: the accuracy, {accuracy_words(last.accuracy)}, may be no better than guessing."
        )
    return None
