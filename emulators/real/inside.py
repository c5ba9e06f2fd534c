"""Process 1 of a sandbox: takes a job, lets a session measure it, and answers."""

import faulthandler
import importlib
import json
import sys

from emulators.real.system import in_spare_time


def main() -> None:
    print("ready for its ids", flush=True)
    job = json.loads(sys.stdin.readline())
    session = in_spare_time(importlib.import_module, sys.argv[1])

    from emulators.base import RunError
    from emulators.real.answering import answer, reserve_output

    reserve_output()
    faulthandler.enable()
    try:
        outcome = session.measure(job)
    except RunError as error:
        outcome = error.outcome
    answer(outcome)


if __name__ == "__main__":
    main()
