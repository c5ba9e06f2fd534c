"""A toy world whose truth is known, and other things that tests share."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import loop
from emulators.base import Cost, Outcome
from emulators.registry import make_emulator
from loop.core.progress import Progress
from scenarios.errors import InputError
from scenarios.sampling import sample

DATA = Path(__file__).parent / "data"
SHORT_STUDY = DATA / "short.toml"
UNIT = {"low": 0, "high": 1}
TOY = {
    "space": {"x": UNIT, "y": UNIT, "z": UNIT},
    "label": {"candidate": "a", "rivals": ["b", "c"]},
    "focus": {"sim_first": False},
    "search": {"trials": 0},
    "rounds": {"first": 40, "batch": 20, "growth": 0.7},
}


FRESH = pd.DataFrame(np.random.default_rng(9).random((2000, 3)), columns=list("xyz"))


def toy_truth(x, y):
    return (np.asarray(x) + np.asarray(y) < 1).astype(int)


class Toy:
    """`a` has the lowest delay where x + y < 1. `b` wins the rest where z < 0.5, and `c` where it is not."""

    name = "toy"
    version = "1"
    is_real_time = False

    def __init__(self, noise=0.0, fails=lambda scenario, scheme: False, seconds=0.0):
        self.noise, self.fails, self.seconds, self.calls = noise, fails, seconds, []

    def check(self):
        pass

    def cost(self, scenario, scheme):
        return Cost(1, max(self.seconds, 0.002))

    def run(self, scenario, scheme, seed):
        self.calls.append((scenario, scheme))
        time.sleep(self.seconds)
        if self.fails(scenario, scheme):
            return Outcome("crashed", detail="the toy broke")
        x, y, z = (scenario.get(name, 0.25) for name in "xyz")
        exponent = {"a": x + y - 1, "b": max(z - 0.5, 0), "c": max(0.5 - z, 0)}[scheme]
        return Outcome("ok", 5.0, 50 * np.exp(exponent + self.noise * np.random.default_rng(seed).normal()), 0.0)


def run_toy(folder, emulator=None, settings=TOY, **options):
    return loop.run(folder, settings, emulator=emulator or Toy(), report=False, **options)


def run_light_toy(folder, emulator=None, settings=TOY, **options):
    """For tests that are not about the built-in AutoML, whose search takes a third of a toy study's time."""
    committee = [LogisticRegression(C=100), RandomForestClassifier(5)]
    return run_toy(folder, emulator, settings, automl=committee, **options)


def fresh_accuracy(folder):
    return np.mean(loop.recommend(folder, FRESH).label == toy_truth(FRESH.x, FRESH.y))


def default_networks(count):
    settings = loop.Settings()
    return pd.DataFrame(settings.space.scenarios(sample(settings.domain, count, np.random.default_rng(5))))


class Said(Progress):
    def __init__(self):
        self.lines = []

    def say(self, message):
        self.lines.append(message)


def skip_unless_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def ready_emulator(name, **arguments):
    if name == "pantheon" and "PANTHEON_DIR" not in os.environ:
        pytest.skip("PANTHEON_DIR names no checkout")
    emulator = make_emulator(name, **arguments)
    try:
        emulator.check()
    except InputError as error:
        skip_unless_ci(str(error))
    return emulator


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return children + [grandchild for child in children for grandchild in descendants(child)]


def named(pids, name):
    with contextlib.suppress(OSError):
        return [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text().strip() == name]
    return []


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def start_study(folder, *options, **popen):
    """The study of the fixture `undisturbed`, as a process."""
    return subprocess.Popen(
        [sys.executable, "-m", "loop", "run", SHORT_STUDY, "--out", folder, "--no-report", *options],
        stderr=subprocess.PIPE,
        text=True,
        **popen,
    )


def runs_in(folder):
    with contextlib.suppress(loop.InputError):
        status = loop.status(folder)
        return status["training_runs"] + status["validation_runs"]
    return 0
