"""What share of a study's allowance for missed intervals a round spends: much if its look can succeed, else little.

A *look* is an interim analysis, as in a group sequential trial: a round holds its intervals against the targets. Its
share depends on the settings, on numbers of scenarios and on the training data, and never on how a model scored.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

from loop.core.rounds import Round
from loop.core.settings import Stop
from loop.engine.learning_curve import USUAL_Z, LearningCurve, accuracy_error

MOST_SHARE = 0.5  # of what is left, for a look that is sure to succeed
LAST_SHARE = 0.5  # for the last that the budget allows; the rest is for a study that is resumed with a higher one
LEAST_WEIGHT = 0.05  # against an even split over the rounds
USUAL_ROUNDS = 10  # a study of more and smaller rounds spends less on each
LEAST_GAP = 0.15  # of the way from the target to perfection; a model is taken to lie so far, however modest it is
REGRET_EVIDENCE = 10.0  # over the target, so many validation scenarios are likely to prove a regret
LEAST_LEFT = 0.05  # of the allowance, after the looks of a study of an older format
NEGLIGIBLE_LEFT = 1e-9  # what is left is halved again and again, and must not be rounded to nothing


def look_share(
    stop: Stop, past: Sequence[Round], now: Round, curve: LearningCurve, validation: int, rounds_left: int
) -> float | None:
    """None for a study that has never had a target: nothing that it sees can stop it, so it looks only once.

    None also for a last round with no validation scenarios, as after each import past the budget. It sees nothing.
    `validation` is the number of scenarios that were drawn for the look, and `rounds_left` counts this round.
    """
    if same := [one.look_share for one in past if one.look_share and _is_same_look(one, now)]:
        return same[0]
    if not stop.has_target and not any(one.look_share or one.looks > 1 for one in past):
        return None
    earlier = [one for one in past if one.number < now.number]
    spent_in_older_formats = sum(1 / one.looks for one in earlier if one.looks > 1)
    spent = sum((one.look_share or 0) + one.replaced_share for one in earlier) + replaced_share(past, now)
    allowance = max(1 - spent_in_older_formats, LEAST_LEFT)
    left = max(allowance - spent, NEGLIGIBLE_LEFT)
    if rounds_left == 1:
        return left * LAST_SHARE if validation else None
    # A long shot seldom ends a study, so the share falls off faster than the chance.
    share = min(_chance_of_success(stop, curve, validation) ** 2, MOST_SHARE)
    share *= min(USUAL_ROUNDS / (rounds_left + len(earlier)), 1)
    return left * max(share, LEAST_WEIGHT / rounds_left)


def replaced_share(past: Sequence[Round], now: Round) -> float:
    """A stopped study makes its last round again when it goes on. With more runs, that is another look."""
    replaced = [one for one in past if one.number == now.number]
    return sum(one.replaced_share + (0 if _is_same_look(one, now) else one.look_share or 0) for one in replaced)


def _is_same_look(one: Round, other: Round) -> bool:
    """Another model, or another rule, is another chance to be lucky on the same runs."""
    fields = ("number", "training_runs", "validation_runs", "rule", "members")
    return all(getattr(one, name) == getattr(other, name) for name in fields)


def _chance_of_success(stop: Stop, curve: LearningCurve, validation: int) -> float:
    chance = float(stop.has_target and validation > 0)
    if chance and stop.target:
        accuracy = max(curve.accuracy, stop.target + LEAST_GAP * (1 - stop.target))
        error = accuracy_error(accuracy, validation)
        doubt = math.hypot(error, curve.doubt)
        chance *= NormalDist().cdf((accuracy - USUAL_Z * error - stop.target) / doubt)
    if stop.target_regret:
        chance *= min(validation * stop.target_regret / REGRET_EVIDENCE, 1)
    return chance
