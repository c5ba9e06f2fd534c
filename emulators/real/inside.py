"""Process 1 of a sandbox: takes a job, lets a session measure it, and answers."""

import dataclasses
import importlib
import json
import os
import sys
import threading

from emulators.real.system import in_spare_time


def main() -> None:
    print("ready for its ids", flush=True)
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_leave_with_owner, daemon=True).start()
    session = in_spare_time(importlib.import_module, sys.argv[1])

    from emulators.base import RunError

    try:
        outcome = session.measure(job)
    except RunError as error:
        outcome = error.outcome
    print(json.dumps(dataclasses.asdict(outcome), default=lambda array: array.tolist()), flush=True)
    os._exit(0)


def _leave_with_owner() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
