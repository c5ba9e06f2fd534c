import numpy as np
import pandas as pd
import pytest
from PyALE import ale as peer_ale

from loop.core.knowledge import Knowledge
from loop.learning.automl.committee import Committee
from loop.learning.feedback.ale import accumulated_local_effects
from loop.learning.feedback.disagreement import committee_curves, regions_of, with_thresholds
from scenarios.region import BoxUnion
from scenarios.space import Space
from tests.helpers import UNIT

RNG = np.random.default_rng(0)
GRID = np.linspace(0, 1, 21)


def ale(function, rows, grid, **options):
    return accumulated_local_effects(lambda x: function(x)[None, :, None], rows, 0, grid, **options)[0, :, 0]


def test_an_additive_effect_is_recovered_despite_a_correlated_feature():
    x = RNG.random(5000)
    effect = ale(lambda r: r[:, 0] ** 2 + 5 * r[:, 1], np.column_stack([x, x + RNG.normal(0, 0.05, 5000)]), GRID)
    assert effect == pytest.approx(GRID**2 - 1 / 3, abs=0.01)


def test_a_product_of_equal_features_gives_half_the_square():
    x = RNG.random(5000)
    assert ale(lambda r: r[:, 0] * r[:, 1], np.column_stack([x, x]), GRID) == pytest.approx(
        GRID**2 / 2 - 1 / 6, abs=0.01
    )


def test_it_agrees_with_pyale():
    class Model:
        def predict(self, frame):
            x = np.asarray(frame)
            return np.sin(3 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2

    rows = RNG.lognormal(0, 0.5, (2000, 3))
    theirs = peer_ale(
        pd.DataFrame(rows, columns=list("abc")), Model(), ["a"], grid_size=20, include_CI=False, plot=False
    )
    ours = ale(Model().predict, rows, theirs.index.to_numpy(), rows_per_bin=None)
    assert ours == pytest.approx(theirs["eff"].to_numpy(), abs=1e-9)


@pytest.mark.parametrize(
    "values", [np.full(50, 0.3), RNG.random(3), RNG.random(200) ** 12, np.r_[np.nan, RNG.random(20) / 5]]
)
def test_constant_skewed_and_sparse_data_still_cover_the_domain(values):
    effect = ale(lambda r: 2 * r[:, 0], np.column_stack([values, np.ones(len(values))]), GRID)
    assert np.diff(effect) == pytest.approx(0.1)


SPACE = Space({"x": UNIT, "n": {"low": 1, "high": 8, "integer": True}})
CODES = np.column_stack([RNG.random(2000), RNG.integers(1, 9, 2000)])


def curves(threshold, knowledge=None, share=0.1):
    """Two members that differ where x > 0.8, and less where n is 3."""

    def member(sign):
        def predict(codes):
            chance = 0.5 + sign * (0.3 * (codes[:, 0] > 0.8) + 0.1 * (codes[:, 1] == 3))
            return np.column_stack([1 - chance, chance])

        return predict

    grids = {name: axis.grid(20) for name, axis in SPACE.axes.items()}
    found = committee_curves(Committee.of({"up": member(1), "down": member(-1)}), SPACE, CODES, grids)
    return with_thresholds(found, SPACE, threshold, knowledge or Knowledge(), share)


def test_regions_are_where_the_members_differ_strongest_first():
    strong, weak = regions_of(curves(0.07), SPACE)
    assert strong.box["x"] == pytest.approx((0.825, 1))
    assert weak.box == {"n": (3, 3)}
    assert strong.disagreement == pytest.approx(0.3 * 0.825, abs=0.01)


def test_the_thresholds():
    median = curves("median")
    assert median[0].threshold == np.median([spread for curve in median for spread in curve.spread])
    assert [curve.threshold for curve in curves("per-feature")] == [np.median(curve.spread) for curve in median]
    assert [region.box for region in regions_of(curves({"x": 0.9, "n": 0.05}), SPACE)] == [{"n": (3, 3)}]
    shares = [BoxUnion(SPACE, [r.box for r in regions_of(curves("budget", share=s), SPACE)]).share for s in (0.1, 0.25)]
    assert 0.1 <= shares[0] < 0.25 <= shares[1] < 0.5


def test_an_ignored_feature_gives_no_region():
    assert [list(region.box) for region in regions_of(curves(0.07, Knowledge(ignore=("x",))), SPACE)] == [["n"]]
