"""The workload video: its metrics, its parts, and how the simulated calls compare with recorded ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulators.call.playback import Frames, call_metrics, call_series
from emulators.launch import Launcher, Request
from emulators.sim.emulator import Sim
from emulators.transport.catalog import CONTROLLERS
from scenarios.errors import InputError
from tests.helpers import DATA, ready_emulator

SIM = Sim()
CALL = {"workload": "video", "rate_mbps": 2, "delay_ms": 20, "queue_packets": 100}
TICK_MS = 1000 / 64


def call(scheme, **changes):
    return SIM.run(CALL | changes, scheme, 0).metrics


def test_a_steady_call_has_the_metrics_of_its_closed_form():
    encoded_ms = np.arange(0, 10_000, 40.0)
    metrics = call_metrics([Frames(encoded_ms, encoded_ms + 60, np.full(250, 5000))], 10_000)
    assert metrics["video_mbps"] == pytest.approx(249 * 5000 * 8e-6 / 10)
    assert metrics["video_delay_p95_ms"] == pytest.approx(60 + 0.95 * 40)
    assert metrics["freeze_share"] == 0


def test_a_call_in_which_nothing_arrives_is_one_long_freeze():
    metrics = call_metrics([Frames(np.zeros(1), np.full(1, np.inf), np.ones(1))], 11_000)
    assert metrics == pytest.approx({"video_mbps": 0, "video_delay_p95_ms": 10_500, "freeze_share": 1})


@given(st.integers(0, 2**32))
def test_the_metrics_equal_those_of_looking_at_every_millisecond(seed):
    rng = np.random.default_rng(seed)
    encoded_ms = rng.exponential(60, 100).cumsum()
    playable_ms = np.maximum.accumulate(np.ceil(encoded_ms + rng.exponential(100, 100)))
    playable_ms[rng.integers(100) :][: rng.integers(20)] = np.inf
    frames = Frames(encoded_ms, playable_ms, rng.integers(100, 9000, 100))

    moments_ms = np.arange(0.5, 6000)
    newest_ms = np.where(playable_ms <= moments_ms[:, None], encoded_ms, 0).max(axis=1)
    changes_ms = np.concatenate([[0], np.sort(playable_ms[playable_ms <= 6000]), [6000]])
    gap_ms = np.diff(changes_ms)[np.searchsorted(changes_ms, moments_ms) - 1]
    metrics = call_metrics([frames], 6000)
    assert metrics["video_delay_p95_ms"] == pytest.approx(np.percentile((moments_ms - newest_ms)[1000:], 95), abs=2)
    assert metrics["freeze_share"] == pytest.approx((gap_ms[1000:] > 200).mean(), abs=0.005)

    series = call_series(frames, 6000)
    assert series["video_mbps"].mean() == pytest.approx(metrics["video_mbps"])
    assert series["video_delay_ms"] == pytest.approx((moments_ms - newest_ms).reshape(150, 40).max(axis=1), abs=1)


@pytest.mark.parametrize("scheme", sorted(CONTROLLERS.keys() - {"scream-pantheon"}))
def test_on_a_wide_link_every_scheme_gives_the_highest_bitrate_at_the_least_delay(scheme):
    start = {"call_start_mbps": 2} if scheme == "nada" else {}  # it never probes, and would need 14 s to get there
    metrics = call(scheme, rate_mbps=100, queue_packets=1000, call_max_mbps=2, duration_s=60, **start)
    assert metrics["video_mbps"] == pytest.approx(2, rel=0.1)
    # The path, one frame's life on the screen, the browser's beat, and a frame paced out at about its bitrate.
    assert 20 + 30 < metrics["video_delay_p95_ms"] < 20 + 33 + TICK_MS + 45
    assert metrics["freeze_share"] < 0.03


@given(
    st.sampled_from(list(CONTROLLERS)),
    st.fixed_dictionaries({
        "rate_mbps": st.floats(0.05, 50),
        "delay_ms": st.integers(0, 300),
        "loss_rate": st.floats(0, 0.4),
        "queue": st.sampled_from(["droptail", "codel", "pie"]),
        "queue_packets": st.integers(1, 2000),
        "flows": st.integers(1, 3),
        "competing_flows": st.integers(0, 1),
        "call_fps": st.floats(5, 120),
        "call_max_mbps": st.floats(0.1, 100),
    }),
)  # fmt: skip
def test_no_call_breaks_the_laws_of_the_link(scheme, network):
    outcome = Sim(max_passes=1).run(network | {"workload": "video", "duration_s": 8}, scheme, 0)
    if outcome.status == "ok":
        metrics = outcome.metrics
        assert metrics["video_mbps"] <= outcome.timeline.received_bytes[-1] * 8e-6 / 8 <= network["rate_mbps"] * 1.01
        assert network["delay_ms"] < metrics["video_delay_p95_ms"] <= 8000
        assert 0 <= metrics["freeze_share"] <= 1


def test_the_frame_rate_and_the_bitrates_are_settings():
    wide = {"rate_mbps": 50, "call_max_mbps": 1}
    slow, usual = call("gcc", call_fps=10, **wide), call("gcc", **wide)
    assert slow["video_mbps"] == pytest.approx(1, rel=0.1)
    assert slow["video_delay_p95_ms"] - usual["video_delay_p95_ms"] > 0.9 * (100 - 1000 / 30)
    short = {"rate_mbps": 50, "delay_ms": 100, "duration_s": 2}
    assert call("scream2", call_start_mbps=3, **short)["video_mbps"] > 3 * call("scream2", **short)["video_mbps"]
    with pytest.raises(InputError, match="call_fps is a setting of the workload video"):
        SIM.cost({"rate_mbps": 1, "delay_ms": 1, "call_fps": 60}, "cubic")


def test_a_lost_packet_is_repaired_in_a_round_trip():
    wide = {"rate_mbps": 50, "delay_ms": 80, "call_max_mbps": 2}
    clean, lossy = call("gcc", **wide), call("gcc", loss_rate=0.01, **wide)
    assert lossy["video_mbps"] == pytest.approx(clean["video_mbps"], rel=0.05)
    assert lossy["video_delay_p95_ms"] - clean["video_delay_p95_ms"] == pytest.approx(160, rel=0.25)


def test_gcc_finds_the_link_within_a_second_and_then_keeps_between_its_beta_and_the_capacity():
    target_mbps = SIM.run(CALL | {"rate_mbps": 4, "duration_s": 60}, "gcc", 0).timeline.series["target_mbps"]
    assert target_mbps[2] > 2
    assert 0.75 * 4 < np.median(target_mbps[25:]) < 4 / 1.055


@pytest.mark.parametrize("target_ms", [40, 160])
def test_scream2_holds_the_queue_near_half_of_its_delay_target(target_ms):
    sim = Sim({"scream2": {"queue_delay_target_ms": target_ms}})
    timeline = sim.run(CALL | {"rate_mbps": 1, "delay_ms": 5, "duration_s": 18}, "scream2", 0).timeline
    assert 0.2 * target_ms < np.nanpercentile(timeline.mean_delay_ms[50:], 90) - 5 < target_ms


def test_under_bulk_a_video_scheme_sends_its_call_and_reports_pantheons_metrics():
    bulk = call("gcc", workload="bulk")
    assert set(bulk) == {"throughput_mbps", "delay_p95_ms", "loss_observed"}
    assert bulk["throughput_mbps"] == pytest.approx(call("gcc")["throughput_mbps"], rel=0.05)


def test_it_agrees_with_recorded_calls_between_browsers():
    real = pd.read_csv(DATA / "webrtc-calls.csv").dropna(subset="rate_mbps")
    networks = real[["rate_mbps", "delay_ms", "loss_rate", "queue_packets", "competing_flows"]].to_dict("records")
    simulated = pd.DataFrame([call(s, **network) for s, network in zip(real.scheme, networks, strict=True)], real.index)
    errors = (simulated / real - 1)[["video_mbps", "video_delay_p95_ms"]].astype(float).abs().groupby(real.scheme)
    assert (errors.median().max() < [0.08, 0.15]).all()

    def leads(calls):
        scores = np.log(calls.video_mbps / calls.video_delay_p95_ms)
        return scores[real.scheme == "scream2"].to_numpy() - scores[real.scheme == "gcc"].to_numpy()

    is_clear = abs(leads(real)) > np.log(1.1)
    assert (np.sign(leads(real)) == np.sign(leads(simulated)))[is_clear].mean() >= 0.9


@pytest.mark.real_time
def test_over_real_udp_a_call_is_as_on_sim():
    network = CALL | {"loss_rate": 0.005, "duration_s": 6}
    schemes = ["gcc", "scream2", "bbr"]
    launcher = Launcher(ready_emulator("mahimahi"))
    launcher.seconds_for(requests := [Request(network, scheme, 1) for scheme in schemes])
    launcher.check()
    for index, outcome in (pair for batch in launcher.run(requests) for pair in batch):
        assert outcome.status == "ok", outcome.detail
        simulated = SIM.run(network, schemes[index], 0).metrics
        assert outcome.metrics["video_mbps"] == pytest.approx(simulated["video_mbps"], rel=0.4), schemes[index]
        assert 0.4 < outcome.metrics["video_delay_p95_ms"] / simulated["video_delay_p95_ms"] < 2.5, schemes[index]
        assert len(outcome.timeline.series["target_mbps"]) == len(outcome.timeline.times_s)
