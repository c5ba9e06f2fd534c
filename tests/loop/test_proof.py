"""Certification, on made-up models whose true accuracy is known, so that hundreds of studies take a second."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import power_divergence

import loop
from loop.core.accuracy import estimate_balanced_accuracy
from loop.core.confidence import Confidence
from loop.core.rounds import Estimate, Round
from loop.core.settings import Settings, Stop
from loop.core.stratified_accuracy import Strata, estimate_stratified_accuracy
from loop.engine.learning_curve import LearningCurve, more_runs
from loop.engine.looks import look_share, replaced_share
from loop.engine.schedule import Batch, Schedule
from loop.engine.stopping import _advice_is_unripe
from loop.engine.validation import _neyman_density
from loop.results.status_text import status_text
from tests.helpers import FRESH, Said, Toy, run_toy

X = (np.arange(2000) + 0.5) / 2000


def chances(edge, sharpness=20):
    return 0.005 + 0.99 / (1 + np.exp((X - edge) * sharpness))


def true_accuracy(truth, votes):
    return (np.average(votes >= 0.5, weights=truth) + np.average(votes < 0.5, weights=1 - truth)) / 2


def drawn(truth, votes, count, rng):
    """Rows of X, their labels and their weights."""
    density = _neyman_density(votes, 5)
    rows = rng.choice(len(X), count, p=density / density.sum())
    return rows, (rng.random(count) < truth[rows]).astype(int), density.mean() / density[rows]


def round_of(number=1, **fields):
    counts = dict.fromkeys(("training_scenarios", "training_runs", "validation_scenarios", "validation_runs"), 0)
    return Round(number=number, rule=Settings().label, **counts | fields)


@pytest.mark.parametrize(("errors", "z"), [(8, -1.96), (8, 1.96), (0, -2.5)])
def test_one_stratum_of_errors_gives_the_interval_of_scipys_power_divergence(errors, z):
    """The zeros are so well measured that the accuracy moves only with the rate of false ones."""
    strata = Strata(np.array([False, True]), np.array([0.5, 0.5]), np.array([0.0, errors / 80]), np.array([8000, 80]))

    def excess(rate):
        return power_divergence([errors, 80 - errors], [80 * rate, 80 * (1 - rate)], lambda_=1 / 3).statistic - z**2

    rate = brentq(excess, max(errors / 80, 1e-6), 0.9 if z < 0 else 1e-6)
    assert strata.bound(z) == pytest.approx((1 + 1 / (1 + rate)) / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("count", "edge", "believed_edge", "believed_sharpness"),
    [(40, 0.5, 0.5, 20), (400, 0.5, 0.5, 20), (400, 0.3, 0.45, 80), (500, -0.02, 0.12, 20)],
    ids=["few", "many", "sure and wrong", "rare"],
)
def test_the_stratified_interval_covers_whatever_the_model_believes(count, edge, believed_edge, believed_sharpness):
    rng, truth, votes = np.random.default_rng(0), chances(edge), chances(believed_edge, believed_sharpness)
    samples = [drawn(truth, votes, count, rng) for _ in range(300)]
    found = [estimate_stratified_accuracy(labels, votes[rows], weights, votes) for rows, labels, weights in samples]
    accuracy = true_accuracy(truth, votes)
    assert np.mean([one.low > accuracy for one in found]) <= 0.04
    assert np.mean([one.low <= accuracy <= one.high for one in found]) >= 0.935
    assert np.mean([one.estimate for one in found]) == pytest.approx(accuracy, abs=0.01)


def test_stratifying_narrows_the_interval():
    truth = chances(0.5, 8)
    rows, labels, weights = drawn(truth, truth, 1000, np.random.default_rng(0))
    stratified = estimate_stratified_accuracy(labels, truth[rows], weights, np.tile(truth, 4))
    plain = estimate_balanced_accuracy(labels, (truth[rows] >= 0.5).astype(int), weights)
    assert stratified.high - stratified.low < 0.95 * (plain.high - plain.low)


def made_up_study(settings, truth, rng):
    """The schedule and the looks of a real study, whose every round has another model of one and the same accuracy."""
    schedule, past = Schedule(settings), []
    batch = schedule.next_batch(Batch(0), 0, 3, None, LearningCurve())
    training, parts, votes = 0, [], np.full(len(X), 0.5)
    while batch.training:
        training += batch.training
        parts.append(drawn(truth, votes, batch.validation, rng))
        rows, labels, weights = map(np.concatenate, zip(*parts, strict=True))
        votes = chances(0.5 + rng.choice([-0.03, 0.03]))
        curve, now = LearningCurve.at(votes), round_of(len(past) + 1)
        share = look_share(settings.stop, past, now, curve, len(rows), schedule.rounds_left(training, 0))
        accuracy = estimate_stratified_accuracy(labels, votes[rows], weights, votes, Confidence.of_look(share))
        past.append(now.model_copy(update={"look_share": share, "accuracy": accuracy}))
        if accuracy.low >= settings.stop.target:
            break
        batch = schedule.next_batch(Batch(training, len(rows)), 0, 3, past[-1], curve)
    return past


@pytest.mark.parametrize(("gap", "least_certified", "most_certified"), [(-0.001, 0, 0.04), (0.04, 0.95, 1)])
def test_the_interval_covers_at_whichever_look_a_study_stops(gap, least_certified, most_certified):
    """The worst case is a model that stays just short of its target, since every look is a chance to be lucky."""
    truth, rng = chances(0.5), np.random.default_rng(0)
    accuracy = true_accuracy(truth, chances(0.53))
    settings = Settings().changed(target=accuracy - gap)
    studies = [made_up_study(settings, truth, rng) for _ in range(200)]
    last = [rounds[-1].accuracy for rounds in studies]
    assert np.mean([one.low <= accuracy <= one.high for one in last]) >= 0.95
    assert least_certified <= np.mean([one.low >= settings.stop.target for one in last]) <= most_certified
    assert max(sum(one.look_share for one in rounds) for rounds in studies) < 1


def test_a_look_that_cannot_succeed_spends_little():
    def share(validation):
        return look_share(Stop(target=0.9), [], round_of(), LearningCurve(accuracy=0.93), validation, 8)

    assert share(30) < 0.03 < 0.3 < share(3000)


def test_a_study_that_is_resumed_again_and_again_never_spends_more_than_its_allowance():
    past, shares = [], []
    for runs in (100, 100, 200, 300):
        now = round_of(validation_runs=runs)
        shares.append(look_share(Stop(), past, now, LearningCurve(), 50, rounds_left=1))
        past = [now.model_copy(update={"look_share": shares[-1], "replaced_share": replaced_share(past, now)})]
    assert shares == [0.5, 0.5, 0.25, 0.125]


def test_a_study_past_its_budget_spends_only_on_looks_and_never_gets_its_allowance_back():
    def told_again_and_again(validation):
        past = []
        for number in range(1, 60):
            share = look_share(Stop(), past, round_of(number), LearningCurve(), validation, rounds_left=1)
            past.append(round_of(number, look_share=share))
        return past

    assert look_share(Stop(), told_again_and_again(0), round_of(60), LearningCurve(), 50, rounds_left=1) == 0.5
    reaches = [one.confidence.z_worse for one in told_again_and_again(50)]
    assert reaches == sorted(reaches)


def test_another_model_on_the_same_runs_is_another_look():
    first = round_of(look_share=0.5, members={"forest": 1.0})
    again, other = round_of(members={"forest": 1.0}), round_of(members={"boosting": 1.0})
    assert [look_share(Stop(), [first], now, LearningCurve(), 50, rounds_left=1) for now in (again, other)] == [
        0.5,
        0.25,
    ]


def test_a_flat_learning_curve_sends_the_runs_to_validation():
    def validation(slope):
        batch = Schedule(Settings()).next_batch(Batch(200, 400), 0, 3, round_of(), LearningCurve(slope=slope))
        return batch.validation

    assert (validation(0.1), validation(0.002)) == (0, 400)


def test_the_forecast_follows_the_root_of_the_runs_when_the_model_learns_no_more():
    def needed(estimate):
        look = Confidence.of_look(1 / 8)
        accuracy = Estimate(estimate=estimate, low=estimate - 0.04, high=estimate + 0.04 * look.z_better / look.z_worse)
        now = round_of(training_runs=400, validation_runs=600, look_share=1 / 8, accuracy=accuracy)
        return more_runs(Stop(target=0.9), now, LearningCurve(estimate, slope=0), growth=1.02)

    assert needed(0.92).estimate == pytest.approx(3000, rel=0.05)  # half the reach takes four times the runs
    assert needed(0.92).low < 2000
    assert needed(0.85).low is None


def test_a_met_target_waits_for_poor_advice_only_while_that_mends():
    def at(scenarios, regret):
        return round_of(training_scenarios=scenarios, regret=Estimate(estimate=regret, low=0, high=1))

    assert _advice_is_unripe([at(60, 0.2)], at(135, 0.1))
    assert not _advice_is_unripe([at(60, 0.1)], at(135, 0.1))
    assert not _advice_is_unripe([at(60, 0.2)], at(135, 0.03))


def test_a_target_for_the_regret_is_forecast_and_then_proved(tmp_path):
    said, toy = Said(), Toy(noise=0.03)
    short = run_toy(
        tmp_path, toy, progress=said, target="none", target_regret="4%", max_scenarios=40, rounds={"validation": 30}
    )
    assert short["stop_reason"] == "budget"
    assert f"needs about {short['more_runs']['estimate']:,} more runs" in said.lines[-1]
    assert "more runs" in status_text(short)

    done = run_toy(tmp_path, toy, target="none", target_regret="4%", max_scenarios=60, rounds={"validation": 300})
    assert (done["stop_reason"], done["more_runs"]) == ("target", None)
    assert "regret is at most" in done["message"]
    advised = loop.recommend(tmp_path, FRESH[:500]).best_scheme
    networks = FRESH[:500].to_dict("records")
    delays = np.log(
        [
            [toy.run(one, name, 3 * i + k).metrics["delay_p95_ms"] for k, name in enumerate("abc")]
            for i, one in enumerate(networks)
        ]
    )
    regret = np.mean(delays[np.arange(500), advised.map("abc".index)] - delays.min(axis=1))
    assert regret <= done["regret"]["interval"][1] <= 0.04
