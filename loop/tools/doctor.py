"""Tries each emulator for real, and says what is missing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from emulators.base import OK, Emulator
from emulators.registry import EMULATORS, make_emulator
from loop.core.progress import QUIET, Progress
from loop.core.settings import Host
from scenarios.errors import InputError, require_known
from scenarios.network import BULK

TRIAL = {"rate_mbps": 6, "delay_ms": 10, "duration_s": 2}
TRIAL_SCHEMES = ("cubic", "scream")
RATE_LADDER_MBPS = (25, 60, 120, 250, 500, 1000)
TRUE_SHARE = 0.9  # of the rate, which one Cubic flow must reach on a clean link


class Diagnosis(NamedTuple):
    emulator: str
    works: bool
    message: str
    highest_rate_mbps: float | None = None


def doctor(emulators: Sequence[str] = (), progress: Progress = QUIET, **host: Any) -> list[Diagnosis]:
    """`host` takes `pantheon` and `command`. The rate is measured only on an emulator with real bulk flows."""
    options = Host.parse({name: value for name, value in host.items() if value is not None})
    require_known("emulator", emulators, EMULATORS)
    diagnoses = []
    for name in emulators or EMULATORS:
        progress.begin(f"trying {name}")
        try:
            diagnoses.append(_try(make_emulator(name, options=options), progress))
        except InputError as error:
            diagnoses.append(Diagnosis(name, False, str(error)))
    return diagnoses


def _try(emulator: Emulator, progress: Progress) -> Diagnosis:
    emulator.check()
    traits = EMULATORS[emulator.name]
    for scheme in traits.schemes or TRIAL_SCHEMES:
        emulator.cost(TRIAL, scheme)
        outcome = emulator.run(TRIAL, scheme, 0)
        if outcome.status != OK:
            return Diagnosis(emulator.name, False, f"a run of {scheme} failed: {outcome.status}: {outcome.detail}")
    if traits.is_simulated or not traits.knows_networks:
        return Diagnosis(emulator.name, True, "works")
    if BULK not in traits.workloads:
        return Diagnosis(emulator.name, True, f"works (version {emulator.version})")
    highest_mbps: float = TRIAL["rate_mbps"]
    for rate_mbps in RATE_LADDER_MBPS:
        progress.begin(f"trying {emulator.name} at {rate_mbps} Mbit/s")
        outcome = emulator.run({"rate_mbps": rate_mbps, "delay_ms": 5, "queue_bdp": 3, "duration_s": 3}, "cubic", 0)
        if (outcome.throughput_mbps or 0) < TRUE_SHARE * rate_mbps:
            break
        highest_mbps = rate_mbps
    return Diagnosis(
        emulator.name, True, f"works, and is true up to {highest_mbps} Mbit/s for one run alone", highest_mbps
    )
