"""Studies and single runs of the workload video."""

import io

import pandas as pd
import pytest

import loop
from loop.core.settings import Settings
from scenarios.errors import InputError

NETWORK = ("--rate-mbps=2", "--delay-ms=20", "--duration-s=5")


def test_emulate_gives_a_calls_metrics_and_draws_it(aleloop, tmp_path):
    rows = pd.read_csv(io.StringIO(aleloop("emulate", "--workload=video", *NETWORK, "--plot=call.svg").stdout))
    assert list(rows.scheme[:2]) == ["scream2", "gcc"]
    assert rows.video_mbps.between(0.5, 2).all()
    assert rows.video_delay_p95_ms.gt(rows.delay_p95_ms).all()
    assert all(title in (tmp_path / "call.svg").read_text() for title in ("target", "playable video", "age of the"))


def test_the_workload_may_be_given_as_an_option_as_a_key_or_in_the_space():
    space = {"rate_mbps": {"low": 1, "high": 5}, "delay_ms": 10}
    as_key = Settings.parse({"workload": "Video", "space": space})
    assert as_key == Settings.parse({"space": space | {"workload": "video"}})
    assert as_key.model_dump() == Settings.parse({"space": space}).changed(workload="video").model_dump()
    assert (as_key.label.objective, as_key.label.candidate, as_key.label.has_floor) == ("video", "scream2", False)
    assert Settings.parse(as_key.model_dump(mode="json")).model_dump() == as_key.model_dump()
    assert Settings().changed(workload="bulk").model_dump() == Settings().model_dump()


def test_the_presets_rivals_follow_the_candidate_and_the_emulator(tmp_path):
    preset = Settings.read(loop.init(tmp_path / "video.toml", "video"))
    assert preset.label.schemes == ("scream2", "gcc", "bbr")
    assert preset.changed(emulator="webrtc").label.schemes == ("scream2", "gcc")
    assert Settings().changed(emulator="webrtc").space == preset.space
    assert Settings.parse({"workload": "video", "label": {"candidate": "gcc"}}).label.rivals == ("scream2", "bbr")


def test_a_wrong_workload_is_refused_with_the_way_on(tmp_path):
    with pytest.raises(InputError, match="did you mean 'video'"):
        Settings().changed(workload="vidoe")
    with pytest.raises(InputError, match="--workload video"):
        loop.run(tmp_path, {"label": {"objective": "video"}})


def test_the_video_study_finds_where_scream2_wins(tmp_path):
    sizes = {"rounds": {"first": 150, "validation": 40}, "max_scenarios": 150, "report": False}
    loop.run(tmp_path, preset="video", target="none", **sizes)
    clean = {"rate_mbps": 2, "delay_ms": 12, "loss_rate": 0.0001, "queue_packets": 200}
    assert loop.recommend(tmp_path, competing_flows=0, **clean).best_scheme[0] == "scream2"
    assert loop.recommend(tmp_path, competing_flows=1, **clean).best_scheme[0] != "scream2"
    assert {"video_mbps", "video_delay_p95_ms", "freeze_share"} <= set(loop.export(tmp_path, runs=True))


def test_a_feature_of_the_users_own_may_still_be_called_workload():
    space = {"x": {"low": 0, "high": 1}, "workload": {"choices": ["web", "video"]}}
    settings = Settings.parse({"emulator": "command", "space": space})
    assert list(settings.space.varying) == ["x", "workload"]
    assert settings.label.objective == "ratio"
