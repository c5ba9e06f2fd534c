"""What a controller of one's own costs: in C against Python, and from saving an edit to the first result."""

import contextlib
import subprocess
import sys
import tempfile
import time

import numpy as np

import loop
from emulators.sim.emulator import Sim

LINK = {"rate_mbps": 50, "delay_ms": 20, "queue_packets": 200}
BUILD = ["cc", "-O2", "-shared", "-fPIC", "c.c", "-o", "c.so"]


def costs_of_a_run():
    """In wall time, since a user's controller runs in another process."""
    sim, schemes = Sim(controllers=["python.py", "c.so"]), ["python", "c", "reno"]
    times_s = {scheme: [] for scheme in schemes}
    for seed in range(101):
        outcomes = {}
        for scheme in schemes:
            began = time.perf_counter()
            outcomes[scheme] = sim.run(LINK, scheme, seed)
            times_s[scheme].append(time.perf_counter() - began)
        assert outcomes["python"] == outcomes["c"]
    python_ms, c_ms, reno_ms = (1000 * np.median(times_s[scheme]) for scheme in schemes)
    print(
        f"A run: Python {python_ms:.2f} ms, C {c_ms:.2f} ms ({c_ms / python_ms:.2f}x), built-in Reno {reno_ms:.2f} ms"
    )


def seconds_from_edit(source, loaded):
    text, times_s = source.read_text(), []
    command = [sys.executable, "-m", "loop", "emulate", f"--controller={loaded}", f"--schemes={source.stem}"]
    for _ in range(5):
        source.write_text(text.replace("0.5", f"{0.5 + time.time() % 1 / 10:.9f}"))
        began = time.perf_counter()
        if source.suffix == ".c":
            subprocess.run(BUILD, check=True)
        subprocess.run([*command, "--rate-mbps=10", "--delay-ms=20"], check=True, capture_output=True)
        times_s.append(time.perf_counter() - began)
    print(f"From an edit of {source} to its result: {np.median(times_s):.1f} s, at most {max(times_s):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        python_source, c_source = loop.init("python.py"), loop.init("c.c")
        subprocess.run(BUILD, check=True)
        costs_of_a_run()
        seconds_from_edit(python_source, "python.py")
        seconds_from_edit(c_source, "c.so")
