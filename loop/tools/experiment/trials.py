"""The loop for an experiment: it asks for given runs, and those of one draw share a seed (common random numbers)."""

import contextlib
from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

from emulators.base import Outcome
from emulators.launch import Launcher, Request, seed_of
from loop.core.progress import QUIET, Progress
from loop.engine.draws import DrawLoop
from loop.engine.emulation import NO_EMULATION, Emulation
from loop.engine.forecast import PACKING
from loop.engine.launching import launch
from loop.engine.wanted import WantedRun
from loop.storage.ledger import Ledger
from loop.storage.rows import RunRow
from scenarios.errors import InputError
from scenarios.network import Scenario, with_link_seed
from scenarios.wording import duration


class Trial(NamedTuple):
    draw: int  # picks the seed, and is stored as the scenario's round
    scenario: Scenario
    scheme: str


class TrialLoop(DrawLoop):
    """A trial whose run is in the store is not made again, but counts in `runs_used` all the same.

    So a result does not depend on how often the command was interrupted.
    """

    def __init__(self, ledger: Ledger, launcher: Launcher, progress: Progress) -> None:
        super().__init__(ledger, launcher, progress)
        self._wanted: dict[tuple[int, str], WantedRun] = {}
        self._used: set[tuple[int, str]] = set()
        self._replays = 0

    @property
    def emulator(self) -> str:
        return self.launcher.emulator.name

    @property
    def runs_used(self) -> int:
        return len(self._used) + self._replays

    def ask(self, emulation: Emulation = NO_EMULATION) -> list[WantedRun]:
        return [run for key, run in self._wanted.items() if not self.ledger.state(*key).is_finished]

    def make(self, trials: Sequence[Trial]) -> list[RunRow]:
        """The run of each trial."""
        self._enter(trials)
        runs = [self._wanted_run(trial) for trial in trials]
        self._wanted = {(run.scenario_id, run.scheme): run for run in runs}
        self._used.update(self._wanted)
        if missing := self.ask():
            with contextlib.closing(launch(self.launcher, missing, QUIET)) as batches:
                for results in batches:
                    self.tell(results)
                    self.progress.advance(len(results))
        self.progress.advance(len(trials) - len(missing))
        return [self.ledger.runs[run.scenario_id, run.scheme] for run in runs]

    def announce(self, runs: int, typical: Sequence[Scenario], scheme: str) -> None:
        """Say how long so many runs may take, if they are real."""
        if runs and self.launcher.emulator.is_real_time:
            requests = [Request(scenario, scheme, 0) for scenario in islice(cycle(typical), runs)]
            seconds = self.launcher.seconds_for(requests) / PACKING
            time = f", in about {duration(seconds)}" if self.ledger.settings.traits.knows_networks else ""
            self.progress.say(f"This makes up to {runs:,} runs on {self.emulator}{time}. Ctrl-C keeps those that end.")

    def replay(self, runs: Sequence[RunRow]) -> list[Outcome]:
        """Make these runs again for their timelines, which no store keeps."""
        wanted = [
            self._seeded_run(run.scenario, self.ledger.scenarios[run.scenario], run.scheme, run.seed or 0)
            for run in runs
        ]
        self._replays += len(wanted)
        with contextlib.closing(launch(self.launcher, wanted, QUIET)) as batches:
            outcomes = {result.key: result.outcome for results in batches for result in results}
        return [outcomes[run.scenario, run.scheme] for run in runs]

    def broken(self, what_is_wrong: str, runs: Sequence[RunRow]) -> InputError:
        """The error for a set-up that gives no results. Its failed runs are asked for again next time."""
        failed = self._ask_again(runs)
        last = "".join(f"; the last failure was {run.scheme}, {failure_words(run)}" for run in failed[-1:])
        return InputError(f"{self.emulator}: {what_is_wrong}{last}")

    def _wanted_run(self, trial: Trial) -> WantedRun:
        seed = seed_of(self.ledger.settings.seed, "trial", trial.draw)
        return self._seeded_run(self._id_of(trial), trial.scenario, trial.scheme, seed)

    def _seeded_run(self, scenario_id: int, scenario: Scenario, scheme: str, seed: int) -> WantedRun:
        """The schemes of one draw share a seed, so it serves for a generated link too, as `emulate --seed` does."""
        network = with_link_seed(scenario, seed) if self.ledger.settings.has_generated_links else scenario
        return WantedRun(scenario_id, network, scheme, seed)


def failure_words(run: RunRow) -> str:
    """Without the launcher's command to repeat it, which knows nothing of the study file."""
    detail = run.detail.partition("; to repeat:")[0]
    return f"{run.status}: {detail}" if detail else run.status
