"""The arrival-time filter: packets form groups, and the slope of a line through their delays is the trend."""

from typing import Annotated

from emulators.compiled import Array, compiled, inlined
from emulators.transport.flow import Report

BURST_MS = 5.0
LONGEST_BURST_MS = 100.0
SMOOTHING = 0.9
POINTS = 20
FULL_CONFIDENCE_GROUPS = 60
GAIN = 4.0


class Group:
    first_sent_ms: float
    last_sent_ms: float
    first_arrival_ms: float
    last_arrival_ms: float


class Trend:
    groups: int  # that have begun
    group: Group  # the open one
    first_delay_ms: float  # of the first
    closed_sent_ms: float  # of the last that was closed,
    send_gap_ms: float  # and since the one before it

    smoothed_delay_ms: float
    times_ms: Annotated[Array[float], POINTS]
    delays_ms: Annotated[Array[float], POINTS]
    slope: float


@inlined
def add_arrival(trend: Trend, report: Report) -> bool:
    """Returns whether the packet has closed a group, and so given a new slope."""
    group = trend.group
    has_new_slope = False
    if trend.groups == 0 or not _belongs_to(group, report):
        has_new_slope = trend.groups > 0 and _close_group(trend, report.arrival_ms)
        trend.groups += 1
        group.first_sent_ms = report.sent_ms
        group.first_arrival_ms = report.arrival_ms
    group.last_sent_ms = report.sent_ms
    group.last_arrival_ms = report.arrival_ms
    return has_new_slope


@inlined
def signal_ms(trend: Trend) -> float:
    """The slope, scaled to be compared with the detector's threshold. It counts less while there are few groups."""
    return GAIN * min(trend.groups - 2, FULL_CONFIDENCE_GROUPS) * trend.slope


@inlined
def _belongs_to(group: Group, report: Report) -> bool:
    """Section 5.2 of the draft: it was sent in the group's burst, or the network has bunched it with the group."""
    send_gap_ms = report.sent_ms - group.last_sent_ms
    if send_gap_ms == 0 or report.sent_ms - group.first_sent_ms <= BURST_MS:
        return True
    arrival_gap_ms = report.arrival_ms - group.last_arrival_ms
    has_caught_up = arrival_gap_ms < send_gap_ms and arrival_gap_ms <= BURST_MS
    return has_caught_up and report.arrival_ms - group.first_arrival_ms < LONGEST_BURST_MS


@compiled
def _close_group(trend: Trend, arrival_ms: float) -> bool:
    group = trend.group
    delay_ms = group.last_arrival_ms - group.last_sent_ms
    trend.send_gap_ms = group.last_sent_ms - trend.closed_sent_ms
    trend.closed_sent_ms = group.last_sent_ms
    if trend.groups == 1:
        trend.first_delay_ms = delay_ms
        trend.smoothed_delay_ms = trend.slope = 0.0
        return False
    trend.smoothed_delay_ms += (1 - SMOOTHING) * (delay_ms - trend.first_delay_ms - trend.smoothed_delay_ms)
    trend.times_ms[trend.groups % POINTS] = arrival_ms
    trend.delays_ms[trend.groups % POINTS] = trend.smoothed_delay_ms
    if trend.groups > POINTS:
        _fit_line(trend, arrival_ms)
    return True


@inlined
def _fit_line(trend: Trend, origin_ms: float) -> None:
    """Least squares."""
    sum_t = sum_d = sum_tt = sum_td = 0.0
    for point in range(POINTS):
        time_ms = trend.times_ms[point] - origin_ms
        sum_t += time_ms
        sum_d += trend.delays_ms[point]
        sum_tt += time_ms * time_ms
        sum_td += time_ms * trend.delays_ms[point]
    variance = POINTS * sum_tt - sum_t * sum_t
    if variance > 0:
        trend.slope = (POINTS * sum_td - sum_t * sum_d) / variance
