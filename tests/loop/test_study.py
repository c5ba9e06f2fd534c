import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import loop
from loop.core.settings import STRATEGY_NAMES
from loop.learning.strategies.base import Proposal, Strategy
from loop.storage.snapshot import Snapshot
from scenarios.region import BoxUnion
from tests.helpers import FRESH, SHORT_STUDY, TOY, UNIT, Toy, fresh_accuracy, run_light_toy, run_toy, toy_truth


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_every_strategy_spends_its_budget_on_distinct_scenarios_and_learns(tmp_path, strategy):
    run = run_toy if strategy in ("focused", "ale", "cross-ale") else run_light_toy
    status = run(tmp_path, strategy=strategy, target="none", max_scenarios=68, automl_runs=2)
    rows = loop.export(tmp_path)
    assert (status["stop_reason"], status["training_scenarios"]) == ("budget", 68)
    assert not rows.duplicated(list("xyz")).any()
    assert (rows.label == toy_truth(rows.x, rows.y)).all()
    assert fresh_accuracy(tmp_path) > 0.88
    study = Snapshot.of(tmp_path)
    for row, codes in zip(study.ledger.rows, study.ledger.codes, strict=True):
        if row.role == "training" and row.round and strategy not in ("confidence", "qbc"):
            assert BoxUnion(study.settings.space, [study.rounds[row.round - 1].regions[row.region].box]).membership(
                codes[None]
            )


def test_it_stops_on_the_lower_end_of_the_interval(tmp_path):
    status = run_toy(tmp_path, Toy(noise=0.03), target=0.9, max_scenarios=1000)
    assert status["stop_reason"] == "target"
    assert status["interval"][0] >= 0.9
    assert all(past.accuracy.low < 0.9 for past in Snapshot.of(tmp_path).rounds[:-1])


@pytest.mark.parametrize("max_runs", [2, 50, 301])
def test_the_budget_of_runs_is_never_overspent(tmp_path, max_runs):
    toy = Toy()
    status = run_light_toy(tmp_path, toy, target="none", max_runs=max_runs)
    assert status["stop_reason"] == "budget"
    assert max_runs - 3 < len(toy.calls) == status["training_runs"] + status["validation_runs"] <= max_runs


def test_the_budget_of_time_stops_the_runs(tmp_path):
    toy = Toy(seconds=0.2)
    status = run_light_toy(tmp_path, toy, target="none", max_time="6s", jobs=2)
    assert status["stop_reason"] == "budget"
    assert 0 < len(toy.calls) * 0.2 / 2 <= 6


def test_a_target_above_the_noise_ceiling_is_called_out_of_reach(tmp_path):
    status = run_light_toy(tmp_path, Toy(noise=0.3), target=0.97, max_scenarios=2000)
    assert status["stop_reason"] == "ceiling"
    assert status["noise_ceiling"] < 0.9


def test_few_scenarios_are_repeated_unless_noise_stands_in_the_way(tmp_path):
    run_light_toy(tmp_path, target=0.9999, max_scenarios=60, rounds={"validation": 1000})
    assert (loop.export(tmp_path, runs=True).role == "repeat").sum() == 60 * 3


def test_a_model_that_gains_nothing_has_plateaued_unless_it_may_meet_its_target(tmp_path):
    blind_to_y = [make_pipeline(FunctionTransformer(lambda inputs: inputs[:, :1]), LogisticRegression())] * 2
    rounds = {"first": 100, "growth": 2, "validation": 2500}
    options = {"strategy": "uniform", "automl": blind_to_y, "rounds": rounds}
    in_doubt = run_toy(tmp_path, target=0.76, max_scenarios=900, **options)  # the best that it can do is 0.75
    assert (in_doubt["stop_reason"], in_doubt["balanced_accuracy"] < 0.76) == ("budget", True)
    assert run_toy(tmp_path, target=0.95, max_scenarios=2700, **options)["stop_reason"] == "plateau"


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"space": {"x": {"low": 0, "high": 0.1}}}, "a is best in all"),
        ({"space": {"x": {"low": 0.9, "high": 1}}}, "b most often beats it on ratio"),
    ],
)
def test_one_label_everywhere_is_explained(tmp_path, changes, advice):
    status = run_light_toy(tmp_path, settings=TOY | changes, rounds={"validation": 320})
    assert (status["stop_reason"], status["balanced_accuracy"]) == ("one_class", None)
    assert advice in status["message"]
    assert re.search(r"any region where it \w+ is at most 0\.\d+% of the space", status["message"])
    assert advice in loop.explain(tmp_path).nothing_found
    assert loop.recommend(tmp_path, x=0.95).best_scheme[0] == advice[0]


def test_a_finite_space_is_exhausted(tmp_path):
    grid = {"choices": [0.1, 0.3, 0.6, 0.95]}
    status = run_light_toy(tmp_path, settings=TOY | {"space": {"x": grid, "y": grid}}, target="none")
    assert (status["stop_reason"], status["training_scenarios"] + status["validation_scenarios"]) == ("exhausted", 16)


def test_one_seed_gives_one_study_for_any_number_of_jobs(tmp_path):
    for jobs in (1, 3):
        loop.run(tmp_path / str(jobs), SHORT_STUDY, max_scenarios=40, search={"trials": 2}, jobs=jobs, report=False)
    assert loop.export(tmp_path / "1", runs=True).equals(loop.export(tmp_path / "3", runs=True))
    assert loop.status(tmp_path / "1")["interval"] == loop.status(tmp_path / "3")["interval"]


def test_needless_runs_are_skipped_and_made_when_a_new_rule_needs_them(tmp_path):
    status = run_light_toy(tmp_path, target="none", max_scenarios=116)
    before = loop.export(tmp_path, runs=True)
    assert status["skipped_runs"] == (before.status == "skipped").sum() > 15
    recommended = loop.recommend(tmp_path, FRESH).query("x + y > 1.1")
    assert np.mean(recommended.best_scheme == np.where(recommended.z < 0.5, "b", "c")) > 0.9

    toy = Toy()
    run_light_toy(tmp_path, toy, target="none", max_scenarios=116, label={"tie_margin": 0.5})
    rows = loop.export(tmp_path)
    assert 0 < len(toy.calls) <= status["skipped_runs"]
    assert (rows.label == (rows.x + rows.y - 1 <= np.log(1.5))).all()


def test_a_higher_budget_goes_on_and_the_same_one_does_nothing(tmp_path):
    run_toy(tmp_path, target="none", max_scenarios=40)
    toy = Toy()
    assert loop.run(tmp_path, emulator=toy, report=False)["training_scenarios"] == 40
    assert not toy.calls
    assert loop.run(tmp_path, emulator=toy, report=False, max_scenarios=60)["training_scenarios"] == 60


def test_unlike_data_is_refused_with_the_difference_named(tmp_path):
    run_light_toy(tmp_path, max_scenarios=40)
    before = (tmp_path / "study.sqlite").read_bytes()
    newer = Toy()
    newer.version = "2"
    for change, difference in (
        ({"space": {"x": {"low": 0, "high": 2}, "y": UNIT, "z": UNIT}}, r"space\.x = 0 to 1 .* not 0 to 2"),
        ({"seed": 5}, "seed = 0, not 5"),
        ({"emulator": newer}, "version 1 of toy, not version 2"),
    ):
        with pytest.raises(loop.InputError, match=difference):
            run_light_toy(tmp_path, **change)
    assert (tmp_path / "study.sqlite").read_bytes() == before


def test_every_tenth_scenario_runs_all_schemes_however_small_the_batches(tmp_path):
    run_light_toy(tmp_path, target="none", max_scenarios=32, rounds={"first": 16, "batch": 8, "growth": 0})
    training = [row for row in Snapshot.of(tmp_path).ledger.rows if row.role == "training"]
    assert [number for number, row in enumerate(training, 1) if row.plan.runs_all][16:] == [20, 30]


def test_a_smaller_budget_does_not_narrow_the_interval_on_no_new_data(tmp_path):
    first = run_light_toy(tmp_path, Toy(noise=0.05), target=0.7)
    again = run_light_toy(tmp_path, Toy(noise=0.05), target="none", max_scenarios=first["training_scenarios"])
    assert (again["stop_reason"], again["interval"], again["regret"]) == ("budget", first["interval"], first["regret"])


def test_the_ale_curves_are_effects_over_the_whole_space(tmp_path):
    """Over the square, the candidate's share falls from 1 at x = 0 to 0 at x = 1, in a straight line."""
    run_toy(tmp_path, target="none", max_scenarios=200, rounds={"first": 80, "growth": 2})
    curve = Snapshot.of(tmp_path).rounds[-1].curves[0]
    assert curve.mean == pytest.approx(0.5 - np.array(curve.grid), abs=0.2)


def test_run_takes_a_strategy_of_the_users_own(tmp_path):
    def on_the_diagonal(situation, committee, curves, count):
        return Proposal.of_points(np.repeat(situation.rng.random((count, 1)), 3, axis=1))

    run_light_toy(tmp_path, strategy=Strategy(on_the_diagonal), target="none", max_scenarios=60)
    added = loop.export(tmp_path).query("round == 1 and role == 'training'")
    assert len(added) == (added.x == added.z).sum() == 20


def test_a_stored_study_never_names_a_program_to_run(tmp_path):
    program = tmp_path / "secret-testbed"
    program.write_text('#!/bin/sh\necho \'{"throughput_mbps": 1, "delay_p95_ms": 1}\'\n')
    program.chmod(0o755)
    loop.run(tmp_path / "s", TOY, emulator="command", command=str(program), max_runs=6, report=False)
    assert b"secret-testbed" not in (tmp_path / "s/study.sqlite").read_bytes()
    with pytest.raises(loop.InputError, match="needs --command"):
        loop.run(tmp_path / "s", max_runs=12)


def test_the_operators_knowledge_steers_and_a_wrong_prior_still_converges(tmp_path):
    knowledge = {"look": [{"x": [0, 0.1], "y": [0, 0.1]}], "leave_out": [{"z": [0.4, 0.6]}], "ignore": ["z"]}
    run_toy(tmp_path, knowledge=knowledge, target="none", max_scenarios=150)
    rows = loop.export(tmp_path)
    assert not rows.z.between(0.4, 0.6).any()
    assert len(rows.query("round == 0 and role == 'training' and x <= 0.1 and y <= 0.1")) >= 15
    assert not rows.region.str.contains("z").any()
    assert fresh_accuracy(tmp_path) > 0.96
    assert "left out" in loop.recommend(tmp_path, x=0.5, y=0.5, z=0.5).outside[0]


def test_an_explanation_leaves_out_what_the_study_did(tmp_path):
    run_light_toy(tmp_path, knowledge={"leave_out": [{"x": [0.5, 1]}]}, target="none", max_scenarios=60)
    assert loop.explain(tmp_path).yes_share == pytest.approx(0.75, abs=0.04)


def test_review_decisions_are_obeyed_and_stored(tmp_path):
    def review(space, regions):
        return dict.fromkeys(range(1, len(regions)), "drop") | {0: {"z": regions[0].box.get("z", (0.2, 0.3))}}

    loop.run(tmp_path, TOY, emulator=Toy(), review=review, report=False, target="none", max_scenarios=60)
    study = Snapshot.of(tmp_path)
    kept, *dropped = study.rounds[0].regions
    assert (kept.decision, {region.decision for region in dropped}) == ("narrowed", {"dropped"})
    added = study.ledger.codes[[row.id for row in study.ledger.rows if row.round == 1 and row.role == "training"]]
    assert len(added) == 20
    assert BoxUnion(study.settings.space, [kept.box]).membership(added).all()


@pytest.mark.parametrize("preset", ["default", "paper", "cellular", "l4s", "competing"])
def test_each_preset_has_more_than_one_best_scheme(tmp_path, preset):
    sizes = {"max_scenarios": 16, "rounds": {"validation": 1}, "search": {"trials": 0}}
    loop.run(tmp_path / "s", loop.init(tmp_path / "s.toml", preset), report=False, **sizes)
    assert loop.export(tmp_path / "s").best_scheme.value_counts(normalize=True).max() < 0.9
