"""Makes many runs in parallel, with joblib."""

import contextlib
import hashlib
import math
import shlex
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import joblib

from emulators import admission, cluster
from emulators.base import FELL_BEHIND, OK, Cost, Emulator, Outcome, cancellation
from scenarios.network import Scenario

ATTEMPTS = 3
REAL_TIME_RUNS_PER_CORE = 8
BATCH_SECONDS = 0.05  # quick runs travel together, so that handing them out costs little


class Request(NamedTuple):
    scenario: Scenario
    scheme: str
    seed: int


Finished = tuple[int, Outcome]
"""A request's index, and what came of it."""


def seed_of(*parts: object) -> int:
    """A run's own seed, which does not depend on what else is run, or in what order."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=4).digest())


@dataclass(frozen=True)
class Launcher:
    emulator: Emulator
    jobs: int | None = None  # at most this many runs at once; by default, what the host can bear
    scheduler: str | None = None  # the address of a Dask cluster to run on instead

    def run(self, requests: Sequence[Request], seconds_left: float = math.inf) -> Generator[list[Finished], None, None]:
        """Yield runs as they finish. A run that would not end in the time left is not made."""
        deadline = time.time() + seconds_left
        cancelled = threading.Event()
        timer = threading.Timer(min(seconds_left, threading.TIMEOUT_MAX), cancelled.set)
        timer.daemon = True
        timer.start()
        with self._backend():
            # An event cannot cross to another machine; runs there end by their own deadlines.
            signal = None if self.scheduler else cancelled
            in_flight = self.jobs if self.scheduler and self.jobs else "2*n_jobs"
            parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1, pre_dispatch=in_flight)
            batches = parallel(
                joblib.delayed(_run_batch)(self.emulator, batch, deadline, signal)
                for batch in self._batches(requests, seconds_left)
            )
            try:
                for batch in batches:  # noqa: UP028 - `yield from` would close it before the runs are cancelled
                    yield batch
            finally:
                cancelled.set()
                timer.cancel()
                with warnings.catch_warnings(action="ignore"):  # joblib remarks on the tasks that it drops
                    batches.close()

    def check(self) -> None:
        """Raise an InputError unless every machine that will make runs is ready to."""
        if self.scheduler:
            cluster.check_workers(self.scheduler, self.emulator)
        else:
            self.emulator.check()

    def _backend(self) -> contextlib.AbstractContextManager[object]:
        if self.scheduler:
            return cluster.dask_backend(self.scheduler)
        return joblib.parallel_config("threading", n_jobs=self._threads)  # type: ignore[no-any-return]

    def seconds_for(self, requests: Sequence[Request]) -> float:
        """About how long these runs would take."""
        costs = [self.emulator.cost(request.scenario, request.scheme) for request in requests]
        packed_s = sum(cost.seconds * self._share_of_host(cost) for cost in costs)
        return max([packed_s] + [cost.seconds for cost in costs])

    def most_seconds_for(self, requests: Sequence[Request]) -> float:
        """How long these runs take if every attempt lasts until its deadline: Graham's bound for list scheduling.

        On `command`, whose runs are all alike to the launcher, the bound always holds. A run without a deadline
        counts with its estimate.
        """
        costs = [self.emulator.cost(request.scenario, request.scheme) for request in requests]
        attempts = ATTEMPTS if self.emulator.is_real_time else 1
        longest_s = [attempts * (cost.deadline_s or cost.seconds) for cost in costs]
        shares = [self._share_of_host(cost) for cost in costs]
        packed_s = sum(seconds * share for seconds, share in zip(longest_s, shares, strict=True))
        last_s = max((seconds * (1 - share) for seconds, share in zip(longest_s, shares, strict=True)), default=0.0)
        return packed_s + last_s

    def _share_of_host(self, cost: Cost) -> float:
        return max(min(cost.cores / admission.THIS_HOST.cores, 1.0), 1 / self._threads)

    @property
    def _threads(self) -> int:
        per_core = REAL_TIME_RUNS_PER_CORE if self.emulator.is_real_time else 1
        return self.jobs or per_core * int(admission.THIS_HOST.cores)

    def _batches(self, requests: Sequence[Request], seconds_left: float) -> Iterator[list["_Job"]]:
        jobs = (_Job(i, request, self.emulator.cost(*request[:2])) for i, request in enumerate(requests))
        if self.emulator.is_real_time:
            # When time may run out, scenarios must finish one by one; else the order is ours to choose.
            has_time = seconds_left > 2 * self.seconds_for(requests)
            yield from ([job] for job in (_large_and_small_in_turn(jobs) if has_time else jobs))
            return
        batch, batch_s = [], 0.0
        for job in jobs:
            batch.append(job)
            batch_s += job.cost.seconds
            if batch_s >= BATCH_SECONDS or job.number == len(requests) - 1:
                yield batch
                batch, batch_s = [], 0.0


class _Job(NamedTuple):
    number: int
    request: Request
    cost: Cost


def _large_and_small_in_turn(jobs: Iterable[_Job]) -> Iterator[_Job]:
    """Small runs fill the room beside large ones, and no large one is left to run alone at the end."""
    waiting = deque(sorted(jobs, key=lambda job: job.cost.cores))
    while waiting:
        yield waiting.pop()
        if waiting:
            yield waiting.popleft()


def _run_batch(
    emulator: Emulator, batch: list[_Job], deadline: float, signal: threading.Event | None
) -> list[Finished]:
    cancelled = signal or threading.Event()
    token = cancellation.set(cancelled)
    try:
        outcomes = [_attempt(emulator, job, deadline, cancelled) for job in batch]
    finally:
        cancellation.reset(token)
    return [(job.number, outcome) for job, outcome in zip(batch, outcomes, strict=True) if outcome]


def _attempt(emulator: Emulator, job: _Job, deadline: float, cancelled: threading.Event) -> Outcome | None:
    """None if the run was called off. Only a real run is retried: any other would fail in the same way."""
    outcome, cores = None, job.cost.cores * emulator.is_real_time
    for _ in range(ATTEMPTS if emulator.is_real_time else 1):
        with admission.THIS_HOST.admit(cores):
            if cancelled.is_set() or time.time() + job.cost.seconds > deadline:
                break
            outcome = emulator.run(*job.request)
        if outcome.status == OK:
            return outcome
        if outcome.status == FELL_BEHIND:
            cores *= 3
    if outcome is None or cancelled.is_set():
        return None
    return replace(outcome, detail=f"{outcome.detail}; to repeat: {repeat_command(emulator, job.request)}")


def repeat_command(emulator: Emulator, request: Request, options: Sequence[str] = ("--keep-logs=logs",)) -> str:
    conditions = [f"--set={name}={value}" for name, value in request.scenario.items()]
    words = ["aleloop", "emulate", f"--emulator={emulator.name}", f"--schemes={request.scheme}", *conditions]
    return shlex.join([*words, f"--seed={request.seed}", *options])
