"""Each method on a function whose answer is known."""

import math

import numpy as np
import pandas as pd
import pytest

import loop
from loop.core.rounds import Trial
from loop.results.deepcave import export_deepcave
from loop.results.explanation.effects import pair_effect, partial_dependence
from loop.results.explanation.importance import ablation_path, functional_anova, local_importance
from loop.results.explanation.search_history import search_subject
from loop.results.explanation.subject import Subject
from loop.results.explanation.surrogates import formula, rule_list
from scenarios.space import Space
from tests.helpers import UNIT

CUBE = Space({"x": UNIT, "y": UNIT, "z": UNIT})


def subject(function, space=CUBE, spread=lambda *_: 0):
    def models(codes):
        value, apart = function(*codes.T) * 1.0, spread(*codes.T)
        return np.column_stack([value, value + apart, value - apart])

    return Subject(space, models)


def test_fanova_gives_the_ishigami_functions_indices():
    angle = {"low": -math.pi, "high": math.pi}
    ishigami = subject(
        lambda x, y, z: np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x), Space(dict.fromkeys("xyz", angle))
    )
    shares = {"".join(found.features): found.share for found in functional_anova(ishigami)}
    assert shares == pytest.approx({"x": 0.3139, "y": 0.4424, "z": 0, "xz": 0.2437, "xy": 0, "yz": 0}, abs=0.03)


def test_local_importance_depends_on_the_place():
    switch = subject(lambda x, y, z: np.where(z > 2, 0, x * y))
    shares = {found.features[0]: found.share for found in local_importance(switch, np.array([0.2, 0.6, 0.5]))}
    assert shares == pytest.approx({"x": 0.9, "y": 0.1, "z": 0})


def test_ablation_takes_the_strongest_change_first_and_names_the_flip():
    path = ablation_path(subject(lambda x, y, z: 0.1 * x + 0.4 * y + 0.3 * z), np.zeros(3), np.ones(3))
    assert [(step.feature, step.flips) for step in path] == [("y", False), ("z", True), ("x", False)]


def test_partial_dependence_averages_the_uniform_space_and_splits_where_the_models_agree():
    whole, sure, unsure = partial_dependence(
        subject(lambda x, y, z: x * y, spread=lambda x, y, z: 0.2 * (z > 0.6)), "x"
    )
    assert whole.mean == pytest.approx(np.array(whole.grid) / 2, abs=0.005)
    assert sure.where["z"] == pytest.approx((0, 0.6), abs=0.01)
    assert (max(sure.spread), min(unsure.spread)) == pytest.approx((0, 0.2), abs=0.02)
    assert len(partial_dependence(subject(lambda x, y, z: x, spread=lambda x, y, z: 0.1), "x")) == 1


def test_the_ale_of_a_pair_is_its_interaction_alone():
    pair = pair_effect(subject(lambda x, y, z: x * y + x**2 + z), "x", "y")
    assert np.array(pair.effects) == pytest.approx(np.outer(*(np.array(grid) - 0.5 for grid in pair.grids)), abs=1e-9)


def test_the_rule_list_finds_a_box():
    found = rule_list(subject(lambda x, y, z: (x > 0.3) & (y < 0.6)))
    (rule,) = found.rules
    assert (*rule.box["x"], *rule.box["y"]) == pytest.approx((0.3, 1, 0, 0.6), abs=0.005)
    assert found.agreement > 0.995


def test_the_formula_finds_a_power_law_and_means_what_it_prints():
    space = Space(dict.fromkeys("abc", {"low": 1, "high": 100, "scale": "log"}))  # noqa: RUF024
    law = subject(lambda a, b, c: a * np.sqrt(b) < 40, space)
    found, codes = formula(law), law.uniform(1024, seed=5)
    printed = eval(found.expression, {"log": np.log, **dict(zip("abc", codes.T, strict=True))}) > 0
    assert "c" not in found.expression
    assert np.mean(printed == law(codes)) == pytest.approx(found.agreement, abs=0.01)
    assert found.agreement > 0.99


def test_the_automls_search_is_explained_by_the_same_methods():
    penalties = np.geomspace(0.01, 30, 60)
    trials = [
        Trial(family="polynomial", parameters={"penalty": p}, loss=0, balanced_accuracy=0, regret=p) for p in penalties
    ]
    ranked = [found.features for found in functional_anova(search_subject(trials))]
    assert set(ranked[0] + ranked[1]) == {"family", "polynomial_penalty"}


def test_the_history_for_deepcave_has_a_value_for_every_knob(study, tmp_path):
    export_deepcave(study, tmp_path)
    space, trials = (pd.read_csv(tmp_path / name) for name in ("configspace.csv", "trials.csv"))
    assert trials[list(space.name)].notna().all().all()
    for knob in space.query("type == 'float'").itertuples():
        assert trials[knob.name].between(knob.lower, knob.upper).all()


def test_a_study_is_explained_between_two_given_networks(study):
    explanation = loop.explain(
        study,
        {"rate_mbps": 8, "loss_rate": 0.00002, "delay_ms": 30, "queue_packets": 600, "flows": 3},
        {"loss_rate": 0.02},
    )
    assert [(step.feature, step.flips) for step in explanation.ablation] == [("loss_rate", True)]
    assert explanation.at.chance > 0.5 > explanation.to.chance
