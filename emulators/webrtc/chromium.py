"""Finds the host's Chromium, and its version."""

import re
import subprocess
from functools import cache
from pathlib import Path

from emulators.processes import last_line
from emulators.real.programs import find_program
from scenarios.errors import InputError

MEND = "run `sudo aleloop setup webrtc`"
VERSION_DEADLINE_S = 30


def find_chromium() -> str:
    return find_program("chromium", MEND)


def major_version() -> int:
    program = find_chromium()
    return _major_version(program, Path(program).stat().st_ctime_ns)


@cache
def _major_version(program: str, _revision: int) -> int:
    try:
        asked = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=VERSION_DEADLINE_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{program} does not start: {error}") from None
    version = re.search(r"\b(\d+)\.\d+\.\d+\.\d+", asked.stdout)
    if not version:
        raise InputError(f"{program} does not tell its version ({last_line(asked.stderr)}); {MEND}")
    return int(version[1])
