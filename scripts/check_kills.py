"""Kills studies on sim at random moments, resumes them, and compares them with one that was left alone."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time

import numpy as np

import loop

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills_left, rng = parser.parse_args().kills, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:

        def run(name, seconds=None):
            command = [
                sys.executable,
                "-m",
                "loop",
                "run",
                "--out",
                f"{scratch}/{name}",
                "--max-scenarios=200",
                "--no-report",
            ]
            subprocess.run(command, check=True, capture_output=True, timeout=seconds)  # a time-out sends SIGKILL

        def stored(name):
            with contextlib.suppress(loop.InputError):
                return set(map(tuple, loop.export(f"{scratch}/{name}", runs=True).fillna("").to_numpy()))
            return set()

        run("alone")
        began = time.monotonic()
        run("alone")
        start_s, studies, kept = time.monotonic() - began, 0, set()
        while True:
            try:
                run(studies, start_s + rng.uniform(-0.5, 2.5) if kills_left else None)
            except subprocess.TimeoutExpired:
                kills_left -= 1
                assert kept <= (kept := stored(studies)), "a kill lost runs"
                continue
            assert loop.export(f"{scratch}/{studies}", runs=True).equals(loop.export(f"{scratch}/alone", runs=True))
            studies, kept = studies + 1, set()
            if not kills_left:
                break
    print(f"{parser.parse_args().kills} kills in {studies} studies: nothing lost or doubled")
