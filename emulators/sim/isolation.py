"""Simulates users' controllers in processes of their own, so that a crash or an endless loop costs one run.

The processes are kept for further runs. Each ends when its input closes, which happens however this one ends.
"""

import contextlib
import pickle
import queue
import signal
import subprocess
import sys
import threading

from emulators.base import CRASHED, INTERRUPTED, RIG_FAILED, Outcome, cancellation
from emulators.sim.simulation import Simulation

CANCEL_POLL_S = 0.1
LEAST_ALLOWANCE_S = 2.0
ALLOWANCE_FACTOR = 200  # over the time that a built-in scheme would take

_idle_workers: list["_Worker"] = []
_lock = threading.Lock()


def run_apart(simulation: Simulation, seed: int, usual_s: float) -> Outcome:
    worker = _idle_worker()
    outcome, can_go_on = worker.run(simulation, seed, LEAST_ALLOWANCE_S + ALLOWANCE_FACTOR * usual_s)
    if can_go_on:
        with _lock:
            _idle_workers.append(worker)
    else:
        worker.end()
    return outcome


def start_worker() -> None:
    """Ahead of the first run, so that it loads while this process compiles."""
    worker = _idle_worker()
    with _lock:
        _idle_workers.append(worker)


def _idle_worker() -> "_Worker":
    with _lock:
        while _idle_workers:
            if (worker := _idle_workers.pop()).is_alive:
                return worker
    return _Worker()


class _Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", "emulators.sim.worker"]
        # In a session of its own, it is spared the terminal's Ctrl-C, which would look like a crash.
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._answers: queue.SimpleQueue[tuple[Outcome, bool]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, simulation: Simulation, seed: int, allowance_s: float) -> tuple[Outcome, bool]:
        """The outcome, and whether the process can take another run."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # the listener says why
            pickle.dump((simulation, seed, allowance_s), self._process.stdin)
            self._process.stdin.flush()
        cancelled = cancellation.get()
        while not (cancelled and cancelled.is_set()):
            with contextlib.suppress(queue.Empty):
                return self._answers.get(timeout=CANCEL_POLL_S)
        return Outcome(INTERRUPTED, detail="the run was called off"), False

    def end(self) -> None:
        assert self._process.stdin
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as answers, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._answers.put(pickle.load(answers))
        status = self._process.wait()
        if status in (-signal.SIGKILL, -signal.SIGTERM):  # which come from outside, as when memory runs out
            self._answers.put((Outcome(RIG_FAILED, detail="the controller's process was killed"), False))
        else:
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            self._answers.put((Outcome(CRASHED, detail=f"the controller's process ended: {cause}"), False))
