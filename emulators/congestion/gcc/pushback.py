"""The congestion window. It never stops the pacer: while it is overfull, the encoder skips frames."""

from typing import Annotated

from emulators.compiled import Array, compiled, inlined

MESSAGES = 32
MIN_WINDOW_BYTES = 3000.0


class Pushback:
    messages: int
    longest_rtt_ms: float  # of the message that is being read
    longest_rtts_ms: Annotated[Array[float], MESSAGES]
    rtt_ms: float  # the least of those
    share: float  # of the estimate that the encoder should use


@compiled
def close_message(pushback: Pushback) -> None:
    pushback.longest_rtts_ms[pushback.messages % MESSAGES] = pushback.rtt_ms = pushback.longest_rtt_ms
    pushback.messages += 1
    pushback.longest_rtt_ms = 0.0
    for message in range(min(pushback.messages, MESSAGES)):
        pushback.rtt_ms = min(pushback.rtt_ms, pushback.longest_rtts_ms[message])


@inlined
def steer(pushback: Pushback, in_flight_bytes: int, estimate_kbps: float, accepted_queue_ms: float) -> None:
    """Call at every event."""
    window_bytes = max(estimate_kbps / 8 * (pushback.rtt_ms + accepted_queue_ms), MIN_WINDOW_BYTES)
    if pushback.messages == 0 or in_flight_bytes < 0.1 * window_bytes:
        pushback.share = 1.0
    elif in_flight_bytes <= window_bytes:
        pushback.share = min(1.05 * pushback.share, 1.0)
    else:
        pushback.share *= 0.9 if in_flight_bytes > 1.5 * window_bytes else 0.95


@inlined
def skip_every_frames(pushback: Pushback, estimate_kbps: float, min_kbps: float) -> int:
    """At most every other frame is skipped, and none at the lowest bitrate. 0 means none."""
    cut_share = min(1 - pushback.share, 1 - min_kbps / estimate_kbps)
    return max(int(1 / cut_share), 2) if cut_share > 0.01 else 0
