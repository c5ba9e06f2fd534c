"""The time that a study has spent, over all its resumptions, and when its runs must end."""

import contextlib
import math
import time
from collections.abc import Iterator

FIRST_RESERVE_S = 3.0
REPORT_RESERVE_S = 6.0


class Clock:
    def __init__(self, resumed_at: float, spent_s: float, max_time_s: float | None) -> None:
        self._zero, self._max_time_s = resumed_at - spent_s, max_time_s or math.inf
        self._reserve_s = FIRST_RESERVE_S
        self._has_expired = False

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._zero

    @property
    def deadline(self) -> float:
        """For runs, on the monotonic clock. It leaves time to learn from them, and to write the report."""
        return self._zero + self._max_time_s - self._reserve_s - min(REPORT_RESERVE_S, self._max_time_s / 5)

    @property
    def is_up(self) -> bool:
        return self._has_expired or time.monotonic() >= self.deadline

    def expire(self) -> None:
        """Call the time up, because the runs that are wanted no longer fit in it."""
        self._has_expired = True

    @contextlib.contextmanager
    def learning(self) -> Iterator[None]:
        """The next round has more data, so twice this time is kept back for it."""
        began = time.monotonic()
        yield
        self._reserve_s = 2 * (time.monotonic() - began) + 1

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._zero += time.monotonic() - began
