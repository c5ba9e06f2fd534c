"""A round's line in the terminal."""

import re

import numpy as np
import pytest

import loop
from loop.core.rounds import Estimate, MoreRuns, Region, Round
from loop.engine.hot_spots import hot_spots
from loop.engine.narration import round_line, where_next
from scenarios.region import BoxUnion
from scenarios.sampling import sample

SETTINGS = loop.Settings()


def drawn(box, count, seed=0):
    return sample(BoxUnion(SETTINGS.space, [box]), count, np.random.default_rng(seed))


def line(codes, reason="focus", box=None, disagreement=0.2):
    counts = dict.fromkeys(("training_scenarios", "training_runs", "validation_scenarios", "validation_runs"), 0)
    region = Region(box=box or {}, reason=reason, disagreement=disagreement)
    summary = Round(number=1, rule=SETTINGS.label, regions=[region], **counts)
    return where_next(SETTINGS, summary, codes)


def test_the_places_in_which_a_batch_was_planted_are_named_with_their_true_counts():
    lossy = drawn({"loss_rate": (0.002, 0.03), "rate_mbps": (1, 5)}, 100)
    deep = drawn({"queue_packets": (460, 1000), "flows": (1, 1)}, 60)
    batch = np.concatenate([lossy, deep, drawn({}, 40)])
    is_lossy = (batch[:, 2] >= 0.002) & (batch[:, 0] <= 5)
    is_deep = (batch[:, 3] >= 460) & (batch[:, 4] == 1) & ~is_lossy
    said = re.fullmatch(
        r"The models disagree most at rate up to 5 Mbit/s with loss from 0.2% \((\d+) of the next 200, in (\d+)% of "
        r"the space\), and at queue from 460 packets with 1 flow \((\d+) more, in (\d+)% of the space\)\.",
        line(batch),
    )
    assert (int(said[1]), int(said[3])) == (is_lossy.sum(), is_deep.sum())
    lossy_share = np.log(5) / np.log(120) * np.log(15) / np.log(3000)
    deep_share = np.log(1000 / 460) / np.log(100) / 4 * (1 - lossy_share)
    assert (int(said[2]), int(said[4])) == pytest.approx((100 * lossy_share, 100 * deep_share), abs=1.5)


def test_an_even_batch_names_no_place():
    assert "spread over the space" in line(drawn({}, 400, seed=3))
    assert line(drawn({}, 400, seed=3), "ale", {"rate_mbps": (1, 4)}) == (
        "The models disagree most at rate up to 4 Mbit/s, but the next 400 are spread over the space."
    )
    assert line(drawn({}, 8), "uniform") == "Sampling the whole space."


def test_what_was_left_out_makes_no_hot_spot_of_the_rest():
    settings = loop.Settings.parse({"knowledge": {"leave_out": [{"rate_mbps": [5, 120]}]}})
    assert hot_spots(settings.domain, sample(settings.domain, 400, np.random.default_rng(3))) == []


@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_tiny_batch_in_one_tiny_box_gets_a_broad_place_or_none(count):
    said = line(drawn({"rate_mbps": (3, 3.1), "delay_ms": (20, 21)}, count))
    assert "spread over" in said if count < 3 else re.search(rf"{count} of the next {count}, in \d+% of", said)


def test_models_that_agree_are_not_said_to_disagree():
    for reason, box in (("focus", {"rate_mbps": (1, 2)}), ("ale", {})):
        said = line(drawn(box, 400, seed=3), reason, {"rate_mbps": (1, 2)}, disagreement=3e-5)
        assert said.startswith("The models agree everywhere") and "disagree" not in said


def test_a_round_says_why_it_has_no_accuracy_and_gives_up_no_target_on_little_evidence():
    def said(**figures):
        return round_line(SETTINGS, Round(number=1, rule=SETTINGS.label, training_scenarios=20, **figures))

    assert "the runs of its validation scenarios are still to come" in said()
    assert "that SCReAM v1 wins, and enough that it loses" in said(validation_scenarios=60)
    never = MoreRuns(estimate=None, low=None, high=None)
    assert "out of reach" not in said(accuracy=Estimate(estimate=0.615, low=0.45, high=0.8), more_runs=never)
    assert "out of reach" in said(accuracy=Estimate(estimate=0.51, low=0.47, high=0.55), more_runs=never)
