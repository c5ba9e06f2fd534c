"""Keeps a pool of workers busy for a loop: as soon as a scenario's runs end, it starts those that they call for."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from emulators import admission
from emulators.attempts import Request
from emulators.launch import Launcher
from emulators.pool import Pool
from loop.core.threads import at_most_threads
from loop.engine.closed_loop import Loop, RunResult
from loop.engine.emulation import Emulation
from loop.engine.failure_watch import FailureWatch
from loop.engine.wanted import WantedRun

LAGGING_RANK = 2**32  # above any scenario's id, so that due runs start first
LEARNING_SHARE = 0.5  # of a host's cores, while it also makes runs in real time


class BrokenSetUpError(Exception):
    """Runs keep failing."""


class Feeder(Emulation):
    """Only one thread at a time works with the loop: the caller's, or during `meanwhile` one of the feeder's own."""

    def __init__(self, loop: Loop, launcher: Launcher, pool: Pool[WantedRun]) -> None:
        self.made = 0
        self._loop, self._launcher, self._pool = loop, launcher, pool
        self._watch = FailureWatch(loop.ledger, launcher)
        self._under_way: dict[int, int] = {}  # for each scenario, how many of its runs

    def start(self, wanted: Sequence[WantedRun]) -> None:
        self._pool.allow(self._loop.clock.deadline - time.monotonic())
        self._submit(wanted)

    def make_due(self, wanted: Sequence[WantedRun]) -> None:
        """Start these runs, and wait for the scenarios that are due."""
        self.start(wanted)
        self._await({run.scenario_id for run in wanted if run.is_due})

    def finish(self) -> None:
        while self._under_way:
            self._await(set(self._under_way))

    @contextlib.contextmanager
    def meanwhile(self) -> Iterator[None]:
        if not self._under_way:
            yield
            return
        with _in_background(self._take_ended, self._pool.wake, self._pool.close), self._room_to_learn():
            yield

    @contextlib.contextmanager
    def _room_to_learn(self) -> Iterator[None]:
        """Runs in real time give wrong numbers if they lack CPU, so learning is admitted to the host as they are."""
        if self._launcher.scheduler or not self._launcher.emulator.is_real_time:
            yield
            return
        cores = max(int(LEARNING_SHARE * admission.THIS_HOST.cores), 1)
        with admission.THIS_HOST.admit(cores, goes_first=True), at_most_threads(cores):
            yield

    def _await(self, scenarios: set[int]) -> None:
        progress = self._loop.progress
        progress.begin(f"emulating on {self._launcher.emulator.name}", len(scenarios))
        while left := scenarios.intersection(self._under_way):
            progress.advance(len(scenarios) - len(left))
            scenarios = left
            self._take_ended()

    def _submit(self, wanted: Sequence[WantedRun]) -> None:
        """Due scenarios go first, in their order. One with runs under way gets no more, since those may settle it."""
        fresh = [run for run in wanted if run.scenario_id not in self._under_way]
        if fresh and self._loop.clock.is_up:
            self._loop.clock.expire()  # so that no later change of the deadline leaves them out unnoticed
            return
        for run in fresh:
            self._under_way[run.scenario_id] = self._under_way.get(run.scenario_id, 0) + 1
        self._pool.submit(
            (
                run.scenario_id if run.is_due else run.scenario_id + LAGGING_RANK,
                run,
                Request(run.scenario, run.scheme, run.seed),
            )
            for run in fresh
        )

    def _take_ended(self) -> None:
        """Wait for runs to end, store them, and start those that their scenarios need next."""
        ended, emulator = self._pool.ended(), self._launcher.emulator
        results = [RunResult.of(run, outcome, emulator) for run, outcome in ended if outcome]
        if results:
            self._loop.tell(results)
            self.made += len(results)
        if len(results) < len(ended):  # some were called off, since they would not end in time
            self._loop.clock.expire()
        if message := self._watch.complaint(result.key for result in results):
            raise BrokenSetUpError(message)

        idle = []
        for run, _ in ended:
            self._under_way[run.scenario_id] -= 1
            if not self._under_way[run.scenario_id]:
                del self._under_way[run.scenario_id]
                idle.append(run.scenario_id)
        if idle:
            self._submit(self._loop.follow_ups(idle))


@contextlib.contextmanager
def _in_background(step: Callable[[], None], wake: Callable[[], None], on_error: Callable[[], None]) -> Iterator[None]:
    """Repeat `step` in another thread during the block. `wake` ends a step that waits. An error is raised later."""
    is_over = threading.Event()
    errors: list[BaseException] = []

    def repeat() -> None:
        try:
            while not is_over.is_set():
                step()
        except BaseException as error:
            errors.append(error)
            on_error()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        wake()
        thread.join()
    if errors:
        raise errors[0]
