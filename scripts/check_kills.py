"""Kills studies on sim at random moments, resumes them, and compares them with one that was left alone."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import loop


def finishes(folder, seconds=None):
    command = [sys.executable, "-m", "loop", "run", "--out", folder, "--max-scenarios=200"]
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:  # it has had SIGKILL
        return False
    return True


def stored_runs(folder):
    with contextlib.suppress(loop.InputError):
        # As values, since pandas turns the seeds into floats once a skipped run leaves one empty.
        return list(loop.export(folder, runs=True).astype(object).fillna("").itertuples(index=False, name=None))
    return []


def result(folder):
    return stored_runs(folder), loop.status(folder) | {"seconds": None}, (folder / "report.html").exists()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    wanted, rng = parser.parse_args().kills, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        loop.doctor(["sim"])  # compiles it
        began = time.monotonic()
        finishes(alone := Path(scratch, "alone"))
        longest_s, kills, studies = (time.monotonic() - began) / 2, 0, 0
        while kills < wanted:
            folder, kept = Path(scratch, str(studies)), set()
            while not finishes(folder, rng.uniform(0, longest_s) if kills < wanted else None):
                kills += 1
                assert kept <= (kept := set(stored_runs(folder))), "a kill lost runs"
            assert result(folder) == result(alone), "a killed study ended otherwise"
            studies += 1
    print(f"{kills} kills in {studies} studies: nothing lost or doubled")
