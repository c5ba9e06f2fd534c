"""The loop for a measurement instead of a model: it asks for two schemes in each of some scenarios, in their order."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from emulators.launch import Launcher, seed_of
from loop.core.progress import Progress
from loop.core.settings import Settings
from loop.engine.draws import DrawLoop
from loop.engine.emulation import NO_EMULATION, Emulation
from loop.engine.launching import drive
from loop.engine.wanted import WantedRun
from loop.storage import database, resuming
from loop.storage.ledger import Ledger
from loop.storage.rows import RunRow
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.network import Scenario, on_trace, with_link_seed


class Pair(NamedTuple):
    draw: int
    scenario: Scenario
    new: str
    old: str
    trace: str | None = None  # that the scenario's link stands for

    @property
    def network(self) -> Scenario:
        """What is run."""
        return on_trace(self.scenario, self.trace) if self.trace else with_link_seed(self.scenario, seed_of(self.draw))


Plan = Callable[[Sequence[Pair]], Sequence[Pair]]
"""Given the pairs that were wanted so far, which are all finished: those that are wanted now."""


class PairedLoop(DrawLoop):
    """A run is kept under its draw and its scheme, so it serves again when other schemes are compared there."""

    def __init__(self, ledger: Ledger, launcher: Launcher, progress: Progress) -> None:
        super().__init__(ledger, launcher, progress)
        self._pairs: Sequence[Pair] = []
        self._plan: Plan = lambda pairs: pairs

    @staticmethod
    @contextlib.contextmanager
    def open(folder: Path, settings: Settings, launcher: Launcher, progress: Progress) -> Iterator["PairedLoop"]:
        with database.writing(folder, settings=settings.model_dump(mode="json")) as store:
            resuming.go_on_with(store, settings, launcher.emulator)
            yield PairedLoop(Ledger(store, settings), launcher, progress)

    def measure(self, plan: Plan) -> Sequence[Pair]:
        """Make runs until the plan wants no more pairs than it has. Returns those."""
        self._pairs, self._plan = [], plan
        drive(self, self.launcher)
        if stopped := self.store.stopped():
            raise InputError(f"{self.launcher.emulator.name}: {stopped.message}")
        return self._pairs

    def ask(self, emulation: Emulation = NO_EMULATION) -> list[WantedRun]:
        while not (wanted := self._unfinished(self._pairs)):
            pairs = self._plan(self._pairs)
            if len(pairs) == len(self._pairs):
                break
            self._enter(pairs)
            self._pairs = pairs
        return wanted

    def is_finished(self, pair: Pair) -> bool:
        return self._is_entered(pair) and not self._unfinished([pair])

    def differences(self, pairs: Sequence[Pair]) -> Floats:
        """The new scheme's score less the old one's. All of these pairs must be finished."""
        runs = self.runs(pairs)
        return self.run_differences(runs[::2], runs[1::2])

    def runs(self, pairs: Sequence[Pair]) -> list[RunRow]:
        return [self.ledger.runs[self._id_of(pair), scheme] for pair in pairs for scheme in (pair.new, pair.old)]

    def forget_failures(self, pairs: Sequence[Pair]) -> None:
        """For when the set-up was broken, so that they are asked for again."""
        self._ask_again(self.runs(pairs))

    def _unfinished(self, pairs: Sequence[Pair]) -> list[WantedRun]:
        wanted = []
        for pair in pairs:
            scenario_id = self._id_of(pair)
            for scheme in (pair.new, pair.old):
                if not self.ledger.state(scenario_id, scheme).is_finished:
                    seed = seed_of(self.ledger.settings.seed, "paired", pair.draw, scheme)
                    wanted.append(WantedRun(scenario_id, pair.network, scheme, seed))
        return wanted
