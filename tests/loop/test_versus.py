"""`versus`, on worlds whose truth is known, and on sim."""

import io
import json
import math
import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loop
from emulators.base import Outcome
from emulators.launch import seed_of
from loop.tools.versus.boxes import Grid, holds
from loop.tools.versus.budget import REAL_PAIRS, Budget, least_runs
from loop.tools.versus.text import verdict_text
from loop.tools.versus.versus import judge
from scenarios.space import Space
from tests.helpers import UNIT, Toy

CUBE = {"space": {"x": UNIT, "y": UNIT, "z": UNIT}}
SMALL = """
[space]
rate_mbps = { low = 1, high = 10, scale = "log" }
delay_ms = { low = 5, high = 80, scale = "log" }
duration_s = 5

[schemes.timid]
base = "ledbat"
gain_bytes_per_rtt = 100
"""


class World(Toy):
    """`new` scores `difference(x, y, z)` more than `old`. A shared seed does not take away the noise of each."""

    def __init__(self, difference=lambda x, y, z: 0.0, **options):
        super().__init__(**options)
        self.difference = difference

    def run(self, scenario, scheme, seed):
        self.calls.append((scenario, scheme, seed))
        if self.fails(scenario, scheme):
            return Outcome("crashed", detail="the toy broke")
        score = self.difference(*(scenario[name] for name in "xyz")) if scheme == "new" else 0.0
        score += self.noise * np.random.default_rng(seed_of(seed, scheme)).normal()
        return Outcome("ok", 5.0, 50 * math.exp(-score), 0.0)


def two_faults(x, y, z):
    return -1.5 if x > 0.8 and y < 0.3 else -0.6 if x < 0.2 and z > 0.6 else 0.1


def compared(folder, world, settings=CUBE, **options):
    return loop.versus("new", "old", folder, settings, emulator=world, **options)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    world = World(two_faults, noise=0.05)
    return compared(tmp_path_factory.mktemp("faulty"), world, max_runs=1000, fail_above=20), world


def test_the_mean_is_that_of_the_space_and_not_of_the_search(faulty):
    result, _ = faulty
    low, high = result["difference"]["interval"]
    assert low < 0.06 * -1.5 + 0.08 * -0.6 + 0.86 * 0.1 < high
    assert high - low < 0.25


def test_two_faults_are_two_findings_with_their_regions(faulty):
    result, _ = faulty
    deep, mild = result["worst"]
    for finding, truth in ((deep, -1.5), (mild, -0.6)):
        assert two_faults(**finding["scenario"]) == truth
        assert finding["interval"][0] < truth < finding["interval"][1]
    assert deep["region"]["bounds"] == {"x": pytest.approx([0.8, 1], abs=0.08), "y": pytest.approx([0, 0.3], abs=0.08)}
    assert mild["region"]["bounds"] == {"x": pytest.approx([0, 0.2], abs=0.08), "z": pytest.approx([0.6, 1], abs=0.08)}
    assert deep["region"]["share"] == pytest.approx(0.06, abs=0.03)
    assert result["gate"] == {"fail_above_percent": 20, "passed": False}
    assert "(1) x from" in result["statement"]


def test_both_schemes_get_each_seed_once_and_every_run_is_counted(faulty):
    result, world = faulty
    seeds = {name: [seed for _, scheme, seed in world.calls if scheme == name] for name in ("new", "old")}
    assert sorted(seeds["new"]) == sorted(set(seeds["old"]))
    assert len(world.calls) == result["runs"] <= 1000


def test_the_search_reaches_a_corner_that_random_networks_miss(tmp_path):
    world = World(lambda x, y, z: -2 * (x * (1 - y) * z) ** 4, noise=0.03)
    worst = compared(tmp_path, world, max_runs=200)["worst"][0]
    assert world.difference(**worst["scenario"]) < -1.8  # which 1 random network in 300,000 is


def test_noise_is_no_finding(tmp_path):
    results = [
        compared(tmp_path / str(seed), World(noise=0.4), max_runs=50, fail_above=0, seed=seed) for seed in range(20)
    ]
    assert sum(result["gate"]["passed"] and not result["worst"] for result in results) >= 19
    assert sum(low < 0 < high for low, high in (result["difference"]["interval"] for result in results)) >= 17


@pytest.mark.parametrize(("percent", "passes"), [(25, False), (35, True), (500, True)])
def test_the_gate_is_on_the_share_of_the_score_that_is_lost(tmp_path, percent, passes):
    result = compared(tmp_path, World(lambda x, y, z: math.log(0.7)), max_runs=60, fail_above=percent)
    assert result["gate"]["passed"] == passes
    assert result["worst"][0]["estimate"] == pytest.approx(math.log(0.7))
    assert "as a whole" in result["statement"]


@pytest.mark.parametrize("start", [0.0, 0.85])
def test_a_failure_of_the_new_scheme_fails_any_gate(tmp_path, start):
    world = World(fails=lambda scenario, scheme: scheme == "new" and scenario["x"] >= start)
    verdict = judge("new", "old", tmp_path, CUBE, fail_above=99, emulator=world, max_runs=1000)
    assert verdict.breaches[0].failure == "crashed: the toy broke"
    assert verdict.breaches[0].scenario["x"] >= start
    assert verdict.new_failures < 45
    assert "FAILED: new has failed" in verdict_text(verdict)


def test_a_broken_old_scheme_is_an_error_and_is_tried_again(tmp_path):
    with pytest.raises(loop.InputError, match="old, crashed: the toy broke"):
        compared(tmp_path, World(fails=lambda scenario, scheme: scheme == "old"), max_runs=60)
    assert compared(tmp_path, World(), max_runs=60)["failures"] == {"new": 0, "old": 0}


def test_an_interrupted_comparison_goes_on_to_the_same_result(tmp_path):
    def interrupt(scenario, scheme):
        if len(first.calls) > 70:
            raise KeyboardInterrupt

    first, second = World(two_faults, noise=0.1, fails=interrupt), World(two_faults, noise=0.1)
    with pytest.raises(KeyboardInterrupt):
        compared(tmp_path / "broken", first, max_runs=140)
    resumed = compared(tmp_path / "broken", second, max_runs=140)
    assert resumed == compared(tmp_path / "whole", World(two_faults, noise=0.1), max_runs=140)
    assert len(second.calls) <= resumed["runs"] - 50
    assert json.loads((tmp_path / "broken" / "versus.json").read_text()) == resumed


def test_only_the_sessions_of_a_population_are_tried(tmp_path):
    sessions = pd.DataFrame(np.random.default_rng(0).uniform(0, 0.7, (60, 3)).round(4), columns=list("xyz"))
    sessions.to_csv(tmp_path / "sessions.csv", index=False)
    settings = CUBE | {"emulator": "command", "population": {"table": str(tmp_path / "sessions.csv")}}
    world = World(lambda x, y, z: -x)
    result = compared(tmp_path / "out", world, settings, max_runs=200)
    assert {scenario["x"] for scenario, *_ in world.calls} <= set(sessions.x)
    assert result["worst"][0]["scenario"]["x"] == sessions.x.max()


def test_a_region_that_is_left_out_is_never_tried(tmp_path):
    world = World(lambda x, y, z: -x)
    result = compared(tmp_path, world, CUBE | {"knowledge": {"leave_out": [{"x": [0.6, 1]}]}}, max_runs=120)
    assert 0.55 < result["worst"][0]["scenario"]["x"] <= max(scenario["x"] for scenario, *_ in world.calls) <= 0.6


@given(st.integers(0, 50_000), st.booleans())
def test_the_stages_never_exceed_the_budget(extra, confirms_elsewhere):
    max_runs = least_runs(confirms_elsewhere=confirms_elsewhere) + extra
    budget = Budget.of(max_runs, confirms_elsewhere=confirms_elsewhere)
    afterwards = budget.findings * (1 + REAL_PAIRS * confirms_elsewhere)
    assert 2 * (budget.survey + budget.search + budget.confirmation + afterwards) <= max_runs
    assert budget.search > 0 and budget.confirmation >= 4 * budget.findings


@given(st.integers(0, 6), st.integers(0, 6))
def test_a_box_of_whole_numbers_is_found_exactly(first, length):
    space = Space({"n": {"low": 0, "high": 12, "integer": True}, "x": UNIT})
    codes = space.from_unit(np.random.default_rng(0).random((600, 2)))
    is_inside = (first <= codes[:, 0]) & (codes[:, 0] <= first + length)
    grid = Grid(space)
    cells = grid.cells(codes)
    ends = grid.best_box(cells, np.where(is_inside, 1.0, -2.0), cells[is_inside.argmax()])
    assert grid.box(ends) == {"n": (first, first + length)}
    assert (holds(ends, cells) == is_inside).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"new": "cubik"}, "did you mean 'cubic'"),
        ({"max_runs": 10}, "--max-runs: should be from 20"),
        ({"max_runs": 10**6}, "to 50,000"),
        ({"fail_above": -1}, "--fail-above"),
        ({"fail_above": math.nan}, "--fail-above"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(loop.InputError, match=message):
        loop.versus(**{"new": "cubic", "old": "reno", "out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()


def test_neither_a_study_nor_an_input_is_overwritten(tmp_path):
    loop.Study(tmp_path / "study").ask()
    with pytest.raises(loop.InputError, match="holds a study"):
        loop.versus("cubic", "reno", tmp_path / "study")
    (tmp_path / "versus.json").write_text(SMALL)
    with pytest.raises(loop.InputError, match="is an input"):
        loop.versus("timid", "ledbat", tmp_path, tmp_path / "versus.json")
    assert (tmp_path / "versus.json").read_text() == SMALL


def test_the_command_fails_the_gate_and_its_finding_runs_as_printed(aleloop, tmp_path):
    (tmp_path / "my study.toml").write_text(SMALL)
    done = aleloop(
        "versus", "timid", "ledbat", "my study.toml", "--out=v", "--max-runs=120", "--fail-above=10", ok=False
    )
    assert done.returncode == 3
    assert "timid is not recommended in place of LEDBAT" in done.stdout.rpartition("RFC 9743")[2]
    worst = json.loads((tmp_path / "v" / "versus.json").read_text())["worst"][0]
    assert worst["command"] in done.stdout
    assert "timid" in (tmp_path / worst["plot"]).read_text()
    shown = pd.read_csv(io.StringIO(aleloop(*shlex.split(worst["command"])[1:]).stdout))
    stated = [worst["example"][side]["throughput_mbps"] for side in ("new", "old")]
    assert shown.throughput_mbps.tolist() == pytest.approx(stated, rel=1e-3)


def test_a_scheme_does_not_differ_from_itself_and_video_schemes_get_calls(tmp_path):
    result = loop.versus("gcc", "GCC", tmp_path, max_runs=20, fail_above=0)
    assert (result["difference"]["estimate"], result["worst"], result["gate"]["passed"]) == (0, [], True)
    assert "Video calls were tested in simulation" in result["statement"]
    assert "No real packets were sent" in result["statement"]


class OtherRig(Toy):
    """It stands for real packets, on which the new scheme is so much better."""

    def __init__(self, difference, status="ok"):
        super().__init__()
        self.difference, self.status = difference, status

    def run(self, scenario, scheme, seed):
        self.calls.append(scheme)
        return Outcome(self.status, 5.0, 50 * math.exp(-self.difference * (scheme == "timid")), 0.0)


@pytest.mark.parametrize("difference", [-0.5, 0.0])
def test_a_finding_of_sim_counts_only_if_the_other_emulator_confirms_it(tmp_path, difference):
    rig = OtherRig(difference)
    result = loop.versus("timid", "ledbat", tmp_path, tomllib.loads(SMALL), fail_above=10, emulator=rig, max_runs=80)
    (finding,) = result["worst" if difference else "unconfirmed"]
    assert finding["estimate"] == pytest.approx(difference)
    assert finding["simulated"]["estimate"] < -0.5
    assert result["gate"]["passed"] == (difference == 0)
    assert len(rig.calls) == 2 * REAL_PAIRS
    assert result["runs"] <= 80
    written = finding["command"].partition("--study=")[2]  # since the variant was given in no file
    assert loop.Settings.read(written).schemes == tomllib.loads(SMALL)["schemes"]


def test_a_rig_that_fails_cannot_pass_the_gate(tmp_path):
    rig = OtherRig(0.0, "rig failed")
    with pytest.raises(loop.InputError, match="neither confirmed nor dropped"):
        loop.versus("timid", "ledbat", tmp_path, tomllib.loads(SMALL), fail_above=10, emulator=rig, max_runs=80)
