"""A link as its log shows it. The metadata only names a trace, but the logs list every delivery opportunity."""

import math
from dataclasses import dataclass

import numpy as np

from emulators.base import RunError
from emulators.real.logs import CAPACITY, Log
from emulators.real.packets import Ints
from scenarios.traces import MAX_PERIOD_MS, Trace

MIN_OPPORTUNITIES = 10
SAME_RATE = 0.002  # twice the error of a constant trace
START_UP_MS = 1000  # a log may begin this long before its link does, and end this long after


@dataclass(frozen=True, eq=False)
class Link:
    trace: Trace
    logged_ms: Ints  # the opportunities that were seen, from the link's start

    @staticmethod
    def of(trace: Trace) -> "Link":
        return Link(trace, trace.timestamps_ms)

    @staticmethod
    def recover(logs: list[Log]) -> "Link | None":
        """By the one of a direction's logs that lists most opportunities."""
        listings = [(times_ms, log) for log in logs if len(times_ms := _opportunities_ms(log)) >= MIN_OPPORTUNITIES]
        if not listings:
            return None
        times_ms, log = max(listings, key=lambda listing: len(listing[0]))
        gaps_ms = np.diff(times_ms)
        end_ms = round(log.end_ms - log.origin_ms)
        if gaps_ms.min() < 0 or gaps_ms.max() == 0 or end_ms > MAX_PERIOD_MS:
            return None
        longest_usual_ms = gaps_ms.max() + START_UP_MS
        starts_dead = times_ms[0] > longest_usual_ms
        ends_dead = end_ms - times_ms[-1] > longest_usual_ms
        if not (starts_dead or ends_dead) and (count := _period(gaps_ms)):
            # The wait before a trace's first line is the wait between its repetitions.
            return Link(Trace.of(times_ms[:count] - times_ms[0] + gaps_ms[count - 1]), times_ms)
        if not starts_dead:
            evenly = Trace.of(times_ms[1:] - times_ms[0])
            if evenly.is_constant and not ends_dead:
                return Link(evenly, times_ms)
        lines_ms = times_ms + max(0, 1 - times_ms[0])
        return Link(Trace.of(np.append(lines_ms, end_ms) if ends_dead else lines_ms), times_ms)

    @property
    def rate_mbps(self) -> float:
        """The mean."""
        return float(f"{self.trace.mean_rate_mbps:.4g}")

    def follows(self, trace: Trace) -> bool:
        """Whether this is what a log of `trace` would show."""
        if self.trace.is_constant and trace.is_constant:
            return math.isclose(self.trace.mean_rate_mbps, trace.mean_rate_mbps, rel_tol=SAME_RATE)
        # Logs of one link end a little apart, so one may outlast the trace that was recovered from another.
        margin_ms = min(START_UP_MS, self.logged_ms[-1] // 10)
        compared_ms = self.logged_ms[self.logged_ms <= self.logged_ms[-1] - margin_ms]
        if len(compared_ms) < MIN_OPPORTUNITIES:
            compared_ms = self.logged_ms
        # A Trace holds the opportunities of millisecond 0 at its end.
        candidates = (compared_ms, compared_ms[compared_ms > compared_ms[0]])
        return any(_begins_with(trace, times_ms) for times_ms in candidates if len(times_ms))

    def is_like(self, other: "Link") -> bool:
        return self.follows(other.trace) or other.follows(self.trace)


def _opportunities_ms(log: Log) -> Ints:
    """From the link's start where the log notes it, and otherwise from the log's own, which is a little earlier."""
    base = log.noted("base timestamp") or ""
    try:
        times_ms = log.rows(CAPACITY, 1)[0] - log.origin_ms
    except RunError:
        times_ms = np.empty(0)
    return np.asarray(np.round(times_ms).astype(np.int64) - (int(base) if base.isdecimal() else 0))


def _period(gaps_ms: Ints) -> int | None:
    """After how many opportunities the gaps repeat, if they do so at least once in full."""
    packed, width = gaps_ms.tobytes(), gaps_ms.itemsize
    first_half = packed[: (len(gaps_ms) + 1) // 2 * width]
    count = packed.find(first_half, width) // width
    return count if count > 0 and np.array_equal(gaps_ms[count:], gaps_ms[:-count]) else None


def _begins_with(trace: Trace, times_ms: Ints) -> bool:
    lines_ms = trace.timestamps_ms
    repetition, line = np.divmod(np.arange(len(times_ms)), len(lines_ms))
    shifts_ms = times_ms - (lines_ms[line] + repetition * len(trace.opportunities))
    return bool(np.ptp(shifts_ms) == 0 and abs(shifts_ms[0]) <= START_UP_MS)
