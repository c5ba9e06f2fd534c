"""Where the simulator is wrong. A toy stands for it, and the same toy with a fault for the real emulator."""

import re

import numpy as np
import pandas as pd
import pytest

import loop
from emulators.base import Outcome
from emulators.launch import Launcher
from loop.engine import rounds, simulated_prior
from loop.engine.gap_scan import centre_and_scale, scan
from loop.engine.sim_check import PROVEN_LOG_ODDS
from loop.results.decision.decide import make_decision
from loop.results.decision.text import decision_text
from loop.results.status_text import status_text
from scenarios.region import BoxUnion
from scenarios.sampling import sample
from tests.helpers import FRESH, TOY, Said, Toy, run_toy

DOMAIN = loop.Settings.parse(TOY).domain


def scanned(codes, gaps):
    centres, scales = np.transpose([centre_and_scale(own) for own in gaps.T])
    return scan(DOMAIN, codes, gaps - centres, scales)


def test_freak_runs_prove_nothing_and_a_planted_box_is_found():
    rng, box = np.random.default_rng(0), {"x": (0.75, 1), "z": (0, 0.5)}
    noises = [(sample(DOMAIN, 120, rng), 0.06 * rng.standard_t(1.5, (120, 3))) for _ in range(30)]
    assert max(scanned(codes, gaps).log_odds for codes, gaps in noises) < PROVEN_LOG_ODDS

    for codes, gaps in noises[:5]:
        gaps[:, 1] -= 0.5 * BoxUnion(DOMAIN.space, [box]).membership(codes)[:, 0]
        found = scanned(codes, gaps)
        holds = BoxUnion(DOMAIN.space, [box, found.box]).membership(FRESH.to_numpy())
        assert (found.scheme, found.log_odds > PROVEN_LOG_ODDS) == (1, True)
        assert holds.all(axis=1).sum() > 0.6 * holds.any(axis=1).sum()


class Faulty(Toy):
    """`a` has five times the delay in a corner where the simulator has it win."""

    def run(self, scenario, scheme, seed):
        metrics = dict(super().run(scenario, scheme, seed + 1).metrics)
        if scheme == "a" and scenario["x"] < 0.25 and scenario["y"] < 0.5:
            metrics["delay_p95_ms"] *= 5
        return Outcome.of(metrics)


def test_a_study_says_where_the_simulator_is_wrong_and_corrects_it_there(tmp_path, monkeypatch):
    for module in (rounds, simulated_prior):
        monkeypatch.setattr(module, "make_launcher", lambda settings: Launcher(Toy(noise=0.02)))
    monkeypatch.setattr(simulated_prior, "SCENARIOS", 400)
    said, real = Said(), Faulty(noise=0.02)
    settings = TOY | {"focus": {}, "rounds": {}}
    status = run_toy(tmp_path, real, settings, progress=said, target="none", max_scenarios=36)

    assert status["simulated_scenarios"] == 400
    assert "also learned from 400 scenarios on sim" in decision_text(make_decision(tmp_path)[0])
    (error,) = status["sim_errors"]
    assert re.fullmatch(r"with x up to 0\.2\d* and y up to 0\.\d+", error["where"])
    assert error["gaps"] == {"a": pytest.approx(-np.log(5), abs=0.05)}
    assert re.search(r"a really scores (79|80|81)% lower", " ".join(status_text(status).split()))
    assert any(line.startswith("Checking what sim says of a near") for line in said.lines)
    runs = loop.export(tmp_path, runs=True).query("status == 'ok'")
    assert len(real.calls) == len(runs) == status["training_runs"] + status["validation_runs"]
    assert set(runs.query("role == 'probe'").scheme) == {"a"}

    advice = pd.concat([FRESH, loop.recommend(tmp_path, FRESH)[["label", "best_scheme"]]], axis=1)
    inside, beside = advice.query("x < 0.2 and y < 0.4"), advice.query("0.35 < x < 0.6 and y < 0.3")
    assert max(inside.label.mean(), np.mean(inside.best_scheme == "a")) < 0.15
    assert beside.label.mean() > 0.9
