"""How a session's outcome leaves its sandbox: as one line of JSON, on what was its standard output."""

import dataclasses
import json
import os
from functools import cache
from typing import IO, NoReturn

import numpy as np

from emulators.base import Outcome, Timeline
from emulators.plugins.watchdog import take_standard_output


@cache
def reserve_output() -> IO[bytes]:
    """Call before any scheme runs."""
    return take_standard_output()


def answer(outcome: Outcome) -> NoReturn:
    """End the session, and with it the sandbox."""
    line = json.dumps(dataclasses.asdict(outcome), default=lambda array: array.tolist())
    reserve_output().write(f"{line}\n".encode())
    reserve_output().flush()
    os._exit(0)


def read_answer(line: str) -> Outcome:
    fields = json.loads(line)
    if timeline := fields.pop("timeline"):
        duration_s, *totals, series = timeline
        arrays = {name: np.array(values) for name, values in series.items()}
        fields["timeline"] = Timeline._make([duration_s, *map(np.array, totals), arrays])
    return Outcome(**fields)
