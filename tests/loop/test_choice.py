"""The best of all the schemes, on any metrics, where schemes may fail, tie or hardly ever win."""

import re

import numpy as np
import pytest

import loop
from emulators.base import Outcome
from tests.helpers import FRESH, TOY, UNIT, Said, Toy, run_light_toy, run_toy

PAIR = TOY | {"space": {"x": UNIT, "y": UNIT}, "label": {"candidate": "a", "rivals": ["b"]}}


class Player(Toy):
    """`a` has the best picture, and stalls more as x grows. `b` never stalls below y = 0.8. `c` is poor and stalls."""

    def run(self, scenario, scheme, seed):
        x, y = scenario["x"], scenario["y"]
        picture, stalls = {"a": (90, 0.04 * x), "b": (60 + 10 * y, 0.1 * (y > 0.8)), "c": (30, 0.05)}[scheme]
        return Outcome.of({"vmaf": picture, "stall_share": stalls, "skew_ms": 20 * (y - 0.5)})


def test_any_metrics_are_scored_stored_and_predicted(tmp_path, aleloop):
    label = TOY["label"] | {"objective": {"VMAF": 1}, "require": {"stall_share": {"max": 0.02}}}
    status = run_toy(tmp_path, Player(), TOY | {"label": label}, target="none", max_scenarios=150)
    assert re.match('"Best" means the highest vmaf, among .* stall_share at most 0.02.', status["best_means"])
    rows, runs = loop.export(tmp_path), loop.export(tmp_path, runs=True).query("status == 'ok'")
    assert (rows.label == (rows.x <= 0.5)).all()
    assert runs.skew_ms.to_numpy() == pytest.approx(20 * (runs.y - 0.5))

    advice = loop.recommend(tmp_path, FRESH).query("y < 0.75")
    assert np.mean(advice.best_scheme == np.where(advice.x <= 0.5, "a", "b")) > 0.96
    assert np.median(np.abs(advice.b_vmaf - 60 - 10 * advice.y)) < 0.5
    assert np.median(np.abs(advice.a_skew_ms - 20 * (advice.y - 0.5))) < 1
    said = aleloop("recommend", ".", "--set=x=0.9", "--set=y=0.95", "--set=z=0.5").stdout
    assert "No scheme is likely to meet the limits here" in said
    assert loop.report(tmp_path).exists()
    with pytest.raises(loop.InputError, match="the score needs psnr_db"):
        run_toy(tmp_path, Player(), None, label={"objective": {"psnr_db": 1}})


def test_a_program_that_omits_a_scored_metric_is_told_so(tmp_path):
    status = run_light_toy(tmp_path, Player())
    assert status["stop_reason"] == "failures"
    assert "the score needs throughput_mbps, which is missing; the run reported vmaf" in status["message"]


def test_a_near_tie_is_called_one(tmp_path, aleloop):
    """At z = 0.5, b and c are equal."""
    run_light_toy(tmp_path, Toy(noise=0.02), target="none", max_scenarios=120, rounds={"validation": 200})
    tied, clear = (loop.recommend(tmp_path, x=0.9, y=0.9, z=z).iloc[0] for z in (0.5, 0.1))
    assert {tied.best_scheme, tied.near_tie} == {"b", "c"}
    assert 0.1 < tied.b_probability < 0.9
    assert (clear.best_scheme, clear.near_tie, clear.b_probability > 0.9) == ("b", "", True)
    said = aleloop("recommend", ".", "--set=x=0.9", "--set=y=0.9", "--set=z=0.5").stdout
    assert all(
        words in said for words in ("near tie", '"Best" means', "time in the network", "highest throughput here")
    )


class Corner(Toy):
    """`a` wins where x > y."""

    def run(self, scenario, scheme, seed):
        x, y = scenario["x"], scenario["y"]
        if scheme == "a" and x > 0.8 and y < 0.8:
            return Outcome(self.cause)
        return Outcome("ok", 10, 50 + 40 * (y - x) * (scheme == "a"))


def corner(folder, cause):
    emulator = Corner()
    emulator.cause = cause
    return run_light_toy(folder, emulator, PAIR, target="none", max_scenarios=120, rounds={"validation": 200})


def test_a_scheme_is_not_advised_where_it_fails(tmp_path, aleloop):
    status = corner(tmp_path, "crashed")
    assert status["failing"]["a"]["share"] == pytest.approx(0.16, abs=0.06)
    assert re.fullmatch(r"with x from 0\.8\d*, y up to 0\.[78]\d*", status["failing"]["a"]["where"])
    assert status["uncovered"] is None
    failing, working = (loop.recommend(tmp_path, x=x, y=0.1).iloc[0] for x in (0.95, 0.5))
    assert (failing.best_scheme, failing.fails, failing.label, failing.probability < 0.1) == ("b", "a", 0, True)
    assert (working.best_scheme, working.fails) == ("a", "")
    assert "a fails here" in aleloop("recommend", ".", "--set=x=0.95", "--set=y=0.1").stdout


def test_the_accuracy_says_what_faults_of_the_rig_kept_it_from_covering(tmp_path, aleloop):
    status = corner(tmp_path, "host fell behind")
    assert status["failing"] == {}
    assert status["uncovered"]["share"] == pytest.approx(0.16, abs=0.06)
    assert re.search(r"does not cover [12]\d% of the space, with x from 0\.8", aleloop("status", ".").stdout)


def test_a_scheme_that_never_works_stops_the_loop_and_its_runs_are_made_again_once_it_is_mended(tmp_path):
    status = run_light_toy(tmp_path, Toy(fails=lambda scenario, scheme: scheme == "b"))
    assert status["stop_reason"] == "failures"
    assert "the toy broke" in status["message"]
    status = run_light_toy(tmp_path, target="none", max_scenarios=40)
    assert (status["stop_reason"], status["failed_runs"], status["training_scenarios"]) == ("budget", 0, 40)


def test_an_outage_is_no_evidence_and_leaves_the_real_failures_as_they_are(tmp_path):
    def fails_widely(scenario, scheme):
        return scheme == "a" and scenario["x"] > 0.12

    first = run_light_toy(
        tmp_path, Toy(fails=fails_widely), target="none", max_scenarios=60, rounds={"validation": 200}
    )
    assert (first["stop_reason"], first["training_scenarios"]) == ("budget", 60)
    assert first["failing"]["a"]["share"] == pytest.approx(0.88, abs=0.06)

    outage = run_light_toy(tmp_path, Toy(fails=lambda scenario, scheme: True), None, max_scenarios=90)
    assert (outage["stop_reason"], outage["training_scenarios"]) == ("failures", 60)
    loop.Study(tmp_path).tell([{"x": 0.05, "y": 0.1, "z": 0.1, "label": 1}])
    mended = run_light_toy(tmp_path, Toy(fails=fails_widely), None)
    assert (mended["stop_reason"], list(mended["failing"]), mended["uncovered"]) == ("budget", ["a"], None)
    assert loop.export(tmp_path, runs=True).query("status == 'crashed'").x.min() > 0.12


def test_two_scenarios_explain_nothing(tmp_path):
    run_toy(tmp_path, max_runs=7)
    assert "No boundary was found" in loop.explain(tmp_path).nothing_found


class Rare(Toy):
    """`a` wins in a disc that holds 1.5% of the square."""

    def run(self, scenario, scheme, seed):
        distance = np.hypot(scenario["x"] - 0.7, scenario["y"] - 0.3) - np.sqrt(0.015 / np.pi)
        noise = 0.01 * np.random.default_rng(seed).normal()
        return Outcome("ok", 10, 50 * np.exp((distance + noise) * (scheme == "a")))


def test_the_margins_lead_to_a_rare_winner_and_its_chances_come_true(tmp_path):
    run_toy(
        tmp_path, Rare(), PAIR, max_scenarios=120, target="none", rounds={"first": 12, "batch": 12, "validation": 600}
    )
    rows = loop.export(tmp_path).query("role == 'training'")
    assert rows.query("round == 0").label.sum() == 0
    assert rows.label.sum() > 15
    assert loop.explain(tmp_path).yes_share == pytest.approx(0.015, abs=0.005)
    assert loop.recommend(tmp_path, x=0.7, y=0.3).best_scheme[0] == "a"
    status = loop.status(tmp_path)
    assert status["noise_ceiling"] >= status["balanced_accuracy"]


class Twins(Toy):
    def run(self, scenario, scheme, seed):
        return Outcome("ok", 10, 50 * (1 + scenario["x"]) * np.exp(self.noise * np.random.default_rng(seed).normal()))


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_scheme_against_its_copy_shows_no_difference_and_explains_nothing(tmp_path, aleloop, noise):
    loop.run(tmp_path, PAIR, emulator=Twins(noise), max_scenarios=70, rounds={"validation": 200})
    said = aleloop("explain", ".").stdout
    assert "no difference was found" in said.lower()
    assert "Rules" not in said + (tmp_path / "report.html").read_text().split("<script")[0]
    advice = loop.recommend(tmp_path, FRESH[["x", "y"]])
    assert (advice.near_tie != "").mean() > 0.85
    assert not noise or advice.probability.between(0.3, 0.7).mean() > 0.95


def test_the_forecast_is_a_bound_that_holds(tmp_path):
    """`a` wins where x is below 0.5."""
    program = """
        read -r job
        case $job in *'"scheme": "b"'*) delay=2 ;; *'"x": 0.'[0-4]*) delay=1 ;; *) delay=3 ;; esac
        echo '{"throughput_mbps": 1, "delay_p95_ms":' $delay '}'
    """
    said = Said()
    command = ["sh", "-c", program]
    status = loop.run(
        tmp_path, PAIR, said, report=False, emulator="command", command=command, max_scenarios=60, target=0.99
    )
    text = " ".join(said.lines)
    assert status["balanced_accuracy"] > 0.8
    assert status["training_runs"] + status["validation_runs"] <= int(
        re.search(r"make up to ([\d,]+) runs", text)[1].replace(",", "")
    )
    assert re.search(r"may take up to \d+ (s|min)", text)
