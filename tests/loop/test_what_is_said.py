"""Sentences and ranges on which an engineer would act, held to what the runs show."""

import re
from dataclasses import replace

import pandas as pd
import pytest

import loop
from loop.core.meaning import meaning_of_best
from loop.core.rounds import Estimate, Stopped
from loop.core.score import LabelRule
from loop.engine.nothing_found import why_nothing_was_found
from loop.results.decision.side_effects import side_effects_of
from loop.results.decision.summary import Confirmation, Gain, Group
from loop.results.decision.text import confirmation_words, side_effect_words
from loop.results.status_text import status_text
from loop.storage.snapshot import Snapshot
from loop.tools.experiment.words import paragraph
from tests.helpers import DATA, Said

RUNS = pd.DataFrame({"rate_mbps": 10, "delay_ms": 20, "scheme": "cubic", "throughput_mbps": [8, 9], "delay_p95_ms": 50})


@pytest.mark.parametrize(
    ("named", "emulator"), [("sim", "sim"), ("Mahimahi", "mahimahi"), ("ns-3", "command"), (None, "pantheon")]
)
def test_an_import_is_of_the_emulator_that_its_table_names(tmp_path, named, emulator):
    RUNS.assign(emulator=named).to_csv(tmp_path / "runs.csv", index=False)
    loop.import_results(tmp_path / "runs.csv", tmp_path / "study")
    status = loop.status(tmp_path / "study")
    assert (status["emulator"], status["repeat_runs"]) == (emulator, 1)
    assert "0 scenarios, 0 runs; also 1 run of repeated scenarios" in status_text(status)


def test_an_import_does_not_mix_emulators_in_silence(tmp_path):
    RUNS.assign(emulator="sim").to_csv(table := tmp_path / "runs.csv", index=False)
    (refusal,) = loop.import_results([DATA / "pantheon-results", table], tmp_path / "study").refusals
    assert "made on sim, but the study's emulator is pantheon" in refusal

    RUNS.assign(emulator=["sim", "ns-3"]).to_csv(table, index=False)
    loop.import_results(table, tmp_path / "other", progress=(said := Said()))
    assert any(line.startswith("The runs are of ns-3 and sim") for line in said.lines)


def test_an_imported_study_refuses_another_emulators_runs_and_names_the_way_on(tmp_path, monkeypatch):
    monkeypatch.delenv("PANTHEON_DIR", raising=False)
    RUNS[:1].to_csv(tmp_path / "runs.csv", index=False)
    loop.import_results(tmp_path / "runs.csv", folder := tmp_path / "study")
    for dead_end in (loop.run, loop.decide):
        with pytest.raises(loop.InputError, match="`aleloop ask "):
            dead_end(folder)
    with pytest.raises(loop.InputError, match="made on sim, but the study's emulator is pantheon"):
        loop.Study(folder).tell(RUNS.assign(emulator="sim"))
    assert loop.Study(folder).tell(RUNS.assign(emulator="sim"), columns={"emulator": "none"}) == 1


@pytest.mark.parametrize(
    ("high", "reason", "words"),
    [
        (0.8, "budget", r"Too few runs to tell .* Raise the budget\.$"),
        (0.55, "budget", "No difference was found"),
        (0.8, "ceiling", "No difference was found"),
    ],
)
def test_no_difference_is_claimed_only_where_more_runs_would_find_none(study, high, reason, words):
    stored = Snapshot.of(study)
    last = stored.last_round.model_copy(update={"accuracy": Estimate(estimate=0.52, low=0.45, high=high)})
    said = why_nothing_was_found(replace(stored, last_round=last, stopped=Stopped(reason=reason, message="")))
    assert re.match(words, said)


def test_the_range_of_an_unknown_is_that_of_the_gains_at_its_values(study):
    sessions = pd.DataFrame({"rate_mbps": [1.5, 2, 3], "delay_ms": 20, "loss_rate": 0.0001})
    options = {"incumbent": "cubic", "schemes": "scream"}  # so that the choice is the same at every value
    decision = loop.decide(study, sessions, **options)
    low, high = next(own["gain_range"] for own in decision["unknowns"] if own["condition"] == "flows")
    assert low < decision["gain"]["estimate"] < high

    sessions = sessions.assign(queue_packets=100)
    decision = loop.decide(study, sessions, **options)
    answers = [loop.recommend(study, sessions.assign(flows=flows)) for flows in (1, 2, 3, 4)]
    gains = pd.Series([(answer.cubic_regret - answer.scream_regret).mean() for answer in answers])
    expected = decision["gain"]["estimate"] + gains - gains.mean()
    assert decision["unknowns"][0]["gain_range"] == pytest.approx([expected.min(), expected.max()], abs=0.001)


def test_harm_outside_the_score_is_named_if_it_is_clear():
    names = ("video_mbps", "freeze_share", "loss_observed", "competitor_share", "throughput_mbps", "own_metric")
    before = dict(zip(names, (2.0, 0.08, 0.0001, 1.2, 3.0, 1.0), strict=True))
    after = dict(zip(names, (1.0, 0.111, 0.0004, 1.0, 2.0, 9.0), strict=True))
    starving = Group("bbr", 0.3, Gain(1.0, None), {}, before, after | {"competitor_share": 0.4})
    effects = side_effects_of(LabelRule.parse({"objective": "video"}), before, after, [starving])
    frozen, starved = map(side_effect_words, effects)
    assert "the advice raises the time frozen from 8.0% to 11.1%" in frozen
    assert "a switch to BBR lowers the competitors' part of their fair share from 120.0% to 40.0%" in starved


def test_only_real_runs_prove_a_gain():
    real = Confirmation("mahimahi", Gain(0.2, (0.1, 0.3)), 40, 20, 0, {}, "the model", 0.2, "width", "")
    assert confirmation_words(real).startswith("The gain is proven on mahimahi:")
    assert confirmation_words(real._replace(emulator="sim")).startswith("The gain is measured on sim, without real")


def test_a_floor_and_a_limit_are_told_apart():
    rule = LabelRule.parse({"objective": {"vmaf": 1}, "require": {"loss_observed": {"max": 0.05}}})
    assert meaning_of_best(rule).endswith(
        "50% of the highest throughput, and with loss_observed at most 0.05. "
        "The limit on throughput holds only if that is measured."
    )


def test_tune_lists_the_parameters_and_a_new_study_file_offers_a_target_for_the_regret(aleloop, tmp_path):
    assert re.search(r"delta +0\.5", aleloop("tune", "copa").stdout)
    assert "--out" in aleloop("tune", "copa", "--parameter=delta=0.1..1", ok=False).stderr
    path = loop.init(tmp_path / "study.toml")
    path.write_text(path.read_text().replace("# target_regret", "target_regret"))
    assert loop.Settings.read(path).stop.target_regret == 0.03


def test_a_long_heading_hangs():
    first, second = paragraph(["1.", *["word"] * 30], "   ", is_hanging=True).splitlines()
    assert first.startswith("1. word") and second.startswith("   word")
