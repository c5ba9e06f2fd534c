from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loop.core.examples import Examples
from loop.core.score import UNKNOWN, LabelRule
from loop.learning.surrogates.margins import Quantities, measured_margins
from scenarios.space import Space

RULES = st.builds(
    LabelRule,
    rivals=st.just(("b", "c", "d")),
    objective=st.sampled_from(["delay", "throughput", "ratio"]),
    floor_mbps_per_flow=st.sampled_from([0, 1, 5]),
    floor_share=st.sampled_from([0, 0.5, 1]),
    tie_margin=st.sampled_from([0, 0.2]),
)
RUNS = st.lists(st.sampled_from([0.2, 0.5, 1, 1.1, 2, 4, 9]), min_size=8, max_size=8).map(
    lambda v: np.reshape(v, (2, 1, 4))
)
ONE_FLOW = np.ones(1)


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
    ],
)
def test_the_rule(throughput, delay, flows, changes, winner):
    rule = LabelRule(rivals=("cubic",), **changes)
    assert rule.winners(np.array([throughput], float), np.array([delay], float), np.array([flows])) == [winner]


@given(RULES, RUNS)
def test_a_label_from_some_runs_is_that_from_all(rule, runs):
    truth = rule.labels(*runs, ONE_FLOW)[0]
    for missing in product([False, True], repeat=4):
        assert rule.labels(*np.where(missing, np.nan, runs), ONE_FLOW)[0] in (truth, UNKNOWN)


@given(RULES, RUNS)
def test_the_margins_signs_give_the_label(rule, runs):
    runs = runs * np.random.default_rng(0).uniform(1, 1.01, runs.shape)  # no ties
    label = rule.labels(*runs, ONE_FLOW)
    examples = Examples(np.zeros((1, 1)), label, *runs, ONE_FLOW)
    margins = measured_margins(examples, rule, Space({"x": {"low": 0, "high": 1}}))
    found = Quantities.split(margins)
    assert (found.over_floor[0, 0] >= 0 and found.least_lead[0, 0] >= 0) == label[0]
