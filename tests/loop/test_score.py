from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loop
from loop.core.examples import Examples
from loop.core.measurements import Measurements
from loop.core.score import UNKNOWN, LabelRule
from loop.learning.surrogates.margins import Quantities, measured_margins

RULES = st.builds(
    LabelRule,
    rivals=st.just(("b", "c", "d")),
    objective=st.sampled_from(["delay", "throughput", "ratio", {"throughput_mbps": 1, "stall_s": -2}]),
    require=st.sampled_from([{}, {"stall_s": {"max": 3}}, {"delay_p95_ms": {"min": 0.3, "max": 5}}]),
    floor_mbps_per_flow=st.sampled_from([0, 1, 5]),
    floor_share=st.sampled_from([0, 0.5, 1]),
    tie_margin=st.sampled_from([0, 0.2]),
)
VALUES = st.lists(st.sampled_from([0.2, 0.5, 1, 1.1, 2, 4, 9]), min_size=12, max_size=12).map(
    lambda values: np.reshape(values, (3, 1, 4))
)
FAILURES = st.lists(st.sampled_from([False, False, False, True]), min_size=4, max_size=4).map(np.array)


def measured(values, has_failed, is_missing=False):
    has_result = ~(has_failed | is_missing)[None]
    metrics = dict(
        zip(("throughput_mbps", "delay_p95_ms", "stall_s"), np.where(has_result, values, np.nan), strict=True)
    )
    return Measurements(metrics, has_result, (has_failed & ~np.array(is_missing))[None], np.ones(1))


def pair(throughput, delay, flows=1):
    return Measurements.of({"throughput_mbps": np.array([throughput]), "delay_p95_ms": np.array([delay])}, flows)


@pytest.mark.parametrize(
    ("throughput", "delay", "flows", "changes", "winner"),
    [
        ([2, 10], [20, 30], 1, {}, 0),
        ([0.9, 10], [20, 30], 1, {}, 1),
        ([0.6, 1], [20, 30], 1, {}, 0),
        ([2, 10], [20, 30], 3, {}, 1),
        ([2, 10], [20, 20], 1, {}, 0),
        ([2, 0.5], [20, 10], 1, {}, 0),
        ([0.01, 10], [20, 30], 1, {"floor_mbps_per_flow": 0}, 0),
        ([2, 10], [21, 20], 1, {"tie_margin": 0.1}, 0),
        ([2, 10], [20, 30], 1, {"objective": "throughput"}, 1),
        ([2, 10], [20, 101], 1, {"objective": "ratio"}, 0),
        ([3, 9], [21, 63], 1, {"objective": "ratio"}, 0),
        ([2, 10], [20, 50], 1, {"objective": {"throughput_mbps": 1, "delay_p95_ms": -2}}, 0),
        ([2, 10], [20, 30], 1, {"require": {"throughput_mbps": {"min": 5}}}, 1),
        ([2, 10], [20, 30], 1, {"require": {"delay_p95_ms": {"max": 10}}}, UNKNOWN),
    ],
)
def test_the_rule(throughput, delay, flows, changes, winner):
    rule = LabelRule(**{"rivals": ("cubic",), "objective": "delay"} | changes)
    assert rule.winners(pair(throughput, delay, flows)) == [winner]


def test_regret_is_the_log_ratio_of_the_scores_and_a_miss_costs_at_least_half():
    rule = LabelRule(rivals=("cubic",))
    assert rule.regrets(pair([2, 10], [20, 30]))[0] == pytest.approx([np.log((10 / 30) / (2 / 20)), 0])
    assert rule.regrets(pair([0.9, 10], [2, 30]))[0] == pytest.approx([np.log(2), 0])


def test_the_default_rule_does_not_crown_a_scheme_that_collapses():
    runs = loop.emulate([{"rate_mbps": 101.8, "delay_ms": 15, "loss_rate": 0.0078, "queue_packets": 78}])
    winner = runs.iloc[LabelRule().winners(pair(runs.throughput_mbps, runs.delay_p95_ms))[0]]
    assert winner.scheme in ("copa", "bbr")
    assert winner.throughput_mbps > 85
    assert winner.delay_p95_ms < 25


@given(RULES, VALUES, FAILURES)
def test_a_label_from_some_runs_is_that_from_all(rule, values, has_failed):
    truth = rule.labels(measured(values, has_failed))[0]
    assert (truth == UNKNOWN) == has_failed.all()
    for is_missing in product([False, True], repeat=4):
        assert rule.labels(measured(values, has_failed, is_missing))[0] in (truth, UNKNOWN)


@given(RULES, VALUES, FAILURES)
def test_the_winner_has_no_regret_and_a_failure_has_some(rule, values, has_failed):
    runs = measured(values, has_failed)
    if not has_failed.all():
        regrets, winner = rule.regrets(runs)[0], rule.winners(runs)[0]
        assert regrets.min() == 0
        assert winner == UNKNOWN or regrets[winner] == 0
        assert regrets[has_failed] == pytest.approx(np.log(10))


@given(RULES, VALUES, FAILURES)
def test_the_margins_signs_give_the_label(rule, values, has_failed):
    runs = measured(values * np.random.default_rng(0).uniform(1, 1.01, values.shape), has_failed)  # no ties
    label = rule.labels(runs)
    found = Quantities.split(measured_margins(Examples(np.zeros((1, 1)), label, runs, np.ones(1)), rule))
    assert (found.slack[0, 0] >= 0 and found.least_lead[0, 0] >= 0) == (label[0] == 1)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"objective": "ration"}, "did you mean 'ratio'"),
        ({"objective": {}}, "weights such as"),
        ({"objective": {"delay_p95_ms": "low"}}, "a weight is a number"),
        ({"require": {"delay_p95_ms": {}}}, "give min, max or both"),
        ({"require": {"delay_p95_ms": {"min": 2, "max": 1}}}, "must not be above"),
        ({"objective": {"delay_p59_ms": -1}}, "did you mean 'delay_p95_ms'"),
    ],
)
def test_a_wrong_score_is_refused_before_any_run(tmp_path, label, message):
    with pytest.raises(loop.InputError, match=message):
        loop.run(tmp_path / "s", {"label": label})
    assert not (tmp_path / "s").exists()
