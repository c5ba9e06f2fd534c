"""Child processes with an owner: each has a deadline, and ends when its launch is called off or its owner dies."""

import contextlib
import subprocess
import threading
from collections.abc import Iterator, Sequence
from typing import IO, Any

from emulators.base import RunError, cancellation

CANCEL_POLL_S = 0.1
NOT_STARTED_STATUSES = (126, 127)  # how a POSIX shell says that it could not run, or find, a program
# Leads the process group, and kills it when its input closes. That happens however we end, even by SIGKILL.
GUARDIAN = ("sh", "-c", "read line; kill -s KILL 0")


@contextlib.contextmanager
def owned_process(command: Sequence[str], deadline_s: float, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A process that is killed, with its whole group, at the deadline or at the end of the block."""
    cancelled = cancellation.get() or threading.Event()
    finished, expired = threading.Event(), threading.Event()

    def watch(lifeline: IO[bytes]) -> None:
        for _ in range(round(deadline_s / CANCEL_POLL_S)):
            if finished.wait(CANCEL_POLL_S) or cancelled.is_set():
                break
        else:
            expired.set()
        lifeline.close()

    with (
        subprocess.Popen(GUARDIAN, stdin=subprocess.PIPE, process_group=0) as guardian,
        contextlib.suppress(BrokenPipeError),
        subprocess.Popen(command, text=True, errors="replace", process_group=guardian.pid, **options) as process,
    ):
        watcher = threading.Thread(target=watch, args=[guardian.stdin], daemon=True)
        watcher.start()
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
