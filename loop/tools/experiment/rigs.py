"""The emulators of an experiment, and the stores of their runs. It searches on `sim`, and confirms on any other."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from emulators.base import Emulator, features_of_parameters
from emulators.launch import Launcher, Request
from emulators.registry import SIMULATOR, USERS_OWN
from emulators.transport.schemes import Schemes
from loop.core.progress import Progress
from loop.core.settings import Settings, SettingsSource, load_settings
from loop.engine.launching import make_launcher
from loop.engine.method import pop_object
from loop.storage import database, resuming
from loop.storage.ledger import Ledger
from loop.tools.experiment.trials import TrialLoop
from scenarios.errors import InputError
from scenarios.features import Feature
from scenarios.files import replacing, require_writable
from scenarios.network import VIDEO

RUNS_FOLDER = "runs"
MOST_RUNS = 50_000
UNUSED_RIVALS = ("cubic", "reno")  # a store's rule names two schemes, even if only one is run


class Rig(NamedTuple):
    settings: Settings
    launcher: Launcher


class Loops(NamedTuple):
    searching: TrialLoop
    confirming: TrialLoop | None  # if the user's emulator is another

    @property
    def runs_used(self) -> int:
        return sum(loop.runs_used for loop in self if loop)


@dataclass(frozen=True)
class Experiment:
    """What the user has asked for."""

    out: Path
    source: SettingsSource | None
    settings: Settings
    own_emulator: Emulator | None

    @staticmethod
    def of(
        out: str | Path, source: SettingsSource | None, schemes: Sequence[str], options: Mapping[str, Any]
    ) -> "Experiment":
        if database.holds_study(Path(out)):
            raise InputError(f"{out}: holds a study; name another folder for --out")
        options = dict(options)
        if own_emulator := pop_object(options, "emulator"):
            options["emulator"] = SIMULATOR if own_emulator.name == SIMULATOR else USERS_OWN
        return Experiment(Path(out), source, experiment_settings(source, schemes, options), own_emulator)

    @property
    def inputs(self) -> list[object]:
        return [self.source, *self.settings.input_paths, *self.settings.host.inputs]

    def max_runs(self, *, usual: int, least: int) -> int:
        max_runs = self.settings.stop.max_runs or usual
        if not least <= max_runs <= MOST_RUNS:
            raise InputError(f"--max-runs: should be from {least} to {MOST_RUNS:,}, not {max_runs:,}")
        return max_runs

    def rigs(self, schemes: Mapping[str, Mapping[str, Any]], more_features: Mapping[str, Feature]) -> list[Rig]:
        """The rig to search on, and then any other to confirm on. `schemes` holds the parameters of each."""
        settings = self.settings
        names = list(dict.fromkeys([*schemes, *UNUSED_RIVALS]))
        label = settings.label.model_dump() | {"candidate": names[0], "rivals": names[1:2], "tie_margin": 0.0}
        given = {
            "emulator": settings.emulator,
            "seed": settings.seed,
            "space": {**settings.space.features, **more_features},
            "label": label,
            "schemes": _with_bystanders(schemes, settings),
            "host": settings.host.model_dump(),
        }
        users = _rig(Settings.parse(given), list(schemes), self.own_emulator)
        if settings.traits.is_simulated or not settings.focus.sim_first:
            return [users]
        on_sim = {"emulator": SIMULATOR, "host": {"controllers": settings.host.controllers}}
        try:
            return [_rig(Settings.parse(given | on_sim), list(schemes), None), users]
        except InputError:  # the simulator lacks a scheme, a feature or a metric
            return [users]

    @contextlib.contextmanager
    def loops(self, rigs: Sequence[Rig], outputs: Sequence[str], progress: Progress) -> Iterator[Loops]:
        """Before any run, it checks the emulators, and that the files `outputs` may be written in `out`."""
        progress.begin("getting the emulator ready")
        for rig in rigs:
            rig.launcher.check()
        try:
            self.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.out}: cannot be the folder for --out: {error.strerror}") from None
        for name in outputs:
            require_writable(self.out / name, self.inputs)
        with contextlib.ExitStack() as stack:
            loops = [stack.enter_context(self._loop(rig, progress)) for rig in rigs]
            yield Loops(loops[0], loops[1] if len(loops) > 1 else None)

    def folder_of(self, settings: Settings, emulator: Emulator) -> Path:
        """Runs of another version, seed, space or trace go into another store, so unlike data is never mixed."""
        traces = sorted(resuming.trace_digests(settings).values())
        terms = (emulator.version, settings.seed, settings.space.dump(), traces, settings.label.needed_metrics)
        name = "".join(letter for letter in emulator.name if letter.isalnum())
        return self.out / RUNS_FOLDER / f"{name}-{hashlib.sha256(repr(terms).encode()).hexdigest()[:10]}"

    def write_json(self, name: str, data: Mapping[str, Any]) -> None:
        with replacing(self.out / name) as scratch:
            scratch.write_text(json.dumps(data, indent=2) + "\n", encoding="utf-8")

    @contextlib.contextmanager
    def _loop(self, rig: Rig, progress: Progress) -> Iterator[TrialLoop]:
        settings, launcher = rig
        folder = self.folder_of(settings, launcher.emulator)
        with database.writing(folder, settings=settings.model_dump(mode="json")) as store:
            resuming.go_on_with(store, settings, launcher.emulator)
            yield TrialLoop(Ledger(store, settings), launcher, progress)


def _rig(settings: Settings, schemes: Sequence[str], emulator: Emulator | None) -> Rig:
    requests = [Request(scenario, scheme, 0) for scenario in settings.space.extremes() for scheme in schemes]
    return Rig(settings, make_launcher(settings, emulator, requests))


def _with_bystanders(schemes: Mapping[str, Mapping[str, Any]], settings: Settings) -> dict[str, Mapping[str, Any]]:
    """Of the study's other schemes, the competitors stay. So do those that follow a feature, which is else unknown."""
    bystanders = {
        name: given
        for name, given in settings.schemes.items()
        if name in settings.competitors or features_of_parameters({name: given})
    }
    return bystanders | {name: given for name, given in schemes.items() if given}


def experiment_settings(source: SettingsSource | None, schemes: Sequence[str], options: dict[str, Any]) -> Settings:
    """Without a study file, schemes that are all made for video get the preset of that name."""
    settings = load_settings(source).changed(**options)
    if source is None and options.get("workload") is None and _are_for_video(settings, schemes):
        return Settings().changed(**options | {"workload": VIDEO})
    return settings


def _are_for_video(settings: Settings, names: Sequence[str]) -> bool:
    if not settings.traits.knows_networks:
        return False
    schemes = Schemes(settings.schemes, settings.host.controllers)
    scenario = next(settings.space.extremes())
    return all(name in schemes.names and schemes.resolve(name, scenario).code.is_for_video for name in names)
