"""`decide`, unknown conditions and `--confirm`, in a toy world whose every gain is known."""

import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import loop
from emulators.base import RIG_FAILED, Outcome
from loop.core.accuracy import student_critical_value
from loop.core.prediction_powered import Predictions, powered_mean
from loop.results.decision.decide import make_decision
from loop.results.decision.short_rule import policy_tree
from loop.results.decision.text import decision_text
from scenarios.population import Population, thinned
from scenarios.space import Space
from tests.helpers import TOY, UNIT, Said, Toy, run_toy

SCHEMES = ["a", "b", "c"]
NETWORK = {"rate_mbps": 3, "delay_ms": 30, "loss_rate": 0.001, "queue_packets": 100, "flows": 1}


def log_delays(sessions):
    """(sessions, schemes), less the logarithm of 50 ms."""
    x, y, z = sessions.x, sessions.y, sessions.z
    return np.column_stack([x + y - 1, np.maximum(z - 0.5, 0), np.maximum(0.5 - z, 0)])


def true_gains(folder, sessions, incumbent):
    chosen = loop.recommend(folder, sessions).best_scheme.map(SCHEMES.index)
    delays = log_delays(sessions)
    return delays[:, SCHEMES.index(incumbent)] - delays[np.arange(len(sessions)), chosen]


def sessions_around(centre, spread, count=400, seed=0):
    positions = np.random.default_rng(seed).normal(centre, spread, (count, 3))
    return pd.DataFrame(positions.clip(0, 1), columns=list("xyz"))


SESSIONS = sessions_around([0.45, 0.45, 0.6], 0.25)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decide") / "toy"
    rounds = {"first": 150, "validation": 150}
    run_toy(folder, Toy(noise=0.03), TOY | {"rounds": rounds}, target="none", max_scenarios=150)
    return folder


@pytest.fixture
def own_toy(toy, tmp_path):
    return shutil.copytree(toy, tmp_path / "toy")


def test_policies_and_gain_match_the_truth(toy):
    weights = 1 + 9 * (SESSIONS.x > 0.5)
    decision = loop.decide(toy, SESSIONS.assign(minutes=weights), incumbent="B", weight="Minutes")
    policies = {policy["name"]: policy for policy in decision["policies"]}
    assert list(policies) == [*SCHEMES, "recommended"]
    for scheme, delays in zip(SCHEMES, log_delays(SESSIONS).T, strict=True):
        assert policies[scheme]["delay_p95_ms"] == pytest.approx(np.average(50 * np.exp(delays), weights=weights), 0.03)
        assert policies[scheme]["score"] == pytest.approx(
            np.log(5 / 50) - np.average(delays, weights=weights), abs=0.03
        )
    low, high = decision["gain"]["interval"]
    assert low < np.average(true_gains(toy, SESSIONS, "b"), weights=weights) < high < low + 0.04
    assert decision["gain"]["estimate"] == pytest.approx(policies["recommended"]["score"] - policies["b"]["score"])
    assert decision["gain"]["runs"] == decision["unanswered_share"] == 0
    json.dumps(decision, allow_nan=False)


def test_a_weight_counts_as_so_many_rows(toy):
    times = np.arange(len(SESSIONS)) % 3
    weighted = loop.decide(toy, SESSIONS.assign(n=times), weight="n")
    repeated = loop.decide(toy, SESSIONS.loc[SESSIONS.index.repeat(times)])
    for first, second in zip(weighted["policies"], repeated["policies"], strict=True):
        assert first["delay_p95_ms"] == pytest.approx(second["delay_p95_ms"])


def test_without_a_table_it_is_for_the_space_and_against_the_best_single_scheme(toy):
    decision = loop.decide(toy)
    # The mean of x + y - 1 is 0, and that of its negative part is -1/6. The others average 1/8.
    assert decision["incumbent"] == "a"
    assert decision["gain"]["estimate"] == pytest.approx(1 / 6, abs=0.015)
    assert sum(group["share"] for group in decision["switches"]) == pytest.approx(0.5, abs=0.04)


def test_the_interval_covers_unlike_populations_and_is_wider_for_narrow_ones(toy):
    rng, covered, reaches = np.random.default_rng(1), [], {0.01: [], 0.3: []}
    for seed, spread in itertools.product(range(10), reaches):
        sessions = sessions_around(rng.random(3), spread, count=150, seed=seed)
        decision = loop.decide(toy, sessions, incumbent="c")
        if decision["switches"]:
            low, high = decision["gain"]["interval"]
            covered.append(low <= true_gains(toy, sessions, "c").mean() <= high)
            reaches[spread].append(high - low)
    assert np.mean(covered) >= 0.85
    assert np.median(reaches[0.01]) > 1.5 * np.median(reaches[0.3])


def test_a_large_table_is_sampled_and_keeps_its_small_groups(toy, monkeypatch):
    sessions = sessions_around([0.5, 0.5, 0.5], 0.3, count=6000).assign(site=lambda t: np.where(t.index < 20, "s", "l"))
    whole = loop.decide(toy, sessions, incumbent="b", by="site")
    monkeypatch.setattr("loop.results.decision.outlook.MAX_NETWORKS", 700)
    sampled = loop.decide(toy, sessions, incumbent="b", by="site")
    low, high = sampled["gain"]["interval"]
    assert low < whole["gain"]["interval"][0] and whole["gain"]["interval"][1] < high
    assert sampled["groups"][1]["share"] == pytest.approx(20 / 6000, rel=0.3)
    assert sampled["groups"][1]["gain"]["estimate"] == pytest.approx(whole["groups"][1]["gain"]["estimate"], abs=0.05)


def test_groups_and_sessions_outside_the_space_are_counted_apart(toy):
    sessions = SESSIONS.assign(side=np.where(SESSIONS.x + SESSIONS.y < 1, "=low", "high"))
    far = pd.DataFrame({"x": [7.0] * 100, "y": 0.1, "z": 0.1, "side": "far"})
    inside, decision = (loop.decide(toy, t, incumbent="a", by="side") for t in (sessions, pd.concat([sessions, far])))
    assert decision["unanswered_share"] == pytest.approx(0.2)
    assert decision["gain"] == inside["gain"]
    groups = {group["name"]: group for group in decision["groups"]}
    assert (groups["far"]["gain"], groups["far"]["unanswered_share"]) == (None, 1)
    assert groups["=low"]["gain"]["estimate"] == pytest.approx(0, abs=0.01)
    truth = true_gains(toy, SESSIONS, "a")[sessions.side == "high"].mean()
    assert groups["high"]["gain"]["estimate"] == pytest.approx(truth, abs=0.02)
    with pytest.raises(loop.InputError, match=r"no session lies in the studied space.*x \(studied: 0 to 1\)"):
        loop.decide(toy, far)


def test_thousands_of_groups_are_joined_or_put_in_bands(toy):
    sessions = sessions_around([0.5] * 3, 0.2, count=3000)
    sessions["site"] = np.where(sessions.index < 600, "big", "site " + sessions.index.astype(str))
    sessions.loc[100:300, "site"] = "BIG"
    assert [g["name"] for g in loop.decide(toy, sessions, by="site")["groups"]] == ["big", "(2,400 small groups)"]
    bands = loop.decide(toy, sessions, by="x")["groups"]
    assert [group["share"] for group in bands] == pytest.approx([0.2] * 5, abs=0.01)


@pytest.mark.parametrize(
    ("cells", "options", "complaint"),
    [
        ([1, -2], {"weight": "w"}, "row 2: the weight 'w' is -2"),
        ([1, None], {"weight": "w"}, "row 2: the weight 'w' is empty"),
        ([0, 0], {"weight": "w"}, "0 in every row"),
        ([1, "many"], {"weight": "w"}, "row 2: w: 'many' is not a number"),
        (["wifi", "Total"], {}, "row 2: 'Total' looks like a summary row"),
        ([1, 1], {"weight": "ww"}, "'ww' is missing"),
        ([1, 1], {"by": "site"}, "--by: .*'site' is missing"),
        ([1, 1], {"incumbent": "d"}, "--incumbent: unknown scheme 'd'"),
        ([1, 1], {"max_runs": 50}, "--max-runs goes with --confirm"),
        ([1, 1], {"confirm": "mahimah"}, "did you mean 'mahimahi'"),
        ([1, 1], {"confirm": "webrtc"}, "runs only gcc and scream2"),
        ([1, 1], {"confirm": "command", "max_runs": 1}, "--max-runs: should be from 4"),
    ],
)
def test_mistakes_get_one_line(toy, cells, options, complaint):
    with pytest.raises(loop.InputError, match=complaint):
        loop.decide(toy, SESSIONS[:2].assign(w=cells), **options)


def test_the_choice_can_be_limited_to_some_schemes(toy):
    decision = loop.decide(toy, SESSIONS, schemes="b,c", incumbent="b")
    assert [group["name"] for group in decision["switches"]] == ["c"]
    assert decision["gain"]["estimate"] == pytest.approx(np.maximum(SESSIONS.z - 0.5, 0).mean(), abs=0.015)
    (low, high), schemes = (branch["box"]["z"] for branch in decision["short_rule"]["branches"]), ["b", "c"]
    assert low[1] == high[0] == pytest.approx(0.5, abs=0.05)
    assert [branch["scheme"] for branch in decision["short_rule"]["branches"]] == schemes
    assert decision["short_rule"]["kept_share"] > 0.97


def test_a_failure_scores_a_tenth_and_has_no_metrics(tmp_path):
    emulator = Toy(fails=lambda scenario, scheme: scheme == "a" and scenario["z"] > 0.7)
    settings = TOY | {"rounds": {"first": 150, "validation": 100}}
    run_toy(tmp_path, emulator, settings, target="none", max_scenarios=150)
    sessions = sessions_around([0.2, 0.2, 0.9], 0.03)
    decision, _ = make_decision(tmp_path, sessions, incumbent="a")
    assert decision.gain.estimate == pytest.approx(np.log(10), abs=0.3)
    assert decision.policy("a").failure_share > 0.9
    assert decision.policy("a").metrics["delay_p95_ms"] is None
    assert "fails in" in decision_text(decision)


def test_a_study_without_validation_or_without_a_switch_says_so(toy, tmp_path):
    told = SESSIONS[:60].merge(pd.DataFrame({"scheme": SCHEMES}), how="cross")
    told = told.assign(throughput_mbps=5, delay_p95_ms=50 * np.exp(log_delays(SESSIONS[:60]).ravel()))
    study = loop.Study(tmp_path, TOY, emulator="command", max_scenarios=60)
    study.tell(told)
    assert study.ask().empty
    decision, _ = make_decision(tmp_path, SESSIONS, incumbent="b")
    assert decision.gain.interval is None and "has not been measured" in decision_text(decision)
    kept, _ = make_decision(toy, sessions_around([0.1, 0.1, 0.5], 0.02))
    assert decision_text(kept).startswith("Keep a")


def test_the_short_rule_finds_what_no_single_condition_shows():
    codes = np.random.default_rng(0).random((4000, 3))
    is_first = (codes[:, 0] < 0.5) == (codes[:, 2] < 0.5)
    rewards = np.column_stack([is_first, ~is_first]).astype(float)
    leaves = policy_tree(Population.of(Space(dict.fromkeys("xyz", UNIT)), codes), rewards)
    assert all(set(leaf.box) == {"x", "z"} for leaf in leaves)
    assert sum(rewards[leaf.holds, leaf.action].sum() for leaf in leaves) > 0.93 * len(codes)


@given(st.lists(st.floats(0, 1000), min_size=1, max_size=60).filter(lambda w: sum(w) > 1e-3), st.integers(1, 30))
def test_thinning_keeps_the_total_weight_and_every_heavy_row(weights, count):
    rows, kept = thinned(np.array(weights), count)
    assert len(rows) <= count and kept.sum() == pytest.approx(sum(weights))
    assert {row for row, weight in enumerate(weights) if weight > 1.001 * sum(weights) / count} <= set(rows.tolist())


def test_an_unknown_is_averaged_over_and_its_worth_is_that_of_the_closed_form(toy):
    # Here a is far behind. Each of b and c loses 1/8 on average, and nothing once z is known.
    blind, seeing = (loop.recommend(toy, [{"x": 0.9, "y": 0.9} | more]).iloc[0] for more in ({}, {"z": 0.1}))
    assert (blind.unknown, blind.worth_measuring) == ("z", "z")
    assert blind.measuring_gain == pytest.approx(1 / 8, abs=0.025)
    assert (blind.b_regret, blind.b_probability) == pytest.approx((1 / 8, 0.5), abs=0.06)
    assert (seeing.unknown, seeing.worth_measuring, seeing.measuring_gain) == ("", "", 0)

    # With y and z unknown, a still wins for certain where x is 0, so neither is worth much.
    assert loop.recommend(toy, x=0.0).iloc[0][["best_scheme", "worth_measuring"]].tolist() == ["a", ""]
    first, second = loop.decide(toy, [{"y": 0.5}] * 3, incumbent="b")["unknowns"]
    assert (first["condition"], second["condition"]) == ("x", "z")
    assert first["swing_scheme"] == "a" and np.ptp(first["swing_shares"]) > 0.6


def test_empty_cells_take_the_values_of_the_other_rows_if_there_are_enough(toy):
    sessions = sessions_around([0.9, 0.9, 0.9], 0.03, count=60)
    sessions.loc[:9, "z"] = np.nan
    said = Said()
    advice = loop.recommend(toy, sessions, progress=said)
    assert (advice.best_scheme == "c").all() and (advice.worth_measuring == "").all()
    assert "z is unknown in 10 of the rows, so the answer is averaged over its known values" in said.lines[1]
    assert loop.recommend(toy, sessions[:20]).worth_measuring[0] == "z"


def test_unknowns_are_said_and_what_is_in_doubt_is_still_refused(study):
    said = Said()
    advice = loop.recommend(study, [NETWORK | {"queue_packets": "?", "duration_s": None}], progress=said)
    assert advice.unknown[0] == "queue_packets"
    assert any("duration_s is unknown" in line and "30 s" in line for line in said.lines)
    assert any("averaged over 10 to 1000 packets, evenly on a log scale" in line for line in said.lines)
    without_loss = {name: value for name, value in NETWORK.items() if name != "loss_rate"}
    for call in (loop.recommend, loop.decide):
        with pytest.raises(loop.InputError, match="did you mean 'loss_rate'"):
            call(study, [without_loss | {"avg_loss": 0.01}])
        with pytest.raises(loop.InputError, match="'lots' is not a number"):
            call(study, [NETWORK | {"loss_rate": "lots"}])
    with pytest.raises(loop.InputError, match="unknown"):
        loop.emulate([NETWORK | {"loss_rate": "?"}])


def test_a_queue_in_bandwidth_delay_products_is_converted(study):
    in_packets = loop.recommend(study, [NETWORK | {"queue_packets": 30}])  # 3 Mbit/s for 60 ms is 15 packets
    in_bdp = loop.recommend(study, [{k: v for k, v in NETWORK.items() if k != "queue_packets"} | {"queue_bdp": 2}])
    assert in_bdp.cubic_delay_p95_ms[0] == in_packets.cubic_delay_p95_ms[0]
    assert (in_bdp.unknown[0], in_bdp.outside[0]) == ("", "")


def test_an_ack_link_like_the_data_link_is_no_other_network(study):
    rows = [NETWORK | {"ack_rate_mbps": rate_mbps} for rate_mbps in (3, None, 1, 1)]
    assert loop.decide(study, rows)["outside"] == {"ack_rate_mbps (studied: without it)": 0.5}


def test_the_command_says_it_in_words_and_in_json(study, aleloop, tmp_path):
    (tmp_path / "calls.csv").write_text(
        "site;Bandwidth (kbps);RTT (ms);Loss (%);minutes\nA;2500;60;0,1;10\nB;40000;30;;5\nB;900000;30;0;5\n"
    )
    options = ("decide", study, "calls.csv", "--incumbent=cubic", "--weight=minutes", "--by=site")
    done = aleloop(*options)
    assert "'RTT (ms)' as delay_ms" in done.stderr
    for words in ("away from Cubic", "25% of the sessions lie outside", "By group", "queue_packets is unknown"):
        assert words in " ".join(done.stdout.split())
    data = json.loads(aleloop(*options, "--json").stdout)
    assert data["unanswered_share"] == 0.25
    assert {"name", "score", "throughput_mbps", "delay_p95_ms", "loss_observed"} <= data["policies"][0].keys()


class Reality(Toy):
    """In truth `c` has 30% more delay than the study saw."""

    def run(self, scenario, scheme, seed):
        outcome = super().run(scenario, scheme, seed)
        if scheme != "c" or outcome.status != "ok":
            return outcome
        return Outcome("ok", 5.0, 1.3 * outcome.delay_p95_ms, 0.0)


def confirmed(folder, emulator, **options):
    return loop.decide(folder, SESSIONS, **{"incumbent": "b", "confirm": emulator} | options)


def test_a_confirmation_finds_the_real_gain_with_two_runs_where_the_scheme_changes(own_toy):
    chosen = loop.recommend(own_toy, SESSIONS).best_scheme
    truth = np.mean(true_gains(own_toy, SESSIONS, "b") - np.log(1.3) * (chosen == "c"))
    reality, said, before = Reality(noise=0.03), Said(), loop.status(own_toy)
    decision = confirmed(own_toy, reality, width=3, progress=said)
    low, high = decision["gain"]["interval"]
    assert low < truth < high < decision["model_gain"]["interval"][0]
    assert high - low <= 2 * np.log(1.03) and decision["confirmations"][0]["stop_reason"] == "width"
    assert decision["gain"]["runs"] == len(reality.calls) < 200
    scenarios = [scenario for scenario, scheme in reality.calls if scheme == "b"]
    assert len(scenarios) == len(reality.calls) / 2 and "b" not in set(loop.recommend(own_toy, scenarios).best_scheme)
    assert any("up to 400 runs" in line for line in said.lines)

    assert loop.status(own_toy) == before
    assert loop.decide(own_toy, SESSIONS, incumbent="b")["confirmations"] == decision["confirmations"]
    assert loop.decide(own_toy, SESSIONS, incumbent="c")["confirmations"] == []
    assert len(loop.export(own_toy / decision["confirmations"][0]["folder"], runs=True)) == len(reality.calls)


def test_a_confirmation_resumes_after_ctrl_c_and_with_a_higher_budget(toy, own_toy, tmp_path):
    class Interrupted(Reality):
        def run(self, scenario, scheme, seed):
            if len(self.calls) >= 27:
                raise KeyboardInterrupt
            return super().run(scenario, scheme, seed)

    first = confirmed(own_toy, Reality(noise=0.1), max_runs=21, width=1)
    assert (first["gain"]["runs"], first["confirmations"][0]["stop_reason"]) == (20, "budget")
    with pytest.raises(KeyboardInterrupt):
        confirmed(own_toy, Interrupted(noise=0.1), max_runs=100, width=1, jobs=1)
    rest = Reality(noise=0.1)
    resumed = confirmed(own_toy, rest, max_runs=100, width=1)
    at_once = confirmed(shutil.copytree(toy, tmp_path / "other"), Reality(noise=0.1), max_runs=100, width=1)
    assert resumed["gain"] == at_once["gain"]
    assert len(rest.calls) <= 100 - 32

    idle = Reality()
    assert confirmed(own_toy, idle, max_runs=10)["gain"] == resumed["gain"] and not idle.calls


def test_a_failed_run_counts_against_its_scheme_and_a_lost_one_widens_the_interval(own_toy):
    failing = Toy(fails=lambda scenario, scheme: scheme == "a" and scenario["x"] < 0.2)
    gains, chosen = true_gains(own_toy, SESSIONS, "b"), loop.recommend(own_toy, SESSIONS).best_scheme
    decision = confirmed(own_toy, failing, max_runs=300)
    low, high = decision["gain"]["interval"]
    assert low < np.where((chosen == "a") & (SESSIONS.x < 0.2), -np.log(10), gains).mean() < high < gains.mean()
    assert decision["confirmations"][0]["failures"].keys() == {"a"}

    class Shaky(Toy):
        version = "2"

        def run(self, scenario, scheme, seed):
            return Outcome(RIG_FAILED) if scenario["y"] > 0.6 else super().run(scenario, scheme, seed)

    shaky = confirmed(own_toy, Shaky(), max_runs=200)["confirmations"][0]
    assert shaky["lost_scenarios"] > 10 and not shaky["failures"]
    assert shaky["gain"]["interval"][1] - shaky["gain"]["estimate"] > 0.05


@pytest.mark.parametrize("max_runs", [8, 100])
@pytest.mark.parametrize("broken", ["abc", "b"])
def test_a_broken_set_up_stops_and_loses_nothing(own_toy, max_runs, broken):
    with pytest.raises(loop.InputError, match="the toy broke"):
        confirmed(own_toy, Toy(fails=lambda _, scheme: scheme in broken), max_runs=max_runs)
    mended = confirmed(own_toy, Toy(), max_runs=max_runs)["confirmations"][0]
    assert (mended["lost_scenarios"], mended["failures"]) == (0, {})


def test_nothing_runs_where_nothing_changes(own_toy):
    emulator = Toy()
    decision = loop.decide(own_toy, sessions_around([0.1, 0.1, 0.5], 0.02), incumbent="a", confirm=emulator)
    assert decision["gain"] == {"estimate": 0, "interval": [0, 0], "runs": 0} and not emulator.calls


def test_sim_predicts_for_the_users_own_program(study, aleloop, tmp_path):
    """The program gives Cubic twice the delay of any other scheme, whatever sim expects."""
    shutil.copytree(study, tmp_path / "study")
    (tmp_path / "rig.sh").write_text(
        'grep -q \'"scheme": "cubic"\' && d=200 || d=100\necho "{\\"throughput_mbps\\": 1, \\"delay_p95_ms\\": $d}"\n'
    )
    pd.DataFrame([NETWORK | {"rate_mbps": 1.5, "queue_packets": n} for n in (500, 900)]).to_csv(
        tmp_path / "s.csv", index=False
    )
    options = ("--incumbent=cubic", "--confirm=command", "--command=sh rig.sh", "--max-runs=60", "--json")
    decision = json.loads(aleloop("decide", "study", "s.csv", *options).stdout)
    (confirmation,), (low, high) = decision["confirmations"], decision["gain"]["interval"]
    assert confirmation["predictor"] == "sim"
    assert low < np.log(2) < high < confirmation["predictor_gain"]


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 5, 30, 1000])
def test_the_critical_value_is_students(degrees_of_freedom):
    assert student_critical_value(degrees_of_freedom) == pytest.approx(stats.t.ppf(0.975, degrees_of_freedom), 0.01)


@pytest.mark.parametrize("falsify", [lambda f: f, lambda f: -f, lambda f: 5 * f + 3, np.sort, np.zeros_like])
def test_the_powered_mean_covers_where_it_stops_however_wrong_the_predictions(falsify):
    rng = np.random.default_rng(0)
    truths = rng.gamma(2, 0.4, 5000)
    predicted = falsify(truths + 0.15 * rng.standard_t(3, len(truths)))
    covered, errors = [], []
    for _ in range(400):
        rows = rng.integers(len(truths), size=200)
        for count in (16, 24, 32, 48, 64, 100, 150, 200):
            known = Predictions(predicted[rows[:count]], predicted.mean(), predicted.var(), 0.0)
            mean = powered_mean(truths[rows[:count]], known)
            if mean.reach() < 0.12:
                break
        errors.append(mean.estimate - truths.mean())
        covered.append(abs(errors[-1]) < mean.reach())
    assert np.mean(covered) > 0.925
    assert abs(np.mean(errors)) < 0.015
