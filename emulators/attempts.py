"""What a worker does with a run: it waits for room on its host, tries, and tries again if that may help."""

import shlex
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from emulators import admission
from emulators.base import FELL_BEHIND, INTERRUPTED, OK, RIG_FAILED, SKIPPED, Cost, Emulator, Outcome, cancellation
from scenarios.network import Scenario

ATTEMPTS = 3
ROOM_FACTOR = 3  # on the cores that a run reserves, each time that the host has fallen behind


class Request(NamedTuple):
    scenario: Scenario
    scheme: str
    seed: int


class Job(NamedTuple):
    request: Request
    cost: Cost


def run_batch(
    emulator: Emulator, batch: list[Job], deadline: float, signal: threading.Event | None
) -> list[Outcome | None]:
    """None for a run that was called off."""
    cancelled = signal or threading.Event()
    token = cancellation.set(cancelled)
    try:
        return [_attempt(emulator, job, deadline, cancelled) for job in batch]
    finally:
        cancellation.reset(token)


def _attempt(emulator: Emulator, job: Job, deadline: float, cancelled: threading.Event) -> Outcome | None:
    """None if the run was called off. Only a real run is retried: any other would fail in the same way."""
    outcome = None
    cores = job.cost.cores if emulator.is_real_time else 0.0
    for _ in range(ATTEMPTS if emulator.is_real_time else 1):
        with admission.THIS_HOST.admit(cores):
            if cancelled.is_set() or time.time() + job.cost.seconds > deadline:
                break
            outcome = emulator.run(*job.request)
        if outcome.status == OK:
            return outcome
        if outcome.status == FELL_BEHIND:
            cores *= ROOM_FACTOR
    if outcome is None or cancelled.is_set():
        return None
    if outcome.status in (INTERRUPTED, SKIPPED):  # a study would ask for it again without end, and past any budget
        outcome = Outcome(RIG_FAILED, detail=f"the answer was '{outcome.status}' {outcome.detail}".strip())
    command = f"{repeat_command(emulator, job.request)}  # add any --study and --controller"
    return replace(outcome, detail=f"{outcome.detail}; to repeat: {command}")


def repeat_command(emulator: Emulator, request: Request, options: Sequence[str] = ("--keep-logs=logs",)) -> str:
    conditions = [f"--set={name}={value}" for name, value in request.scenario.items()]
    words = ["aleloop", "emulate", f"--emulator={emulator.name}", f"--schemes={request.scheme}", *conditions]
    return shlex.join([*words, f"--seed={request.seed}", *options])
