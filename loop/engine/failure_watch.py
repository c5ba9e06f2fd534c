"""Tells a broken set-up, on which going on would only spend the budget, from a scheme that fails somewhere."""

from collections import defaultdict
from collections.abc import Iterable

from emulators.base import OK
from emulators.launch import Launcher, Request
from loop.core.states import RunState
from loop.engine.wanted import network_of
from loop.storage.ledger import Ledger, RunKey
from loop.storage.rows import ELSEWHERE, RunRow

SUSPICIOUS_STREAK = 20  # failures in a row, of one scheme or of all


class FailureWatch:
    """After a streak of failures, it repeats a run that once worked. If that works again, the failures are evidence.

    If it does not, or if there is no such run, the set-up is taken to be broken. The streak's runs then say nothing of
    their schemes: they are marked as interrupted, keep their causes, and are asked for again.
    """

    def __init__(self, ledger: Ledger, launcher: Launcher) -> None:
        self._ledger, self._launcher = ledger, launcher
        own_runs = [run for run in ledger.runs.values() if run.version != ELSEWHERE]
        self._last_good = {run.scheme: run for run in own_runs if run.state == RunState.OK}
        # These do not count towards a streak again, or a scheme that works in few places would never get to one.
        self._retried = {(run.scenario, run.scheme) for run in own_runs if run.state == RunState.INTERRUPTED}
        self._streaks: dict[str, list[RunKey]] = defaultdict(list)
        self._streak_of_all = 0

    def complaint(self, keys: Iterable[RunKey]) -> str | None:
        """Why to stop, if these runs, which have just been stored, are reason to."""
        runs = [self._ledger.runs[key] for key in keys]
        for run in runs:
            self._count(run)
        for run in reversed(runs):
            if self._is_suspicious(run.scheme) and not self._works_again(run.scheme):
                self._void_streaks()
                return f"runs keep failing; the last was {run.scheme}, {run.status}: {run.detail}"
        return None

    def _count(self, run: RunRow) -> None:
        key = run.scenario, run.scheme
        if run.state == RunState.OK:
            self._last_good[run.scheme] = run
            self._end_streak(run.scheme)
        else:
            self._streaks[run.scheme].append(key)
            self._streak_of_all += key not in self._retried

    def _is_suspicious(self, scheme: str) -> bool:
        new_failures = sum(key not in self._retried for key in self._streaks[scheme])
        return new_failures > 0 and max(new_failures, self._streak_of_all) >= SUSPICIOUS_STREAK

    def _works_again(self, scheme: str) -> bool:
        """The result is not stored."""
        if (good := self._last_good.get(scheme)) is None:
            return False
        request = Request(network_of(self._ledger, good.scenario), scheme, good.seed or 0)
        works = all(outcome.status == OK for batch in self._launcher.run([request]) for _, outcome in batch)
        if works:
            self._end_streak(scheme)
        return works

    def _end_streak(self, scheme: str) -> None:
        self._streaks[scheme].clear()
        self._streak_of_all = 0

    def _void_streaks(self) -> None:
        runs = [self._ledger.runs[key] for streak in self._streaks.values() for key in streak]
        self._ledger.record([run._replace(state=RunState.INTERRUPTED) for run in runs])
