import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import loop
from loop.tools.advice.dataset import Dataset
from tests.helpers import DATA

CASES = DATA / "cases/advise"
TABLE = pd.read_csv(CASES / "table.csv")


def models():
    return [LogisticRegression(), DecisionTreeClassifier(random_state=0)]


def fitted(inputs, labels):
    return [model.fit(inputs, labels) for model in models()]


def test_booleans_give_the_regions_of_zeros_and_ones(tmp_path):
    inputs = pd.DataFrame({"rate": np.arange(20) * 1.5, "wifi": np.arange(20) % 3 == 0, "up": True})
    table = inputs.assign(y=(np.arange(20) > 9).astype(int))
    table.to_csv(tmp_path / "t.csv", index=False)
    committee = fitted(inputs, table.y)
    right = loop.advise(table.astype({"wifi": int}), "y", automl=committee).regions
    assert len(right) == 2
    for source in (table, table.astype({"wifi": "boolean"}), tmp_path / "t.csv"):
        advice = loop.advise(source, "y", automl=committee)
        assert advice.regions == right
        assert advice.points.wifi.dtype == bool
    assert loop.advise(table, "y", automl=committee, pool=inputs.assign(rate=inputs.rate + 0.1)).points.wifi.any()


def test_no_point_of_a_pool_is_picked_twice():
    advice = loop.advise(TABLE, "y", automl=models(), pool=CASES / "pool-repeats.csv", count=5, threshold=0)
    assert len(advice.points) > 1
    assert not advice.points.duplicated().any()


def test_a_pools_labelled_points_and_repeats_under_another_name_are_passed_over():
    fresh = pd.DataFrame({"a": [4.5, 4.5, 5.0, 5.0], "b": [np.nan, np.nan, 5.0, 5.0]})
    pool = pd.concat([TABLE[["a", "b"]], fresh]).assign(ticket=range(84))
    advice = loop.advise(TABLE, "y", automl=models(), pool=pool, count=5, threshold=0)
    assert advice.points.ticket.tolist() == [80, 82]
    assert "2 new points of the 5 asked for" in advice.text()


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        ("small-grid.csv", {"threshold": 0}, "already holds every combination"),
        ("table.csv", {"threshold": 0.99}, "disagree nowhere"),
        ("table.csv", {"pool": [{"a": -50, "b": -50}]}, "the pool holds no point"),
    ],
)
def test_with_no_new_point_the_reason_is_given_and_nothing_is_written(tmp_path, data, options, reason):
    with pytest.raises(loop.InputError, match=reason):
        loop.advise(CASES / data, "y", automl=models(), count=10, out=tmp_path / "g.csv", **options)
    assert not (tmp_path / "g.csv").exists()


@pytest.mark.parametrize("automl", [models(), fitted(TABLE[["a", "b"]], TABLE.y)])
def test_an_identifier_changes_no_advice(automl):
    advice = loop.advise(CASES / "with-id.csv", "y", automl=automl)
    assert advice.regions == loop.advise(TABLE, "y", automl=automl).regions != []
    assert "id was left out" in advice.text()
    assert advice.points.id.isna().all()


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        ("Unnamed: 0", np.arange(80), False),
        ("sample", np.arange(80)[::-1] + 1000, False),
        ("sessionId", np.arange(80) // 1.5 * 37, False),
        ("Ticket No", np.arange(80) ** 2, False),
        ("name", [f"run-{i}" for i in range(80)], False),
        ("site_id", np.arange(80) % 3, True),
        ("delay_ms", np.arange(80), True),
        ("size", np.arange(80) ** 2, True),
    ],
)
def test_what_counts_as_an_identifier(name, values, is_feature):
    assert (name in Dataset.read(TABLE.assign(**{name: values}), "y").titles.values()) == is_feature


@pytest.mark.parametrize("typed", ["CAFÉ", "café.", "cafe\u0301", "\uff43\uff41\uff46é"])
def test_a_class_that_is_typed_another_way_is_the_same_class(typed):
    dataset = Dataset.read(TABLE.assign(y=[typed] + ["home", "café"] * 39 + ["home"]), "y")
    assert (dataset.classes, dataset.examples.labels[0]) == (["café", "home"], 0)


def test_a_domain_makes_a_counter_a_feature():
    assert "id" in Dataset.read(CASES / "with-id.csv", "y", {"id": (1, 80)}).titles.values()


def test_advice_overwrites_no_input(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "link.csv").hardlink_to(tmp_path / "t.csv")
    with pytest.raises(loop.InputError, match="is an input"):
        loop.advise(TABLE, "y", pool=tmp_path / "t.csv", out=tmp_path / "link.csv")
