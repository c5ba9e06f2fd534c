"""The delay-based estimate (section 5.5 of the draft): increase, hold or decrease, as the detector says."""

import math

from emulators.compiled import clamp, compiled, inlined
from emulators.congestion.gcc.overuse import NORMAL, OVERUSE

GROWTH_PER_S = 1.08
MAX_OVER_THROUGHPUT = 1.5
CAPACITY_GAIN = 0.05
CAPACITY_DEVIATIONS = 3
PACKET_BITS = 1200 * 8
FRAME_INTERVAL_MS = 1000 / 30


class Aimd:
    kbps: float
    changed_ms: float
    is_increasing: bool
    throughput_kbps: float  # the last that was known
    capacity_kbps: float  # the mean throughput at past decreases; 0 while it is unknown
    relative_variance_kbps: float  # the variance of those over their mean


@compiled
def steer(aimd: Aimd, usage: int, throughput_kbps: float, beta: float, rtt_ms: float, now_ms: float) -> None:
    """Call for each feedback message. `throughput_kbps` is 0 if it is unknown."""
    if throughput_kbps > 0:
        aimd.throughput_kbps = throughput_kbps
    if usage == NORMAL:
        _increase(aimd, rtt_ms, now_ms)
    elif usage != OVERUSE:
        aimd.is_increasing = False  # while the queue drains
    elif throughput_kbps == 0:
        jump_to(aimd, aimd.kbps / 2, now_ms)
    elif now_ms - aimd.changed_ms >= clamp(rtt_ms, 10.0, 200.0) or throughput_kbps < aimd.kbps / 2:
        _decrease(aimd, beta, now_ms)


@inlined
def jump_to(aimd: Aimd, kbps: float, now_ms: float) -> None:
    aimd.kbps = kbps
    aimd.changed_ms = now_ms


@inlined
def _increase(aimd: Aimd, rtt_ms: float, now_ms: float) -> None:
    """By 8% a second while the capacity is unknown, and near it by half a packet for each response time."""
    elapsed_ms = now_ms - aimd.changed_ms if aimd.is_increasing else 0.0
    aimd.is_increasing = True
    aimd.changed_ms = now_ms
    if aimd.throughput_kbps > aimd.capacity_kbps + _capacity_margin_kbps(aimd):
        aimd.capacity_kbps = 0.0

    if aimd.capacity_kbps == 0:
        step_kbps = max(aimd.kbps * (GROWTH_PER_S ** min(elapsed_ms / 1000, 1.0) - 1), 1.0)
    else:
        frame_bits = aimd.kbps * FRAME_INTERVAL_MS
        packet_bits = frame_bits / math.ceil(frame_bits / PACKET_BITS)
        response_ms = rtt_ms + 100
        step_kbps = max(packet_bits / (2 * response_ms), 4.0) * elapsed_ms / 1000
    ceiling_kbps = MAX_OVER_THROUGHPUT * aimd.throughput_kbps + 10
    aimd.kbps = max(aimd.kbps, min(aimd.kbps + step_kbps, ceiling_kbps))


@inlined
def _decrease(aimd: Aimd, beta: float, now_ms: float) -> None:
    """To just under what is getting through, which also tells of the link's capacity."""
    lower_kbps = beta * aimd.throughput_kbps - 5
    if lower_kbps > aimd.kbps and aimd.capacity_kbps > 0:
        lower_kbps = beta * aimd.capacity_kbps
    jump_to(aimd, min(aimd.kbps, lower_kbps), now_ms)
    aimd.is_increasing = False

    has_capacity_fallen = aimd.throughput_kbps < aimd.capacity_kbps - _capacity_margin_kbps(aimd)
    if aimd.capacity_kbps == 0 or has_capacity_fallen:
        aimd.capacity_kbps = aimd.throughput_kbps
    aimd.capacity_kbps += CAPACITY_GAIN * (aimd.throughput_kbps - aimd.capacity_kbps)
    sample_kbps = (aimd.throughput_kbps - aimd.capacity_kbps) ** 2 / aimd.capacity_kbps
    variance_kbps = aimd.relative_variance_kbps + CAPACITY_GAIN * (sample_kbps - aimd.relative_variance_kbps)
    aimd.relative_variance_kbps = clamp(variance_kbps, 0.4, 2.5)


@inlined
def _capacity_margin_kbps(aimd: Aimd) -> float:
    return CAPACITY_DEVIATIONS * math.sqrt(aimd.relative_variance_kbps * aimd.capacity_kbps)
