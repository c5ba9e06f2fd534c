"""The wall time of `aleloop run`, with its loading and its report, against that of the same runs made alone.

Both use every core, so the host must be idle. Run a study beforehand, so that nothing is left to compile.
"""

import argparse
import subprocess
import sys
import tempfile
import time

import numpy as np

from loop.core.progress import QUIET
from loop.engine.launching import launch, make_launcher
from loop.engine.wanted import wanted_run
from loop.storage.snapshot import Snapshot


def study_seconds(folder, seed, options):
    began = time.perf_counter()
    command = [sys.executable, "-m", "loop", "run", "--out", folder, f"--seed={seed}", *options]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def runs_and_their_seconds(folder):
    ledger = Snapshot.of(folder).ledger
    wanted = [wanted_run(ledger, *key) for key, run in ledger.runs.items() if run.state.is_finished]
    launcher = make_launcher(ledger.settings)
    launcher.check()
    began = time.perf_counter()
    made = sum(map(len, launch(launcher, wanted, QUIET)))
    return made, time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `aleloop run`.")
    parser.add_argument("--seeds", type=int, default=5)
    given, options = parser.parse_known_args()
    rows = []
    for seed in range(given.seeds):
        with tempfile.TemporaryDirectory() as folder:
            whole_s = study_seconds(folder, seed, options)
            runs, alone_s = runs_and_their_seconds(folder)
        rows.append((whole_s, alone_s, whole_s / alone_s))
        print(f"seed {seed}: {whole_s:.1f} s, and its {runs:,} runs alone {alone_s:.1f} s", flush=True)
    print("mean: {:.1f} s, and {:.1f} s alone; ratio {:.2f}".format(*np.mean(rows, axis=0)))
