"""Process 1 of a sandbox: takes a job, lets a session measure it, and answers."""

import dataclasses
import importlib
import json
import os
import sys

from emulators.real.system import in_spare_time


def main() -> None:
    print("ready for its ids", flush=True)
    job = json.loads(sys.stdin.readline())
    session = in_spare_time(importlib.import_module, sys.argv[1])

    from emulators.base import RunError

    try:
        outcome = session.measure(job)
    except RunError as error:
        outcome = error.outcome
    print(json.dumps(dataclasses.asdict(outcome), default=lambda array: array.tolist()), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
