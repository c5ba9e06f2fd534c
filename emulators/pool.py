"""A pool of workers that takes more runs at any time, so that none of them waits for another's run to end."""

import heapq
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

from emulators.attempts import Job, Request, run_batch
from emulators.base import Emulator, Outcome

BATCH_SECONDS = 0.05  # quick runs travel together, so that handing them out costs little

Key = TypeVar("Key")
Outcomes = list[Outcome | None]


class Workers(Protocol):
    @property
    def is_local(self) -> bool: ...

    def capacity(self) -> int:
        """How many tasks to hand over at once."""

    def submit(self, task: Callable[[], Outcomes], when_done: Callable[[Outcomes | BaseException], None]) -> None:
        """`when_done` is called from another thread."""


class _Waiting(NamedTuple, Generic[Key]):
    rank: int
    arrival: int
    key: Key
    job: Job


class Pool(Generic[Key]):
    """Runs start in the order of their ranks. Each is known by a key of the caller's."""

    def __init__(self, emulator: Emulator, workers: Workers) -> None:
        self._emulator, self._workers = emulator, workers
        self._lock = threading.RLock()
        self._waiting: list[_Waiting[Key]] = []
        self._arrivals = itertools.count()
        self._capacity = self._busy = 0
        self._ended: queue.SimpleQueue[tuple[list[Key], Outcomes | BaseException]] = queue.SimpleQueue()
        self._deadline = math.inf
        self._cancelled = threading.Event()
        self._timer: threading.Timer | None = None

    def submit(self, runs: Iterable[tuple[int, Key, Request]]) -> None:
        """Each run is a rank, a key and a request."""
        waiting = [
            _Waiting(rank, next(self._arrivals), key, Job(request, self._emulator.cost(*request[:2])))
            for rank, key, request in runs
        ]
        capacity = self._workers.capacity()
        with self._lock:
            self._capacity = capacity
            for one in waiting:
                heapq.heappush(self._waiting, one)
            self._dispatch()

    def ended(self) -> list[tuple[Key, Outcome | None]]:
        """Wait for a run to end or for `wake`, and give all that have ended. None is for one that was called off."""
        batches = [self._ended.get()]
        while not self._ended.empty():
            batches.append(self._ended.get())
        ended: list[tuple[Key, Outcome | None]] = []
        errors = []
        for keys, outcomes in batches:
            if isinstance(outcomes, BaseException):
                errors.append(outcomes)
            else:
                ended += zip(keys, outcomes, strict=True)
        if errors and not ended:
            raise errors[0]
        if errors:  # the caller stores what has finished, and meets the error in its next call
            self._ended.put(([], errors[0]))
        return ended

    def wake(self) -> None:
        """End the wait of another thread in `ended`."""
        self._ended.put(([], []))

    def allow(self, seconds: float) -> None:
        """From now on, call off the runs that would not end within this time."""
        with self._lock:
            self._stop_timer()
            if self._cancelled.is_set():
                self._cancelled = threading.Event()
            self._deadline = time.time() + seconds
            if math.isfinite(seconds):
                self._timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._cancelled.set)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        """Call off all runs."""
        with self._lock:
            self._waiting.clear()
            self._cancelled.set()
            self._stop_timer()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _dispatch(self) -> None:
        # An event cannot cross to another machine; runs there end by their own deadlines.
        signal = self._cancelled if self._workers.is_local else None
        while self._waiting and self._busy < self._capacity:
            batch = self._next_batch()
            self._busy += 1
            task = partial(run_batch, self._emulator, [one.job for one in batch], self._deadline, signal)
            self._workers.submit(task, partial(self._see_end, [one.key for one in batch]))

    def _next_batch(self) -> list[_Waiting[Key]]:
        batch = [heapq.heappop(self._waiting)]
        batch_s = batch[0].job.cost.seconds
        while self._waiting and batch_s < BATCH_SECONDS and not self._emulator.is_real_time:
            batch.append(heapq.heappop(self._waiting))
            batch_s += batch[-1].job.cost.seconds
        return batch

    def _see_end(self, keys: list[Key], outcomes: Outcomes | BaseException) -> None:
        self._ended.put((keys, outcomes))
        with self._lock:
            self._busy -= 1
            try:
                self._dispatch()
            except Exception as error:  # in this thread, nobody would see it
                self._ended.put(([], error))
