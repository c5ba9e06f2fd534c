"""Calls between real browsers, and the guards that keep a wrong call from counting."""

import contextlib
import csv
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulators.base import TIMELINE_INTERVALS, EmulatorOptions, RunError
from emulators.launch import Launcher, Request
from emulators.real.logs import Log
from emulators.registry import make_emulator
from emulators.webrtc import chromium, lead_in, sdp
from emulators.webrtc.controllers import check_controller
from emulators.webrtc.record import CallRecord, playable_times
from emulators.webrtc.verdict import ENCODER_WAS_BUSY, check_encoder_kept_up
from scenarios.errors import InputError
from scenarios.network import Network
from scenarios.traces import Trace
from tests.command_line import heed_stop_signals
from tests.helpers import descendants, is_alive, named, ready_emulator, wait_until

LINK = {"workload": "video", "rate_mbps": 2, "delay_ms": 20, "duration_s": 4}
CAPPED = LINK | {"loss_rate": 0.03, "call_fps": 15, "call_min_mbps": 0.6, "call_max_mbps": 0.6}
OUTAGE_MS = (2000, 2600)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """For each scheme, a real call's outcome and logs: SCReAM on a link with an outage, and GCC on a lossy one."""
    folder = tmp_path_factory.mktemp("calls")
    trace = folder / "outage.trace"
    trace.write_text("".join(f"{ms}\n" for ms in range(6, 6001, 6) if not OUTAGE_MS[0] < ms < OUTAGE_MS[1]))
    requests = [
        Request({"trace": str(trace), "delay_ms": 20, "duration_s": 4}, "scream2", 0),
        Request(CAPPED, "gcc", 0),
    ]
    emulator = ready_emulator("webrtc", options=EmulatorOptions(keep_logs=folder))
    made = {}
    for batch in Launcher(emulator).run(requests):
        for index, outcome in batch:
            assert outcome.status == "ok", outcome.detail
            scheme = requests[index].scheme
            made[scheme] = outcome, max(folder.glob(f"{scheme}-*"), key=lambda attempt: attempt.stat().st_mtime)
    return made


@pytest.mark.real_time
def test_a_call_follows_its_settings_and_repairs_losses(calls):
    outcome, logs = calls["gcc"]
    with (logs / "frames.csv").open() as file:
        frames = list(csv.DictReader(file))
    delays_ms = [float(frame["playable_ms"]) - float(frame["encoded_ms"]) for frame in frames]
    assert len(frames) == pytest.approx(15 * 4, rel=0.15)
    assert 20 < min(delays_ms) < 60
    assert np.isfinite(delays_ms[:30]).all()
    assert outcome.metrics["video_mbps"] == pytest.approx(0.6, rel=0.3)
    assert outcome.metrics["video_mbps"] < outcome.throughput_mbps < 2
    assert outcome.timeline.series["target_mbps"] == pytest.approx(np.full(TIMELINE_INTERVALS, 0.55), abs=0.06)
    assert 0 < outcome.loss_observed < 0.12


@pytest.mark.real_time
def test_a_trace_begins_with_the_call(calls):
    outcome, _ = calls["scream2"]
    timeline = outcome.timeline
    times_ms = 1000 * timeline.times_s
    in_outage = (times_ms > OUTAGE_MS[0] + 120) & (times_ms < OUTAGE_MS[1] - 80)
    assert timeline.throughput_mbps[in_outage].max() == 0
    assert timeline.throughput_mbps[abs(times_ms - OUTAGE_MS[0] + 100) < 60].max() > 0
    assert timeline.throughput_mbps[abs(times_ms - OUTAGE_MS[1] - 80) < 60].max() > 0
    assert timeline.series["video_delay_ms"].max() > 600
    assert 0.6 / 3 - 0.01 < outcome.metrics["freeze_share"] < 0.5
    assert outcome.metrics["video_delay_p95_ms"] > 450


@pytest.mark.parametrize(("ran", "asked"), [("gcc", "scream2"), ("scream2", "gcc")])
@pytest.mark.real_time
def test_one_controller_is_not_measured_as_the_other(calls, ran, asked):
    _, logs = calls[ran]
    log, answer = (logs / "sender.log").read_text(), json.loads((logs / "call.json").read_text())["answer"]
    with pytest.raises(RunError, match=f"wrong algorithm.*ran {ran}, not {asked}"):
        check_controller(asked, log, answer)
    with pytest.raises(RunError, match="wrong algorithm"):
        check_controller(ran, "", answer)


@pytest.mark.real_time
def test_ctrl_c_leaves_no_process_and_no_file(tmp_path, monkeypatch):
    ready_emulator("webrtc")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    arguments = ["emulate", "--emulator=webrtc", "--schemes=gcc", "--rate-mbps=2", "--delay-ms=5"]
    with subprocess.Popen([sys.executable, "-m", "loop", *arguments], preexec_fn=heed_stop_signals) as process:
        try:
            wait_until(lambda: len(named(descendants(process.pid), "chromium")) > 3)
            started = descendants(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    wait_until(lambda: not any(map(is_alive, started)), 10)
    assert not list(tmp_path.iterdir())


@pytest.mark.real_time
def test_a_call_during_which_the_host_stood_still_does_not_count():
    emulator, done = ready_emulator("webrtc"), threading.Event()

    def pause_now_and_then():
        wait_until(lambda: len(named(descendants(os.getpid()), "chromium")) > 10)
        while not done.wait(0.7):
            sandbox = [pid for parent in named(descendants(os.getpid()), "unshare") for pid in descendants(parent)]
            for stop in (signal.SIGSTOP, signal.SIGCONT):
                for pid in sandbox[:1]:  # its first process stands for all, since Mahimahi passes a stop on
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, stop)
                time.sleep(0.3 if stop == signal.SIGSTOP else 0)

    thread = threading.Thread(target=pause_now_and_then)
    thread.start()
    try:
        outcome = emulator.run(LINK | {"duration_s": 2}, "gcc", 0)
    finally:
        done.set()
        thread.join()
    assert (outcome.status, outcome.metrics) == ("host fell behind", {})


@pytest.mark.real_time
def test_another_major_version_of_chromium_is_refused(monkeypatch):
    emulator = ready_emulator("webrtc")
    installed = chromium.major_version()
    assert str(installed) in emulator.version
    on_worker = pickle.loads(pickle.dumps(emulator))
    monkeypatch.setattr(chromium, "major_version", lambda: installed + 1)
    with pytest.raises(InputError, match=f"version {installed + 1} here"):
        on_worker.check()
    assert on_worker.run(LINK, "gcc", 0).status == "rig failed"


@pytest.mark.parametrize(
    "condition",
    [{"workload": "bulk"}, {"flows": 2}, {"call_fps": 90}, {"call_min_mbps": 0.01}, {"call_max_mbps": 50}],
)
def test_what_browsers_cannot_do_is_refused_by_name(condition):
    with pytest.raises(InputError, match=f"^{next(iter(condition))}: "):
        make_emulator("webrtc").cost(LINK | {"rate_mbps": 100} | condition, "gcc")


def test_other_schemes_and_parameters_are_refused():
    with pytest.raises(InputError, match="gcc and scream2, and not scream"):
        make_emulator("webrtc").cost(LINK, "scream")
    with pytest.raises(InputError, match=r"schemes\.gcc"):
        make_emulator("webrtc", {"gcc": {"beta": 0.9}})


@given(st.lists(st.tuples(st.floats(0, 100) | st.just(np.inf), st.booleans()), min_size=1, max_size=12))
def test_a_frame_is_playable_once_all_since_its_key_frame_have_arrived(frames):
    received_ms, is_key = map(np.array, zip(*frames, strict=True))
    for frame, playable_ms in enumerate(playable_times(received_ms, is_key)):
        key_frame = max((earlier for earlier in range(frame + 1) if is_key[earlier]), default=0)
        assert playable_ms == max(received_ms[key_frame : frame + 1])


def thirty_seconds(captured, encoded=900, cpu_limited_s=0):
    stats = {"time_ms": 30_000, "frames_captured": captured, "frames_encoded": encoded, "cpu_limited_s": cpu_limited_s}
    return CallRecord(0.0, {}, {name: np.array([0, last]) for name, last in stats.items()})


def test_frames_that_the_controller_skips_are_no_fault_of_the_host():
    check_encoder_kept_up(thirty_seconds(captured=899, encoded=40), ENCODER_WAS_BUSY * 5, fps=30)


@pytest.mark.parametrize(
    ("record", "log"),
    [(thirty_seconds(840), ""), (thirty_seconds(900), ENCODER_WAS_BUSY * 60), (thirty_seconds(900, 900, 2), "")],
    ids=["camera", "encoder", "resolution"],
)
def test_a_call_that_lacked_cpu_does_not_count(record, log):
    with pytest.raises(RunError, match="host fell behind"):
        check_encoder_kept_up(record, log, fps=30)


@pytest.mark.parametrize("set_up_ms", [0, 9000, 60_000])
def test_the_trace_begins_with_the_call_however_long_the_set_up_takes(tmp_path, set_up_ms):
    (tmp_path / "own.trace").write_text("1\n1\n2\n300\n700\n")
    network = Network.parse({"trace": str(tmp_path / "own.trace"), "delay_ms": 10, "duration_s": 2})
    link_log = Log.parse(b"# init timestamp: 1000000\n# base timestamp: 7\n")
    start_ms = lead_in.next_trace_start_ms(network, link_log, 1_000_000 + set_up_ms)
    assert start_ms >= 1_000_000 + set_up_ms
    for path in lead_in.write_traces_with_lead_in(network, tmp_path):
        played = np.resize(Trace.read(path).opportunities, 100_000)
        from_start = played[int(start_ms) - 1_000_007 :][:2000]
        assert from_start.tolist() == np.resize(network.data_link.opportunities, 2000).tolist()


def test_default_bitrates_leave_the_answer_as_it_is():
    answer = "a=rtpmap:96 VP8/90000\r\na=rtpmap:97 rtx/90000\r\n"
    assert sdp.with_bitrates(answer, Network.parse(LINK)) == answer
    assert "a=fmtp:96 x-google-start-bitrate=1500\r\n" in sdp.with_bitrates(
        answer, Network.parse(LINK | {"call_start_mbps": 1.5})
    )
