"""When the loop should stop, and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loop.core.accuracy import balanced_accuracy
from loop.core.examples import Examples
from loop.core.rounds import Round
from loop.core.score import Labels
from loop.core.settings import Settings
from loop.engine.schedule import Batch, Schedule
from loop.learning.surrogates.model import Answer
from loop.storage.ledger import TRAINING, VALIDATION, Ledger
from scenarios.wording import percent, scheme_name

ONE_CLASS_ROUNDS = 4
CEILING_ROUNDS = 3
PLATEAU_DATA_FACTOR = 3
PLATEAU_GAIN = 0.01


class Stopped(NamedTuple):
    reason: str
    message: str


EXHAUSTED = Stopped("exhausted", "Every scenario of the space has been emulated.")


def budget_stop(schedule: Schedule, ledger: Ledger, next_batch: Batch, is_time_up: bool) -> Stopped | None:
    max_scenarios = schedule.sizes.max_scenarios
    if not next_batch.training and ledger.in_role(TRAINING).sum() >= max_scenarios:
        spent = f"{max_scenarios:,} training scenarios"
    elif next_batch.training and schedule.settings.stop.max_time and (is_time_up or ledger.unfinished()):
        spent = f"{schedule.settings.stop.max_time:g} s"
    elif not next_batch.training or ledger.unfinished():
        spent = f"{schedule.max_runs:,.0f} runs"
    else:
        return None
    everything = ledger.examples()
    advice = f" {_one_class_advice(schedule.settings, everything)}" if everything.has_one_class else ""
    return Stopped("budget", f"The budget of {spent} is spent.{advice}")


def early_stop(settings: Settings, ledger: Ledger, now: Round, answer: Answer | None) -> Stopped | None:
    if (target := settings.stop.target) is None:
        return None
    everything = ledger.examples()
    earlier = [past for past in ledger.store.rounds() if past.number < now.number]
    if everything.has_one_class and len(earlier) + 1 >= ONE_CLASS_ROUNDS:
        return Stopped("one_class", _one_class_advice(settings, everything))
    if now.score is None or answer is None:
        return None
    if now.score.low >= target:
        return Stopped("target", f"The accuracy is at least {now.score.low:.3f}, which meets the target of {target:g}.")
    ceiling = now.ceiling
    is_out_of_reach = ceiling and ceiling.high < target and len(earlier) + 1 >= CEILING_ROUNDS
    if ceiling and is_out_of_reach and now.score.high >= ceiling.accuracy:
        return Stopped(
            "ceiling",
            f"The target of {target:g} is out of reach: repeated runs of one scenario differ so often that no model "
            f"can pass about {ceiling.accuracy:.3f}. More data will not help; longer runs or a tie margin may.",
        )
    if settings.stop.plateau and now.score.accuracy < target and _has_plateaued(ledger, earlier, now, answer):
        return Stopped(
            "plateau",
            f"{PLATEAU_DATA_FACTOR} times the data has added less than {PLATEAU_GAIN:g} to the accuracy, "
            f"which stays below the target of {target:g}.",
        )
    return None


def _has_plateaued(ledger: Ledger, earlier: Sequence[Round], now: Round, answer: Answer) -> bool:
    """Compares with the last round that had a fraction of today's data, and today's label rule."""
    most_scenarios = now.training_scenarios / PLATEAU_DATA_FACTOR
    fit = [
        past for past in earlier if past.score and past.rule == now.rule and past.training_scenarios <= most_scenarios
    ]
    if not (fit and (stored := ledger.store.answer(fit[-1].number))):
        return False
    validation = ledger.examples(ledger.in_role(VALIDATION))
    before = Answer.load(ledger.space, stored)
    return _gain_is_small(validation, before.labels(validation.codes), answer.labels(validation.codes))


def _gain_is_small(validation: Examples, before: Labels, after: Labels) -> bool:
    """Both models are scored on the same scenarios, so only those on which they differ add noise."""
    labels, weights = validation.labels, validation.weights
    gain = balanced_accuracy(labels, after, weights) - balanced_accuracy(labels, before, weights)
    shares = weights / np.bincount(labels, weights)[labels] / 2
    standard_error = np.sqrt(np.sum(shares[before != after] ** 2) + np.mean(shares**2))
    return bool(gain + 1.28 * standard_error < PLATEAU_GAIN)


def _one_class_advice(settings: Settings, examples: Examples) -> str:
    rule = settings.label
    name, count = scheme_name(rule.candidate), len(examples)
    if examples.labels[0] == 1:
        mend = (
            "Set a throughput floor, so that sending little cannot win; add" if not rule.floor_mbps_per_flow else "Add"
        )
        opening = f"{name} is best in all {count} scenarios, so there is no boundary to learn"
        return f"{opening}. {mend} rivals, or widen the space."
    opening = f"{name} is best in none of {count} scenarios, so there is no boundary to learn"
    measured = examples[~np.isnan(examples.throughput_mbps[:, 0])]
    if not len(measured):
        return f"{opening}. Widen the space."
    flows = settings.space.column("flows", measured.codes, 1)
    below_floor = np.mean(measured.throughput_mbps[:, :1] < rule.floor_mbps(measured.throughput_mbps, flows))
    if below_floor >= 0.5:
        return (
            f"{opening}: it misses the throughput floor in {percent(float(below_floor))} of them. "
            "Lower label.floor_mbps_per_flow, or widen the space."
        )
    winner = rule.schemes[np.bincount(rule.winners(measured.throughput_mbps, measured.delay_ms, flows)).argmax()]
    return (
        f"{opening}: {scheme_name(winner)} most often beats it on {rule.objective}. "
        "Change the objective or the rivals, allow a tie margin, or widen the space."
    )
