"""What the commands say of competitors and of ECN."""

import pytest

import loop
from emulators.base import Cost, Outcome
from loop.core.progress import QUIET
from loop.results.recommend import recommendation
from loop.results.recommendation_text import recommendation_text
from loop.results.report.next_steps import _confirm
from scenarios.marking import marking_notes
from tests.helpers import Said

SPACE = {
    "rate_mbps": {"low": 1, "high": 20},
    "delay_ms": 10,
    "competing_flows": {"low": 0, "high": 1},
    "competing_scheme": {"choices": ["cubic", "prague"]},
    "queue": "dualpi2",
    "ecn": {"choices": ["off", "l4s"]},
    "l4s_threshold_ms": {"low": 1, "high": 10},
}


class Rig:
    """`eager` is best above 10 Mbit/s, and leaves a competitor half of its share."""

    name, version, is_real_time = "sim", "1", False  # so that its scenarios are taken for networks

    def check(self):
        pass

    def cost(self, scenario, scheme):
        return Cost(1, 0.002)

    def run(self, scenario, scheme, seed):
        is_eager = scheme == "eager"
        share = 0.5 if is_eager and scenario["competing_flows"] else 1.0
        delay_ms = 1000 / scenario["rate_mbps"] if is_eager else 100
        return Outcome("ok", scenario["rate_mbps"] / 2, delay_ms, 0.0, other_metrics={"competitor_share": share})


def test_what_can_have_no_effect_is_neither_unknown_nor_predicted(tmp_path):
    label = {"candidate": "steady", "rivals": ["eager"]}
    settings = {"space": SPACE, "label": label, "search": {"trials": 0}, "focus": {"sim_first": False}}
    loop.run(tmp_path, settings, emulator=Rig(), report=False, max_scenarios=60)
    rows = [{"rate_mbps": 15, "competing_flows": flows, "ecn": ecn} for flows, ecn in ((0, "off"), (1, "l4s"))]
    answer = loop.recommend(tmp_path, rows)
    assert answer.unknown.tolist() == ["", "competing_scheme l4s_threshold_ms"]
    assert answer.eager_competitor_share.tolist() == [1, pytest.approx(0.5, abs=0.1)]
    assert loop.recommend(tmp_path, **rows[0], competing_scheme="bbr").best_scheme[0] == "eager"
    texts = [recommendation_text(recommendation(tmp_path, [row], None, None, QUIET)) for row in rows]
    assert ["competitors keep" in text for text in texts] == [False, True]
    with pytest.raises(loop.InputError, match="unknown choice 'bbr'"):
        loop.recommend(tmp_path, **rows[1], competing_scheme="bbr")


@pytest.mark.parametrize(
    ("given", "idle"),
    [
        ({"ecn": ["l4s"]}, ["ecn"]),
        ({"ecn": ["off", "classic"], "queue": ["droptail", "FQ-CoDel"]}, []),
        ({"ecn": ["l4s"], "queue": ["codel"], "l4s_threshold_ms": [5]}, ["l4s_threshold_ms"]),
        ({"ecn": ["l4s"], "queue": ["dualpi2"], "l4s_threshold_ms": [5]}, []),
        ({"ecn": [None, "off"], "l4s_threshold_ms": [1]}, []),
    ],
)
def test_ecn_that_no_queue_acts_on_is_named(given, idle):
    assert [note.split()[0] for note in marking_notes(given)] == idle


@pytest.mark.parametrize(
    ("conditions", "ending"),
    [
        ({}, "--confirm webrtc"),
        ({"competing_flows": 1, "competing_scheme": "prague"}, "--confirm mahimahi"),
        ({"queue": {"choices": ["droptail", "FQ-CoDel", "codel"]}}, "--confirm sim"),
        ({"jitter_ms": {"low": 0, "high": 5}}, "--confirm sim"),
        ({"competing_flows": 1, "competing_scheme": "mine"}, ""),
    ],
)
def test_the_report_offers_a_confirmation_that_can_run(conditions, ending):
    space = {"workload": "video", "rate_mbps": {"low": 1, "high": 5}, "delay_ms": 10, **conditions}
    settings = loop.Settings.parse({"space": space, "label": {"candidate": "scream2", "rivals": ["gcc"]}})
    assert _confirm(settings, "decide").command.removeprefix("decide ") == ending


def test_emulate_says_that_the_default_queue_never_marks():
    said = Said()
    loop.emulate([{"rate_mbps": 2, "delay_ms": 5, "ecn": "l4s", "duration_s": 1}], schemes="cubic", progress=said)
    assert any(line.startswith("ecn does nothing") for line in said.lines)


def test_versus_calls_fairness_untested_only_if_the_score_leaves_it_out(tmp_path):
    def statement(folder, require):
        space = {"rate_mbps": {"low": 2, "high": 4}, "delay_ms": 5, "competing_flows": 1, "duration_s": 1}
        settings = {"space": space, "label": {"require": require}}
        return str(loop.versus("reno", "cubic", tmp_path / folder, settings, max_runs=60)["statement"])

    assert "fairness and harm" in statement("own", {})
    assert "fairness and harm" not in statement("shared", {"competitor_share": {"min": 0.1}})
