"""The queue delay, and the two early signs of a full link that slow the window's growth."""

from emulators.compiled import clamp, compiled, inlined
from emulators.congestion.scream2.summary import Summary
from emulators.congestion.sliding import SlidingMin, slide

BASE_DELAY_LIFE_MS = 600_000.0
RISE_GAIN = 1 / 4  # the queue delay rises slowly, and falls at once
SIGN_GAIN = 1 / 32
SIGN_LIMIT_MS = 10.0  # at which a sign all but stops the growth
EMPTY_QUEUE_MS = 5.0


class Delay:
    base: SlidingMin
    queue_ms: float
    last_sample_ms: float
    empty_ms: float  # when the queue was last seen empty
    standing_ms: float  # the mean of each message's least queue delay
    spread_ms: float  # the mean of each message's greatest delay less its least


@compiled
def reset(delay: Delay, now_ms: float) -> None:
    """Forget the base delay, as at the start."""
    delay.base.first = delay.base.end
    delay.queue_ms = delay.last_sample_ms = 0.0
    delay.standing_ms = delay.spread_ms = 0.0
    delay.empty_ms = now_ms


@compiled
def measure(delay: Delay, summary: Summary, now_ms: float) -> None:
    sample_ms = summary.least_delay_ms - slide(delay.base, summary.least_delay_ms, now_ms, BASE_DELAY_LIFE_MS)
    if sample_ms <= EMPTY_QUEUE_MS:
        delay.empty_ms = now_ms

    # A queue counts once two messages in a row have shown it.
    confirmed_ms = min(sample_ms, delay.last_sample_ms)
    delay.last_sample_ms = sample_ms
    delay.queue_ms = min(confirmed_ms, delay.queue_ms + RISE_GAIN * (confirmed_ms - delay.queue_ms))

    spread_ms = summary.greatest_delay_ms - summary.least_delay_ms
    delay.standing_ms += SIGN_GAIN * (min(sample_ms, 2 * SIGN_LIMIT_MS) - delay.standing_ms)
    delay.spread_ms += SIGN_GAIN * (min(spread_ms, 2 * SIGN_LIMIT_MS) - delay.spread_ms)


@inlined
def congestion(delay: Delay, target_ms: float) -> float:
    """The draft's virtual marking probability: 0 up to half of the delay target, and 1 from the target on."""
    return clamp(2 * delay.queue_ms / target_ms - 1, 0.0, 1.0)


@inlined
def calm(sign_ms: float, least: float) -> float:
    """1 while a sign is under a quarter of its limit; from there it falls through 0.1 at the limit to `least`."""
    return clamp(1.3 - 1.2 * sign_ms / SIGN_LIMIT_MS, least, 1.0)
