"""Child processes with an owner: each has a deadline, and ends when its launch is called off."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from emulators.base import RunError

CANCEL_POLL_S = 0.1

cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
"""The launcher sets this event to end the runs in flight."""


@contextlib.contextmanager
def owned_process(command: Sequence[str], deadline_s: float, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A process that is killed, with its whole group, at the deadline or at the end of the block."""
    process = subprocess.Popen(command, text=True, errors="replace", process_group=0, **options)
    cancelled = cancellation.get() or threading.Event()
    finished, expired = threading.Event(), threading.Event()

    def watch() -> None:
        for _ in range(round(deadline_s / CANCEL_POLL_S)):
            if finished.wait(CANCEL_POLL_S) or cancelled.is_set():
                break
        else:
            expired.set()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    with contextlib.suppress(BrokenPipeError), process:
        try:
            yield process
        finally:
            finished.set()
            watcher.join()
    if expired.is_set():
        raise RunError("timed out", f"the run was still going after {deadline_s:.0f} s")


def last_line(output: str) -> str:
    """What a program said last, which is where most say why they failed."""
    return output.strip().rpartition("\n")[2][:300]
