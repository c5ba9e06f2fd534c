"""The over-use detector (section 5.4 of the draft): the delay's trend against a threshold that adapts to it."""

from emulators.compiled import clamp, compiled
from emulators.congestion.gcc.trend import Trend, signal_ms

NORMAL, OVERUSE, UNDERUSE = range(3)

FIRST_THRESHOLD_MS = 12.5
LEAST_THRESHOLD_MS, GREATEST_THRESHOLD_MS = 6.0, 600.0
RISE_PER_MS, FALL_PER_MS = 0.0087, 0.039
LONGEST_STEP_MS = 100.0
SPIKE_MS = 15.0  # a signal this far beyond the threshold does not move it
OVERUSE_AFTER_MS = 10.0


class Detector:
    usage: int
    threshold_ms: float
    adapted_ms: float
    last_slope: float
    groups_above: int
    time_above_ms: float


@compiled
def reset(detector: Detector, arrival_ms: float) -> None:
    detector.usage = NORMAL
    detector.threshold_ms = FIRST_THRESHOLD_MS
    detector.adapted_ms = arrival_ms
    detector.groups_above = 0
    detector.time_above_ms = detector.last_slope = 0.0


@compiled
def detect(detector: Detector, trend: Trend, arrival_ms: float) -> None:
    """Over-use takes a signal that has been above the threshold for a while, and is not falling."""
    signal = signal_ms(trend)
    if signal > detector.threshold_ms:
        has_just_crossed = detector.groups_above == 0 and detector.usage != OVERUSE
        detector.time_above_ms += trend.send_gap_ms / 2 if has_just_crossed else trend.send_gap_ms
        detector.groups_above += 1
        has_lasted = detector.groups_above > 1 and detector.time_above_ms > OVERUSE_AFTER_MS
        if has_lasted and trend.slope >= detector.last_slope:
            detector.usage = OVERUSE
    else:
        detector.usage = UNDERUSE if signal < -detector.threshold_ms else NORMAL
        detector.groups_above = 0
        detector.time_above_ms = 0.0
    detector.last_slope = trend.slope

    excess_ms = abs(signal) - detector.threshold_ms
    if excess_ms <= SPIKE_MS:
        step_ms = min(arrival_ms - detector.adapted_ms, LONGEST_STEP_MS)
        moved_ms = detector.threshold_ms + step_ms * excess_ms * (RISE_PER_MS if excess_ms > 0 else FALL_PER_MS)
        detector.threshold_ms = clamp(moved_ms, LEAST_THRESHOLD_MS, GREATEST_THRESHOLD_MS)
    detector.adapted_ms = arrival_ms
