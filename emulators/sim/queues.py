"""The bottleneck's queue: drop-tail, CoDel (RFC 8289) or PIE (RFC 8033), as Mahimahi runs them."""

import math

from emulators.compiled import Array, Random, compiled, in_ring, inlined, uniform
from scenarios.network import CODEL_INTERVAL_MS, CODEL_TARGET_MS, PIE_BURST_MS, PIE_TARGET_MS

DISCIPLINES = ("droptail", "codel", "pie")
DROPTAIL, CODEL, PIE = range(3)
FRAME_BYTES = 1504  # Mahimahi counts the 4-byte TUN header in front of each packet
PIE_UPDATE_MS = 30
PIE_RATE_SAMPLE_BYTES = 16_384


class Packet:
    queued_ms: int
    frame_bytes: int
    flow: int
    seq: int
    payload_bytes: int  # of the datagram that this packet ends; 0 in a first fragment
    is_fragment: bool
    media_seq: int  # in a call; 0 for padding


class Codel:
    may_drop_ms: int  # 0 while the delay is below the target
    is_dropping: bool
    next_drop_ms: int
    drops: int
    drops_at_entry: int


class Pie:
    probability: float
    delay_ms: int
    old_delay_ms: int
    burst_left_ms: int
    update_ms: int
    rate_bytes_per_ms: int
    is_sampling: bool
    sample_start_ms: int
    sample_bytes: int


class Queue:
    """Packets `first` to `end` of a ring whose length is a power of two."""

    discipline: int
    limit_packets: int
    first: int
    end: int
    bytes: int
    random: Random
    codel: Codel
    pie: Pie


@inlined
def admits(queue: Queue, now_ms: int) -> bool:
    if queue.end - queue.first >= queue.limit_packets:
        return False
    return queue.discipline != PIE or _pie_admits(queue, now_ms)


@inlined
def push(queue: Queue, ring: Array[Packet], frame_bytes: int, now_ms: int) -> Packet:
    """The new last packet, for the caller to fill in."""
    packet = in_ring(ring, queue.end)
    packet.queued_ms = now_ms
    packet.frame_bytes = frame_bytes
    queue.end += 1
    queue.bytes += frame_bytes
    return packet


@inlined
def pop(queue: Queue, ring: Array[Packet], now_ms: int) -> Packet:
    packet = _pop(queue, ring)
    if queue.discipline == CODEL:
        _codel_drop(queue, ring, packet, now_ms)
    elif queue.discipline == PIE:
        _pie_sample_rate(queue, packet.frame_bytes, now_ms)
    return packet


@inlined
def _pop(queue: Queue, ring: Array[Packet]) -> Packet:
    packet = in_ring(ring, queue.first)
    queue.first += 1
    queue.bytes -= packet.frame_bytes
    return packet


@inlined
def _codel_sees_standing_queue(queue: Queue, packet: Packet, now_ms: int) -> bool:
    codel = queue.codel
    if now_ms - packet.queued_ms < CODEL_TARGET_MS or queue.bytes <= FRAME_BYTES:
        codel.may_drop_ms = 0
    elif codel.may_drop_ms == 0:
        codel.may_drop_ms = now_ms + CODEL_INTERVAL_MS
    return 0 < codel.may_drop_ms <= now_ms


@compiled
def _codel_drop(queue: Queue, ring: Array[Packet], leaving: Packet, now_ms: int) -> None:
    """Section 5.5. Mahimahi lets the packet at the head leave, and drops those behind it."""
    codel = queue.codel
    if not _codel_sees_standing_queue(queue, leaving, now_ms):
        codel.is_dropping = False
    elif not codel.is_dropping:
        _codel_sees_standing_queue(queue, _pop(queue, ring), now_ms)
        recent_drops = codel.drops - codel.drops_at_entry
        resumes = recent_drops > 1 and 0 <= now_ms - codel.next_drop_ms < 16 * CODEL_INTERVAL_MS
        codel.drops = codel.drops_at_entry = recent_drops if resumes else 1
        codel.next_drop_ms = now_ms + int(CODEL_INTERVAL_MS / math.sqrt(codel.drops))
        codel.is_dropping = True
    else:
        while codel.is_dropping and now_ms >= codel.next_drop_ms:
            codel.drops += 1
            codel.is_dropping = _codel_sees_standing_queue(queue, _pop(queue, ring), now_ms)
            if codel.is_dropping:
                codel.next_drop_ms += int(CODEL_INTERVAL_MS / math.sqrt(codel.drops))


@compiled
def _pie_admits(queue: Queue, now_ms: int) -> bool:
    """Section 4.1."""
    pie = queue.pie
    _pie_update(queue, now_ms)
    is_calm = pie.old_delay_ms < PIE_TARGET_MS // 2 and pie.probability < 0.2
    if pie.burst_left_ms > 0 or is_calm or queue.bytes < 2 * FRAME_BYTES:
        return True
    return uniform(queue.random) >= pie.probability


@compiled
def _pie_sample_rate(queue: Queue, frame_bytes: int, now_ms: int) -> None:
    """Section 5.2: time how long a full enough queue takes to send a fixed amount."""
    pie = queue.pie
    is_full_enough = queue.bytes >= PIE_RATE_SAMPLE_BYTES
    if is_full_enough and not pie.is_sampling:
        pie.is_sampling, pie.sample_start_ms, pie.sample_bytes = True, now_ms, 0
    if pie.is_sampling:
        pie.sample_bytes += frame_bytes
        sample_ms = now_ms - pie.sample_start_ms
        if pie.sample_bytes > PIE_RATE_SAMPLE_BYTES and sample_ms > 0:
            rate, mean = pie.sample_bytes // sample_ms, pie.rate_bytes_per_ms
            pie.rate_bytes_per_ms = mean - mean // 8 + rate // 8 if mean else rate
            pie.is_sampling, pie.sample_start_ms, pie.sample_bytes = is_full_enough, now_ms, 0
            pie.burst_left_ms = max(pie.burst_left_ms - sample_ms, 0)
    _pie_update(queue, now_ms)


@inlined
def _pie_update(queue: Queue, now_ms: int) -> None:
    """Section 4.2, with the three gain steps of Linux 3.14 that Mahimahi took over."""
    pie = queue.pie
    while now_ms - pie.update_ms > PIE_UPDATE_MS:
        pie.update_ms += PIE_UPDATE_MS
        pie.old_delay_ms = pie.delay_ms
        pie.delay_ms = queue.bytes // pie.rate_bytes_per_ms if pie.rate_bytes_per_ms else 0
        error = 0.125 * (pie.delay_ms - PIE_TARGET_MS) + 1.25 * (pie.delay_ms - pie.old_delay_ms)
        damping = 128 if pie.probability < 0.01 else 32 if pie.probability < 0.1 else 16
        pie.probability = min(max(pie.probability + error / damping, 0.0), 1.0)
        if queue.bytes == 0 and pie.old_delay_ms == 0:
            pie.probability *= 0.98
        pie.burst_left_ms = max(pie.burst_left_ms - PIE_UPDATE_MS, 0)
        is_idle = pie.probability == 0 and max(pie.delay_ms, pie.old_delay_ms) < PIE_TARGET_MS // 2
        if is_idle and pie.rate_bytes_per_ms > 0:
            pie.is_sampling, pie.rate_bytes_per_ms, pie.burst_left_ms = False, 0, PIE_BURST_MS
