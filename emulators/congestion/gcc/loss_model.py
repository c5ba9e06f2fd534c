"""A model of the path's loss: some is inherent, and all that is sent beyond a bandwidth is lost too.

Its two parameters are judged by their likelihood on the last few seconds, with a bias towards a high bandwidth.
"""

import math
from typing import Annotated

from emulators.compiled import Array, clamp, compiled, inlined
from emulators.transport.flow import Report

OBSERVATION_MS = 250.0
OBSERVATIONS = 15
DECAY = 0.9  # of an observation's weight, with each newer one
LEAST_INHERENT_LOSS = 0.001
TOLERATED_LOSS = 0.05  # at any rate; a slow flow may lose this much more:
TOLERATED_LOSS_KBPS = 100.0
NEWTON_STEP = 0.75
BIAS_PER_KBPS, BIAS_PER_LOG_KBPS = 0.0002, 0.02
BIAS_TURNS_AT_LOSS = 0.2


class LossModel:
    open_bytes: int  # of the observation that is being gathered
    open_lost_bytes: int
    last_sent_ms: float
    closed_sent_ms: float

    observations: int
    kbps: Annotated[Array[float], OBSERVATIONS]  # at which each was sent
    weighted_bytes: Annotated[Array[float], OBSERVATIONS]
    loss_ratios: Annotated[Array[float], OBSERVATIONS]
    mean_loss: float


@inlined
def add_report(model: LossModel, report: Report) -> None:
    if report.seq == 1:
        model.closed_sent_ms = report.sent_ms
    model.open_bytes += report.bytes
    model.open_lost_bytes += report.bytes if report.is_lost else 0
    model.last_sent_ms = report.sent_ms


@compiled
def close_observation(model: LossModel) -> bool:
    """Call after each feedback message. Returns whether there is a new observation."""
    duration_ms = model.last_sent_ms - model.closed_sent_ms
    if duration_ms < OBSERVATION_MS:
        return False
    for older in range(OBSERVATIONS):
        model.weighted_bytes[older] *= DECAY
    slot = model.observations % OBSERVATIONS
    model.kbps[slot] = model.open_bytes * 8 / duration_ms
    model.weighted_bytes[slot] = model.open_bytes
    model.loss_ratios[slot] = model.open_lost_bytes / model.open_bytes
    model.observations += 1
    model.open_bytes = model.open_lost_bytes = 0
    model.closed_sent_ms = model.last_sent_ms
    model.mean_loss = _trimmed_mean_loss(model)
    return True


@inlined
def tolerable_kbps(model: LossModel) -> float:
    """The highest rate at which the loss that is seen could all be inherent."""
    return TOLERATED_LOSS_KBPS / max(model.mean_loss - TOLERATED_LOSS, 1e-12)


@compiled
def fit_inherent_loss(model: LossModel, bandwidth_kbps: float, guess: float) -> float:
    """One damped step of Newton's method on the log-likelihood, from `guess`."""
    most = min(TOLERATED_LOSS + TOLERATED_LOSS_KBPS / bandwidth_kbps, 1.0)
    guess = clamp(guess, LEAST_INHERENT_LOSS, most)
    slope = curvature = 0.0
    for index in range(min(model.observations, OBSERVATIONS)):
        chance = _loss_chance(model.kbps[index], bandwidth_kbps, guess)
        lost = model.loss_ratios[index] / chance
        kept = (1 - model.loss_ratios[index]) / (1 - chance)
        slope += model.weighted_bytes[index] * (lost - kept)
        curvature += model.weighted_bytes[index] * (lost / chance + kept / (1 - chance))
    return clamp(guess + NEWTON_STEP * slope / curvature, LEAST_INHERENT_LOSS, most)


@compiled
def merit(model: LossModel, bandwidth_kbps: float, inherent_loss: float) -> float:
    """The log-likelihood, and the bias. Under heavy loss the bias favours a low bandwidth instead."""
    loss_margin = BIAS_TURNS_AT_LOSS - model.mean_loss
    direction = loss_margin / (abs(loss_margin) + 0.002)
    bias = direction * (BIAS_PER_KBPS * bandwidth_kbps + BIAS_PER_LOG_KBPS * math.log1p(bandwidth_kbps))
    total = 0.0
    for index in range(min(model.observations, OBSERVATIONS)):
        chance, ratio = _loss_chance(model.kbps[index], bandwidth_kbps, inherent_loss), model.loss_ratios[index]
        log_likelihood = (1 - ratio) * math.log(1 - chance) + (ratio * math.log(chance) if ratio > 0 else 0.0)
        total += model.weighted_bytes[index] * (log_likelihood + bias)
    return total


@inlined
def _loss_chance(sent_kbps: float, bandwidth_kbps: float, inherent_loss: float) -> float:
    return clamp(1 - (1 - inherent_loss) * min(bandwidth_kbps / sent_kbps, 1.0), 1e-6, 1 - 1e-6)


@compiled
def _trimmed_mean_loss(model: LossModel) -> float:
    """Without the best and the worst observation, unless the worst was sent at twice the median rate."""
    count = min(model.observations, OBSERVATIONS)
    best = worst = 0
    for index in range(count):
        best = index if model.loss_ratios[index] < model.loss_ratios[best] else best
        worst = index if model.loss_ratios[index] > model.loss_ratios[worst] else worst
    much_slower = 0
    for index in range(count):
        much_slower += 2 * model.kbps[index] <= model.kbps[worst]
    is_trimmed = count > 3 and 2 * much_slower <= count

    lost_bytes = all_bytes = 0.0
    for index in range(count):
        if not (is_trimmed and index in (best, worst)):
            lost_bytes += model.weighted_bytes[index] * model.loss_ratios[index]
            all_bytes += model.weighted_bytes[index]
    return lost_bytes / all_bytes
