"""When the loop should stop before its budget is spent, and why."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from loop.evaluation.accuracy import balanced_accuracy
from loop.examples import Examples
from loop.labels import LabelRule, Labels
from loop.rounds import Round
from loop.settings import Settings
from scenarios.wording import percent, scheme_name

ONE_CLASS_ROUNDS = 4
CEILING_ROUNDS = 3
PLATEAU_DATA_FACTOR = 3
PLATEAU_GAIN = 0.01


class Stopped(NamedTuple):
    reason: str
    message: str


def early_stop(
    settings: Settings, rounds: Sequence[Round], everything: Examples, has_plateaued: Callable[[], bool]
) -> Stopped | None:
    now, target = rounds[-1], settings.stop.target
    if target is None:
        return None
    if not everything.has_two_classes and len(everything) and len(rounds) >= ONE_CLASS_ROUNDS:
        return Stopped("one_class", one_class_advice(settings, everything))
    if now.score is None:
        return None
    if now.score.low >= target:
        return Stopped("target", f"The accuracy is at least {now.score.low:.3f}, which meets the target of {target:g}.")
    ceiling = now.ceiling
    if ceiling and len(rounds) >= CEILING_ROUNDS and ceiling.high < target and now.score.high >= ceiling.accuracy:
        return Stopped(
            "ceiling",
            f"The target of {target:g} is out of reach: repeated runs of one scenario differ so often that no model "
            f"can pass about {ceiling.accuracy:.3f}. More data will not help; longer runs or a tie margin may.",
        )
    if settings.stop.plateau and now.score.accuracy < target and has_plateaued():
        return Stopped(
            "plateau",
            f"{PLATEAU_DATA_FACTOR} times the data has added less than {PLATEAU_GAIN:g} to the accuracy, "
            f"which stays below the target of {target:g}.",
        )
    return None


def round_to_compare_with(rounds: Sequence[Round]) -> Round | None:
    """The last round that had a fraction of today's data, and today's label rule."""
    now = rounds[-1]
    earlier = [
        past
        for past in rounds
        if past.score
        and past.rule == now.rule
        and past.training_scenarios * PLATEAU_DATA_FACTOR <= now.training_scenarios
    ]
    return earlier[-1] if earlier else None


def gain_is_small(validation: Examples, before: Labels, after: Labels) -> bool:
    """Both models are scored on the same scenarios, so only those on which they differ add noise."""
    labels, weights = validation.labels, validation.weights
    gain = balanced_accuracy(labels, after, weights) - balanced_accuracy(labels, before, weights)
    shares = weights / np.bincount(labels, weights)[labels] / 2
    standard_error = np.sqrt(np.sum(shares[before != after] ** 2) + np.mean(shares**2))
    return bool(gain + 1.28 * standard_error < PLATEAU_GAIN)


def one_class_advice(settings: Settings, examples: Examples) -> str:
    rule: LabelRule = settings.label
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
