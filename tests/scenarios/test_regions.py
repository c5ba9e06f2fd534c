import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scenarios.errors import InputError
from scenarios.region import BoxUnion
from scenarios.sampling import sample
from scenarios.space import Space
from scenarios.wording import describe

SPACE = Space({
    "a": {"low": 0, "high": 10},
    "b": {"low": 1, "high": 100, "scale": "log"},
    "n": {"low": 1, "high": 6, "integer": True},
    "kind": {"choices": ["x", "y", "z"]},
    "fixed": 3,
})  # fmt: skip
WHOLE = sample(BoxUnion(SPACE), 20_000, np.random.default_rng(0))


def interval(low, high, step):
    ends = st.lists(st.integers(0, round((high - low) / step)), min_size=2, max_size=2, unique=True)
    return ends.map(lambda pair: tuple(low + step * end for end in sorted(pair)))


BOX = st.fixed_dictionaries(
    {},
    optional={"a": interval(0, 10, 0.5), "b": interval(1, 100, 3), "n": interval(1, 6, 1), "kind": interval(0, 2, 1)},
)
BOXES = st.lists(BOX, min_size=1, max_size=4)


def test_each_feature_is_uniform_on_its_own_scale():
    a, b, n, kind = WHOLE.T
    assert stats.kstest(a / 10, "uniform").pvalue > 0.01
    assert stats.kstest(np.log10(b) / 2, "uniform").pvalue > 0.01
    assert stats.chisquare(np.bincount(n.astype(int))[1:]).pvalue > 0.01
    assert stats.chisquare(np.bincount(kind.astype(int))).pvalue > 0.01


def test_an_overlap_is_not_counted_twice():
    union = BoxUnion(SPACE, [{"a": (0, 6)}, {"a": (4, 10)}, {"a": (4, 6)}])
    assert union.share == pytest.approx(1)
    assert stats.kstest(sample(union, 5000, np.random.default_rng(1))[:, 0] / 10, "uniform").pvalue > 0.01


@given(BOXES)
def test_the_share_is_that_of_a_uniform_sample(boxes):
    union = BoxUnion(SPACE, boxes)
    assert union.share == pytest.approx(union.membership(WHOLE).any(axis=1).mean(), abs=0.015)


@given(BOXES, st.integers(0, 99))
def test_samples_are_new_seeded_and_satisfy_the_inequalities(boxes, seed):
    union = BoxUnion(SPACE, boxes)
    first = sample(union, 30, np.random.default_rng(seed))
    assert np.array_equal(first, sample(union, 30, np.random.default_rng(seed)))
    both = np.concatenate([first, sample(union, 30, np.random.default_rng(seed), taken=first)])
    assert len(np.unique(both, axis=0)) == 60
    assert all(any((a @ x <= b).all() for a, b in union.inequalities()) for x in both)


@given(BOXES, BOXES)
def test_cutting_holes_leaves_exactly_the_rest(boxes, holes):
    def holds(union):
        return union.membership(WHOLE[:2000]).any(axis=1)

    union = BoxUnion(SPACE, boxes)
    assert np.array_equal(holds(union.without(holes)), holds(union) & ~holds(BoxUnion(SPACE, holes)))


def test_a_small_space_runs_out_without_a_repeat():
    small = BoxUnion(Space({"flows": {"low": 1, "high": 4}, "queue": {"choices": ["codel", "pie"]}}))
    first = sample(small, 5, np.random.default_rng(0))
    rest = sample(small, 100, np.random.default_rng(0), first)
    assert len(rest) == 3
    assert len(np.unique(np.concatenate([first, rest]), axis=0)) == 8


def test_scenarios_and_codes_are_inverse():
    scenarios = SPACE.scenarios(WHOLE[:50])
    assert {type(scenarios[0]["n"]), type(scenarios[0]["kind"])} == {int, str}
    assert np.array_equal(SPACE.codes(scenarios), WHOLE[:50])


@pytest.mark.parametrize(
    ("feature", "rule"),
    [
        ({"low": 5, "high": 1}, "must be below"),
        ({"low": 0, "high": 1, "scale": "log"}, "above 0"),
        ({"low": 0.5, "high": 3, "integer": True}, "whole numbers"),
        ({"low": 0, "hihg": 1}, "did you mean 'high'"),
        ({"choices": ["a", "A"]}, "all different"),
        ([1, 2], "give a value"),
    ],
)
def test_a_wrong_feature_is_named_with_its_rule(feature, rule):
    with pytest.raises(InputError, match=f"^rate: .*{rule}"):
        Space({"rate": feature})


def test_a_region_reads_in_the_units_of_the_trade():
    space = Space({"rate_mbps": {"low": 1, "high": 100}, "loss_rate": {"low": 0, "high": 0.1}})
    assert (
        describe(space, {"rate_mbps": (4.237, 17), "loss_rate": (0, 0.002)})
        == "rate 4.24 to 17 Mbit/s, loss up to 0.2%"
    )


def test_a_quoted_number_is_a_number():
    space = Space({"duration_s": "30", "delay_ms": {"choices": ["5", "20"]}})
    assert (space.fixed["duration_s"], space.varying["delay_ms"].choices) == (30, (5, 20))
