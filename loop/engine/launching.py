"""Puts an emulator between the loop's `ask` and its `tell`."""

import contextlib
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence

from emulators.base import Emulator
from emulators.launch import Launcher, Request
from emulators.registry import make_emulator
from loop.core.progress import Progress
from loop.core.settings import Settings
from loop.core.states import RunState
from loop.engine.closed_loop import Loop, RunResult
from loop.engine.wanted import WantedRun
from loop.storage.ledger import Ledger
from loop.storage.rows import RunRow
from scenarios.errors import located, require_known

# So many failures in a row stop a study. A scheme that has worked may fail in a whole region, so it gets more.
MAX_FAILURES_OF_UNPROVEN_SCHEME = 10
MAX_FAILURES_OF_SCHEME = 40
MAX_FAILURES_OF_ALL = 20

logger = logging.getLogger(__name__)


def make_launcher(settings: Settings, emulator: Emulator | None = None) -> Launcher:
    """A launcher that is known to be able to run every scheme on the whole space, and to report what is scored."""
    is_built_in = emulator is None
    emulator = emulator or make_emulator(settings.emulator, settings.schemes, settings.host)
    with located(f"the emulator {emulator.name} cannot run this study"):
        if is_built_in and settings.traits.metrics:
            require_known("metric", settings.label.needed_metrics, settings.traits.metrics)
        for scenario in settings.space.extremes():
            for scheme in settings.label.schemes:
                emulator.cost(scenario, scheme)
    return Launcher(emulator, settings.host.jobs, settings.host.scheduler)


def launch(
    launcher: Launcher, wanted: Sequence[WantedRun], progress: Progress, seconds_left: float = math.inf
) -> Generator[list[RunResult], None, None]:
    """Make the runs, and yield their results as they finish. Those that would not end in time are left out."""
    emulator = launcher.emulator
    requests = [Request(run.scenario, run.scheme, run.seed) for run in wanted]
    progress.begin(f"emulating on {emulator.name}", len(requests))
    with contextlib.closing(launcher.run(requests, seconds_left)) as batches:
        for batch in batches:
            finished = [(wanted[index], outcome) for index, outcome in batch]
            yield [
                RunResult(run.scenario_id, run.scheme, outcome, emulator.name, emulator.version, run.seed)
                for run, outcome in finished
            ]
            progress.advance(len(batch))


def drive(loop: Loop, launcher: Launcher, on_wave: Callable[[int, float], None] = lambda runs, seconds: None) -> None:
    """Run the loop until it stops. `on_wave` is told how many runs each `ask` wanted, and how long they took."""
    watch = FailureWatch(loop.ledger)
    while wanted := loop.ask():
        began, made = time.monotonic(), 0
        with contextlib.closing(launch(launcher, wanted, loop.progress, loop.clock.deadline - began)) as batches:
            for results in batches:
                loop.tell(results)
                made += len(results)
                if message := watch.complaint(results):
                    loop.give_up(message)
                    return
        logger.debug("%d of %d runs in %.1f s", made, len(wanted), time.monotonic() - began)
        if made < len(wanted):
            loop.clock.expire()
        else:
            on_wave(made, time.monotonic() - began)


class FailureWatch:
    """Tells a broken set-up, on which going on would only spend the budget, from a scheme that fails somewhere."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._proven = {run.scheme for run in ledger.runs.values() if run.state == RunState.OK}
        self._streaks: Counter[str] = Counter()
        self._streak_of_all = 0

    def complaint(self, results: Sequence[RunResult]) -> str | None:
        """Why to stop, if the stored runs of these results are reason to."""
        for result in results:
            run = self._ledger.runs[result.scenario_id, result.scheme]
            if self._is_one_too_many(run):
                return f"runs keep failing; the last was {run.scheme}, {run.status}: {run.detail}"
        return None

    def _is_one_too_many(self, run: RunRow) -> bool:
        if run.state == RunState.OK:
            self._proven.add(run.scheme)
            self._streaks[run.scheme] = self._streak_of_all = 0
            return False
        self._streaks[run.scheme] += 1
        self._streak_of_all += 1
        most = MAX_FAILURES_OF_SCHEME if run.scheme in self._proven else MAX_FAILURES_OF_UNPROVEN_SCHEME
        return self._streaks[run.scheme] >= most or self._streak_of_all >= MAX_FAILURES_OF_ALL
