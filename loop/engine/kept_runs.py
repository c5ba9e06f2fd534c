"""Keeps a batch of simulated runs in the user's cache folder, so that the next command need not make them again.

A batch is found by a digest of all that its outcomes depend on, so the folder saves time and changes no result.
"""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import platformdirs

from emulators.base import INTERRUPTED, OK, RIG_FAULTS, Emulator, Fingerprinting, Outcome
from loop.core.settings import Settings
from loop.engine.closed_loop import RunResult
from loop.engine.wanted import WantedRun
from loop.storage.resuming import trace_digests
from scenarios.errors import InputError
from scenarios.files import replacing

MAX_BATCHES = 20  # of about 1 MB each; the oldest make way


class KeptRuns:
    """The place of one batch. An emulator that cannot tell when its schemes' code changes has none."""

    def __init__(self, settings: Settings, emulator: Emulator, wanted: Sequence[WantedRun]) -> None:
        self._emulator, self._wanted = emulator, wanted
        self._path: Path | None = None
        if isinstance(emulator, Fingerprinting):
            fingerprints = [emulator.fingerprint(name) for name in (*settings.label.schemes, *settings.competitors)]
            digest = _digest(settings, [self._emulator.name, self._emulator.version, *fingerprints], wanted)
            self._path = cache_folder() / f"{digest}.json"

    def read(self) -> list[RunResult] | None:
        """None if the batch was not kept, or if its file is damaged."""
        if self._path is None:
            return None
        try:
            outcomes = [_outcome(*kept) for kept in json.loads(self._path.read_bytes())]
            return [RunResult.of(run, own, self._emulator) for run, own in zip(self._wanted, outcomes, strict=True)]
        except (OSError, ValueError, TypeError):
            return None

    def write(self, results: Sequence[RunResult]) -> None:
        """Nothing is kept if a run failed through the host's fault, or if the folder cannot be written."""
        if self._path is None or any(result.outcome.status in {*RIG_FAULTS, INTERRUPTED} for result in results):
            return
        outcome_of = {result.key: result.outcome for result in results}
        outcomes = [outcome_of[run.scenario_id, run.scheme] for run in self._wanted]
        with contextlib.suppress(OSError, InputError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path) as scratch:
                scratch.write_text(json.dumps([(outcome.status, outcome.metrics) for outcome in outcomes]))
            oldest_first = sorted(self._path.parent.glob("*.json"), key=lambda path: path.stat().st_mtime)
            for path in oldest_first[:-MAX_BATCHES]:
                path.unlink()


def cache_folder() -> Path:
    return platformdirs.user_cache_path("aleloop") / "sim-first"


def _digest(settings: Settings, code: Sequence[str], wanted: Sequence[WantedRun]) -> str:
    from emulators.compiled import sources_digest  # Numba is slow to load

    releases = [version(package) for package in ("aleloop", "numpy", "numba")]
    runs = [(run.scenario, run.scheme, run.seed) for run in wanted]
    terms = [releases, sources_digest(), code, settings.schemes, trace_digests(settings), runs]
    return hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()[:32]


def _outcome(status: str, metrics: dict[str, float]) -> Outcome:
    if status != OK:
        return Outcome(str(status))
    return Outcome.of({name: float(value) for name, value in dict(metrics).items()})
