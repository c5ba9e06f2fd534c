"""Asks the encoder for less when its frames have been too large for the link, as WebRTC's bitrate adjuster does."""

from typing import Annotated

from emulators.compiled import Array, compiled, inlined

WINDOW_MS = 3000.0
FIRST_FRAMES, FIRST_FACTOR = 30, 1.2  # until there are enough frames to judge by
GREATEST_FACTOR = 2.0
RING = 512


class Overshoot:
    """Frames `first` to `end` are in the window."""

    first: int
    end: int
    backlog_bytes: float  # on a link that has exactly the target's rate
    sum_excess: float
    excesses: Annotated[Array[float], RING]  # in frames of the ideal size
    times_ms: Annotated[Array[float], RING]


@compiled
def add_frame(overshoot: Overshoot, frame_bytes: float, ideal_bytes: float, intervals: float, now_ms: float) -> None:
    """A large frame is forgiven if the next makes up for it. `intervals` have passed since the frame before."""
    left_bytes = max(overshoot.backlog_bytes - intervals * ideal_bytes, 0.0)
    excess_bytes = max(frame_bytes + left_bytes - ideal_bytes, 0.0)
    if overshoot.end > 0:
        excess_bytes = min(excess_bytes, left_bytes)
        left_bytes -= excess_bytes
    overshoot.backlog_bytes = left_bytes + frame_bytes

    overshoot.excesses[overshoot.end % RING] = excess_bytes / ideal_bytes
    overshoot.times_ms[overshoot.end % RING] = now_ms
    overshoot.sum_excess += excess_bytes / ideal_bytes
    overshoot.end += 1
    while overshoot.times_ms[overshoot.first % RING] < now_ms - WINDOW_MS:
        overshoot.sum_excess -= overshoot.excesses[overshoot.first % RING]
        overshoot.first += 1


@inlined
def factor(overshoot: Overshoot) -> float:
    """What to divide the target by."""
    if overshoot.end < FIRST_FRAMES:
        return FIRST_FACTOR
    return min(1 + overshoot.sum_excess / (overshoot.end - overshoot.first), GREATEST_FACTOR)
