"""The least value of a sliding window of time."""

from typing import Annotated

from emulators.compiled import Array, inlined

CAPACITY = 256


class SlidingMin:
    """Only samples that no later one undercuts can become the minimum, so the rest are not kept."""

    first: int
    end: int
    values: Annotated[Array[float], CAPACITY]
    times_ms: Annotated[Array[float], CAPACITY]


@inlined
def slide(window: SlidingMin, value: float, now_ms: float, length_ms: float) -> float:
    """Add a sample, and return the least of those at most `length_ms` old."""
    mask = CAPACITY - 1
    first, end = window.first, window.end
    while end > first and window.values[(end - 1) & mask] >= value:
        end -= 1
    end = min(end, first + mask)  # when full, the newest gives way: it is the furthest from mattering
    window.values[end & mask] = value
    window.times_ms[end & mask] = now_ms
    while window.times_ms[first & mask] < now_ms - length_ms:
        first += 1
    window.first, window.end = first, end + 1
    return window.values[first & mask]
