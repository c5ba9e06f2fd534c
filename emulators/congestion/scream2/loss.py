"""Tells congestion from random loss: only loss in several round trips on end is taken for congestion."""

from emulators.compiled import clamp, compiled, inlined

CLEAN_RTTS_TO_FORGET = 2


class LossFilter:
    level: float  # from 0, for no recent loss, to 1
    round_start_ms: float
    round_has_loss: bool


@compiled
def observe(losses: LossFilter, has_loss: bool, lossy_rtts: float, rtt_ms: float, now_ms: float) -> None:
    """Call for each feedback message. The level moves once a round trip."""
    losses.round_has_loss |= has_loss
    if now_ms - losses.round_start_ms >= rtt_ms:
        step = 1 / lossy_rtts if losses.round_has_loss else -1 / CLEAN_RTTS_TO_FORGET
        losses.level = clamp(losses.level + step, 0.0, 1.0)
        losses.round_start_ms = now_ms
        losses.round_has_loss = False


@inlined
def is_persistent(losses: LossFilter) -> bool:
    return losses.level >= 0.99


@inlined
def is_recent(losses: LossFilter) -> bool:
    return losses.level >= 0.01
