"""Watches a process that runs a user's controller, whose faults must cost one run and no more."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, Any, NoReturn

from emulators.base import CRASHED, SPUN, Outcome

POLL_S = 0.05
WALL_FACTOR = 30  # a hook that blocks uses no CPU, and is given up after this many times its allowance


class Watchdog:
    """Calls `end` with a verdict if a hook raises an error or does not return. That must end the process."""

    def __init__(self, end: Callable[[Outcome], NoReturn]) -> None:
        self._end = end
        self.rest()
        # A compiled hook cannot pass an error on to its caller, so Python is told of it in this way.
        sys.unraisablehook = self._see_error
        threading.Thread(target=self._watch, daemon=True).start()

    def allow(self, cpu_s: float) -> None:
        """From now. CPU time counts, so that a busy host is not held against the controller."""
        self._limits = cpu_s, time.process_time() + cpu_s, time.monotonic() + WALL_FACTOR * cpu_s

    def rest(self) -> None:
        self.allow(math.inf)

    def _watch(self) -> None:
        while True:
            time.sleep(POLL_S)
            allowed_s, cpu_limit_s, wall_limit_s = self._limits
            if time.process_time() > cpu_limit_s or time.monotonic() > wall_limit_s:
                self._end(Outcome(SPUN, detail=f"the controller took over {allowed_s:.0f} s; a hook may never return"))

    def _see_error(self, unraisable: Any) -> None:
        error = unraisable.exc_value
        self._end(Outcome(CRASHED, detail=f"a hook raised {type(error).__name__}: {error}".removesuffix(": ")))


def take_standard_output() -> IO[bytes]:
    """The process's output, for its answers alone. Whatever a controller prints goes to standard error instead."""
    sys.stdout.flush()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return answers
