"""Makes the runs that a ledger still needs, and stores each as it finishes."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable

from emulators.base import OK, Emulator
from emulators.launch import Launcher, Request, seed_of
from emulators.registry import make_emulator
from loop.core.progress import Progress
from loop.core.settings import Settings
from loop.storage.ledger import Ledger
from loop.storage.store import RunRow
from scenarios.errors import InputError, located

RECENT_RUNS = 20
MAX_RECENT_FAILURES = 10
MAX_SCHEME_FAILURES = 5  # in a row


class FailuresError(InputError):
    """Runs keep failing, so going on would only spend the budget."""


def make_launcher(settings: Settings, emulator: Emulator | None = None) -> Launcher:
    """A launcher that is known to be able to run every scheme on the whole space."""
    emulator = emulator or make_emulator(settings.emulator, settings.schemes, settings.host)
    with located(f"the emulator {emulator.name} cannot run this study"):
        for scenario in settings.space.extremes():
            for scheme in settings.label.schemes:
                emulator.cost(scenario, scheme)
    return Launcher(emulator, settings.host.jobs, settings.host.scheduler)


def label_pending(
    ledger: Ledger,
    launcher: Launcher,
    seed: int,
    progress: Progress,
    limits: tuple[float, float] = (math.inf, math.inf),
    deadline: float = math.inf,
    on_stored: Callable[[], None] = lambda: None,
) -> None:
    """Run in waves until every label is settled, or `limits` (runs, training scenarios) or `deadline` forbid."""
    emulator, watch = launcher.emulator, _FailureWatch()
    while wanted := ledger.next_runs(*limits):
        requests = [_request(ledger, scenario, scheme, seed) for scenario, scheme in wanted]
        progress.begin(f"emulating on {emulator.name}", len(requests))
        made = 0
        with contextlib.closing(launcher.run(requests, deadline - time.monotonic())) as batches:
            for batch in batches:
                runs = [
                    RunRow(
                        *wanted[index],
                        emulator.name,
                        emulator.version,
                        requests[index].seed,
                        outcome.status,
                        outcome.throughput_mbps,
                        outcome.delay_p95_ms,
                        outcome.loss_observed,
                        outcome.detail,
                    )
                    for index, outcome in batch
                ]
                with ledger.store.transaction():
                    ledger.record(runs)
                    on_stored()
                made += len(runs)
                progress.advance(len(runs))
                watch.see(runs)
        if made < len(requests):
            break
    ledger.note_skipped(emulator.name)


def _request(ledger: Ledger, scenario: int, scheme: str, seed: int) -> Request:
    row = ledger.rows[scenario]
    return Request(ledger.scenarios[scenario], scheme, seed_of(seed, row.conditions, row.role, scheme))


class _FailureWatch:
    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=RECENT_RUNS)
        self._streaks: dict[str, int] = {}

    def see(self, runs: list[RunRow]) -> None:
        for run in runs:
            has_failed = run.status != OK
            self._recent.append(has_failed)
            self._streaks[run.scheme] = self._streaks.get(run.scheme, 0) + 1 if has_failed else 0
            if sum(self._recent) >= MAX_RECENT_FAILURES or self._streaks[run.scheme] >= MAX_SCHEME_FAILURES:
                raise FailuresError(f"runs keep failing; the last was {run.scheme}, {run.status}: {run.detail}")
