"""The simulated runs that a study on a real emulator starts from are made once, and only when they are needed."""

import numpy as np
import pytest

import loop
from emulators.sim.emulator import Sim
from loop.engine import kept_runs, simulated_prior
from tests.helpers import Said

REAL = {
    "emulator": "mahimahi",
    "space": {"rate_mbps": {"low": 1, "high": 5}, "delay_ms": 20, "duration_s": 2},
    "label": {"candidate": "ledbat", "rivals": ["cubic"]},
}
RUNS = 40


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """The runs that sim makes, with an empty cache folder."""
    runs, run = [], Sim.run
    monkeypatch.setattr(Sim, "run", lambda sim, *request: runs.append(request) or run(sim, *request))
    monkeypatch.setattr(kept_runs, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(simulated_prior, "SCENARIOS", RUNS // 2)
    return runs


def prior_margins(**changes):
    prior = simulated_prior.simulated_prior(loop.Settings.parse(REAL | changes), Said())
    return prior.margins(np.linspace(1, 5, 9)[:, None]).tolist()


def test_the_first_batch_is_listed_without_simulating(simulated, tmp_path):
    assert len(loop.Study(tmp_path / "study", REAL).ask()) > 0
    assert simulated == []


def test_kept_runs_give_the_same_prior_and_serve_no_other_runs(simulated, tmp_path, monkeypatch):
    fresh = prior_margins()
    assert (prior_margins(stop={"target": 0.8}), len(simulated)) == (fresh, RUNS)
    (kept,) = (tmp_path / "cache").iterdir()
    kept.write_text(kept.read_text()[:100])
    assert (prior_margins(), len(simulated)) == (fresh, 2 * RUNS)

    monkeypatch.setattr(kept_runs, "MAX_BATCHES", 2)
    assert prior_margins(schemes={"ledbat": {"target_ms": 5}}) != fresh
    monkeypatch.setattr(Sim, "version", "next")
    prior_margins()
    assert (len(simulated), len(list(kept.parent.iterdir()))) == (4 * RUNS, 2)


def test_a_cache_folder_that_cannot_be_made_costs_only_time(simulated, tmp_path):
    (tmp_path / "cache").touch()
    assert prior_margins() == prior_margins()
    assert len(simulated) == 2 * RUNS
