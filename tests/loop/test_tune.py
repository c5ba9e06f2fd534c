"""`tune`, on worlds whose truth is known, and on sim."""

import json
import math
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loop
from emulators.base import Outcome
from emulators.launch import seed_of
from loop.tools.experiment.words import toml_table
from loop.tools.tune.parameters import Parameters
from loop.tools.tune.tune import LEAST_RUNS, Budget, find_tuning
from scenarios.features import Range
from tests.helpers import UNIT, Toy

SQUARE = {"space": {"x": UNIT, "y": UNIT}, "schemes": {"mine": {"a": 0.9, "b": 0.5}}}
SMALL = """
[space]
rate_mbps = { low = 1, high = 10, scale = "log" }
delay_ms = { low = 5, high = 40, scale = "log" }
duration_s = 5

[schemes.mine]
base = "ledbat"
gain_bytes_per_rtt = 2000
"""


class World(Toy):
    def __init__(self, score, **options):
        super().__init__(**options)
        self.score = score

    def run(self, scenario, scheme, seed):
        self.calls.append(scenario)
        if self.fails(scenario, scheme):
            return Outcome("crashed", detail="the toy broke")
        a = scenario["parameter_a"]
        noise = self.noise * np.random.default_rng(seed_of(seed, a)).normal()
        return Outcome("ok", 5.0, 50 * math.exp(-self.score(a, scenario["x"]) - noise), 0.0)


def tuned(folder, world, settings=SQUARE, parameters="a=0..1", **options):
    return loop.tune("mine", folder, settings, parameters, emulator=world, **options)


def test_the_best_value_its_gain_and_that_of_a_value_for_each_network(tmp_path):
    """With a score of -2 (a - x)², a = 1/2 gains 2 × 0.4², and a = x adds twice the variance of x."""
    world = World(lambda a, x: -2 * (a - x) ** 2, noise=0.05)
    result = tuned(tmp_path, world, parameters=["a=0..1", "b=0..1"], max_runs=1000)
    assert result["best"]["a"] == pytest.approx(0.5, abs=0.04)
    assert result["gain"]["interval"][0] < 0.32 < result["gain"]["interval"][1]
    assert result["per_network_gain"]["interval"][0] < 2 / 12 < result["per_network_gain"]["interval"][1]
    assert result["is_proved"]
    assert len(world.calls) == result["runs"] <= 1000
    assert tomllib.loads(result["toml"]) == {"schemes": {"mine": result["best"]}}


def test_noise_proves_no_gain(tmp_path):
    worlds = {seed: World(lambda a, x: 0.0, noise=0.3) for seed in range(10)}
    tunings = [
        find_tuning("mine", tmp_path, SQUARE, "a=0..1", emulator=world, max_runs=100, seed=seed)
        for seed, world in worlds.items()
    ]
    unproved = [tuning for tuning in tunings if not tuning.is_proved]
    assert len(unproved) >= 9
    assert unproved[0].text().startswith("No gain is proved")
    assert "[schemes" not in unproved[0].text()


def test_a_parameter_without_effect_keeps_its_value_and_a_rerun_makes_no_run(tmp_path):
    result = tuned(tmp_path, World(lambda a, x: 0.0), max_runs=60)
    assert (result["best"], result["gain"]["interval"]) == ({"a": 0.9}, [0, 0])
    again = World(lambda a, x: 0.0)
    assert tuned(tmp_path, again, max_runs=60) == result
    assert not again.calls


def test_it_avoids_values_that_fail_also_with_the_current_one_outside_the_range(tmp_path):
    world = World(lambda a, x: -a, fails=lambda scenario, scheme: scenario["parameter_a"] < 0.2)
    result = tuned(tmp_path, world, parameters={"a": (0, 0.8)}, max_runs=300)
    assert 0.2 <= result["best"]["a"] < 0.45
    assert result["gain"]["estimate"] == pytest.approx(0.9 - result["best"]["a"])


def test_it_tunes_for_the_population(tmp_path):
    pd.DataFrame({"x": np.linspace(0.1, 0.3, 40), "y": np.linspace(1, 0, 40)}).to_csv(tmp_path / "s.csv", index=False)
    settings = SQUARE | {"emulator": "command", "population": {"table": str(tmp_path / "s.csv")}}
    result = tuned(tmp_path / "out", World(lambda a, x: -2 * (a - x) ** 2), settings, max_runs=200)
    assert result["best"]["a"] == pytest.approx(0.2, abs=0.05)


def test_ranges_follow_the_type_of_their_parameter():
    words = ["delta=0.05..1", "Payload-Bytes=100..1400:linear", "competes"]
    parameters = Parameters.read("copa", words, loop.Settings())
    assert parameters.space.axes == {
        "delta": Range(low=0.05, high=1, scale="log"),
        "payload_bytes": Range(low=100, high=1400, integer=True),
        "competes": Range(low=0, high=1, integer=True),
    }
    values = parameters.values(np.array([0.1, 500.0, 0.0]))
    assert json.dumps(values) == '{"delta": 0.1, "payload_bytes": 500, "competes": false}'


@pytest.mark.parametrize(
    ("scheme", "words", "message"),
    [
        ("copa", ["detla=0.1..1"], "did you mean 'delta'"),
        ("copa", ["delta=0..1"], "refuses an end of a range.*delta: should be greater than 0"),
        ("copa", ["delta=0.1..2"], "refuses an end of a range"),
        ("copa", ["delta=1..0.1"], "must be below"),
        ("copa", ["delta=0.5"], "LOW..HIGH"),
        ("copa", ["delta=0.1..inf"], "finite"),
        ("copa", ["delta=0.1..1:cubic"], "scale"),
        ("copa", ["payload_bytes=100.5..900"], "whole numbers"),
        ("copa", ["delta=0.1..1", "delta=0.2..1"], "twice"),
        ("copa", [], r"copa has delta \(0.5\)"),
        ("cubic", ["beta=0.1..1"], "no parameter"),
        ("kopa", ["delta=0.1..1"], "did you mean 'copa'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, scheme, words, message):
    with pytest.raises(loop.InputError, match=message):
        loop.tune(scheme, tmp_path / "out", parameters=words)
    assert not (tmp_path / "out").exists()


@given(st.integers(LEAST_RUNS, 50_000), st.booleans())
def test_the_stages_never_exceed_the_budget(max_runs, confirms_elsewhere):
    budget = Budget.of(max_runs, confirms_elsewhere=confirms_elsewhere)
    assert 5 * budget.search + 3 * budget.fresh + 2 * budget.real <= max_runs
    assert budget.search >= 4 and budget.fresh >= 3


@given(st.text('ab."\\ -é', min_size=1), st.floats(allow_nan=False, allow_infinity=False) | st.booleans())
def test_the_text_to_paste_is_toml(name, value):
    assert tomllib.loads(toml_table(["schemes", name], {name: value})) == {"schemes": {name: {name: value}}}


def test_the_pasted_values_gain_what_the_command_says(aleloop, tmp_path):
    (tmp_path / "study.toml").write_text(SMALL)
    done = aleloop("tune", "mine", "study.toml", "--out=t", "--parameter=target_ms=2..200", "--max-runs=300")
    result = json.loads((tmp_path / "t" / "tune.json").read_text())
    assert done.stdout.endswith(f"{result['toml']}\n")
    assert result["best"]["target_ms"] < 25  # the score is throughput over delay

    study = tomllib.loads(f"{SMALL}\n{result['toml'].replace('mine', 'pasted')}")
    assert study["schemes"]["pasted"]["gain_bytes_per_rtt"] == 2000
    difference = loop.versus("pasted", "mine", tmp_path / "v", study, max_runs=200, seed=1)["difference"]
    assert difference["interval"][0] < result["gain"]["interval"][1]
    assert result["gain"]["interval"][0] < difference["interval"][1]


def test_another_emulator_measures_the_gain(tmp_path):
    class Indifferent(Toy):
        def run(self, scenario, scheme, seed):
            self.calls.append(scenario)
            return Outcome("ok", 5.0, 50.0, 0.0)

    rig = Indifferent()
    result = loop.tune("mine", tmp_path, tomllib.loads(SMALL), "target_ms=2..200", emulator=rig, max_runs=100)
    assert (result["gain"]["estimate"], result["is_proved"], result["confirmed_on"]) == (0, False, "toy")
    assert result["simulated_gain"]["estimate"] > 0.3
    assert len(rig.calls) == 20
