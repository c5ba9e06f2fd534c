"""Admits real-time runs by the CPU that they need, since an overloaded host gives wrong numbers."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator

import joblib


class Admission:
    """First come, first served, so that a large run is not starved. One too large for the host runs alone."""

    def __init__(self, cores: float) -> None:
        self.cores = cores
        self._admitted: list[float] = []
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def admit(self, cores: float) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(lambda: self._waiting[0] is ticket and self._has_room(cores))
            self._admitted.append(cores)
            self._waiting.popleft()
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._admitted.remove(cores)
                self._changed.notify_all()

    def _has_room(self, cores: float) -> bool:
        return not self._admitted or sum(self._admitted) + cores <= self.cores


THIS_HOST = Admission(joblib.cpu_count())
