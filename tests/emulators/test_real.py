"""Real packets: isolation, and the guards against wrong results."""

import contextlib
import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulators.base import EmulatorOptions, RunError
from emulators.pantheon.folders import read_folder
from emulators.pantheon.results import LinkLogs
from emulators.real.logs import Log
from emulators.real.packets import judge
from emulators.registry import make_emulator
from scenarios.errors import InputError
from scenarios.network import Network
from tests.helpers import DATA, descendants, is_alive, named, ready_emulator, wait_until

RECORDED = DATA / "pantheon-results"
RECORDED_NETWORK = {
    "rate_mbps": 3,
    "delay_ms": 25,
    "loss_rate": 0.005,
    "queue_packets": 60,
    "flows": 2,
    "duration_s": 5,
}


def judge_logs(folder, scheme, repeat, network):
    return LinkLogs.of(folder, scheme, repeat).judge(network, network.data_link)


def test_recorded_results_give_pantheons_own_metrics():
    theirs = json.loads((RECORDED / "pantheon_perf.json").read_text())
    results = read_folder(RECORDED).results
    assert [result.scheme for result in results] == ["cubic", "ledbat", "scream-pantheon"]
    for scenario, _, scheme, _, outcome in results:
        expected = theirs[scheme.removesuffix("-pantheon")]["1"]["all"]
        assert Network.parse(scenario) == Network.parse(RECORDED_NETWORK)
        measured = (outcome.throughput_mbps, outcome.delay_p95_ms, outcome.loss_observed)
        assert measured == pytest.approx((expected["tput"], expected["delay"], expected["loss"]), rel=1e-6)


def test_a_crashed_sender_is_a_failed_run():
    (result,) = read_folder(DATA / "pantheon-crashed").results
    assert (result.outcome.status, result.outcome.throughput_mbps) == ("stalled", None)


@pytest.mark.parametrize("name", ["cubic_datalink_run1.log", "cubic_mm_datalink_run1.log"])
def test_a_truncated_log_is_noticed(tmp_path, name):
    shutil.copytree(RECORDED, tmp_path, dirs_exist_ok=True)
    text = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(text[: len(text) * 2 // 3])
    with pytest.raises(RunError, match="truncated log"):
        judge_logs(tmp_path, "cubic", 1, Network.parse(RECORDED_NETWORK))


def test_a_missing_flow_is_noticed():
    with pytest.raises(RunError, match="flow 3 of 3"):
        judge_logs(RECORDED, "cubic", 1, Network.parse(RECORDED_NETWORK | {"flows": 3}))


def test_delay_that_the_link_does_not_explain_is_noticed():
    packets = Log.read(RECORDED / "scream_datalink_run1.log").as_tunnel()
    link = Log.read(RECORDED / "scream_mm_datalink_run1.log").as_link()
    late = dataclasses.replace(packets, delay_ms=packets.delay_ms + 4, received_ms=packets.received_ms + 4)
    with pytest.raises(RunError, match="host fell behind"):
        judge(late, Network.parse(RECORDED_NETWORK), link)


@given(st.lists(st.tuples(st.integers(0, 19_999), st.sampled_from([*b"0 9\n-+#d.x\xff"])), max_size=6))
def test_a_damaged_log_gives_metrics_or_a_cause(tmp_path_factory, damage):
    text = bytearray((RECORDED / "scream_datalink_run1.log").read_bytes())
    for place, byte in damage:
        text[-1 - place] = byte
    path = tmp_path_factory.getbasetemp() / "scream_datalink_run1.log"
    path.write_bytes(text)
    with contextlib.suppress(RunError):
        assert np.isfinite(judge_logs(path.parent, "scream", 1, Network.parse(RECORDED_NETWORK)).throughput_mbps)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"prepend_mm_cmds": "mm-onoff uplink 1 1"}, "mm-onoff"), ({"mode": "remote"}, "two real hosts")],
)
def test_conditions_that_cannot_be_recovered_are_not_guessed(tmp_path, change, message):
    shutil.copytree(RECORDED, tmp_path, dirs_exist_ok=True)
    metadata = tmp_path / "pantheon_metadata.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | change))
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path)


@pytest.mark.parametrize("name", ["mahimahi", "pantheon"])
@pytest.mark.real_time
def test_nothing_outlives_a_killed_run_or_touches_the_host(name):
    ready_emulator(name)
    interfaces, mounts = sorted(Path("/sys/class/net").iterdir()), Path("/proc/self/mounts").read_text()
    arguments = f"emulate --emulator {name} --schemes cubic --rate-mbps 2 --delay-ms 5".split()
    with subprocess.Popen([sys.executable, "-m", "loop", *arguments]) as process:
        try:
            wait_until(lambda: named(descendants(process.pid), "mm-link"))
            started = descendants(process.pid)
            assert (sorted(Path("/sys/class/net").iterdir()), Path("/proc/self/mounts").read_text()) == (
                interfaces,
                mounts,
            )
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_alive, started)), 10)


def test_a_users_program_does_not_outlive_a_kill():
    arguments = ["emulate", "--emulator=command", "--command=sh -c 'sleep 100; true'", "--schemes=a", "--set=x=1"]
    with subprocess.Popen([sys.executable, "-m", "loop", *arguments]) as process:
        try:
            wait_until(lambda: named(descendants(process.pid), "sleep"))
            started = descendants(process.pid)
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_alive, started)), 10)


@pytest.mark.real_time
def test_a_link_that_is_starved_of_cpu_gives_no_label():
    emulator, done = ready_emulator("mahimahi"), threading.Event()

    def starve():
        wait_until(lambda: named(descendants(os.getpid()), "cat"))
        while not done.is_set():
            for stop in (signal.SIGSTOP, signal.SIGCONT):
                for pid in named(descendants(os.getpid()), "mm-delay"):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, stop)
                time.sleep(0.03)

    thread = threading.Thread(target=starve)
    thread.start()
    try:
        outcome = emulator.run({"rate_mbps": 6, "delay_ms": 5, "duration_s": 2}, "scream", 0)
    finally:
        done.set()
        thread.join()
    assert outcome.status != "ok"


@pytest.mark.real_time
def test_logs_are_kept_only_on_request(tmp_path):
    emulator = ready_emulator("mahimahi", options=EmulatorOptions(keep_logs=tmp_path / "logs"))
    assert emulator.run(
        {"rate_mbps": 0.3, "delay_ms": 5, "duration_s": 2}, "ledbat", 0
    ).throughput_mbps == pytest.approx(0.3, rel=0.15)
    assert len(list(tmp_path.glob("logs/ledbat-*/link.log"))) == 1


@pytest.mark.real_time
def test_a_small_real_loop(tmp_path, aleloop, monkeypatch):
    ready_emulator("mahimahi")
    monkeypatch.setattr("loop.engine.simulated_prior.SCENARIOS", 200)
    (tmp_path / "s.toml").write_text("""
        [space]
        rate_mbps = { low = 1, high = 8, scale = "log" }
        loss_rate = { low = 0.0001, high = 0.03, scale = "log" }
        delay_ms = 10
        duration_s = 2
        [label]
        rivals = ["cubic"]
        floor_mbps_per_flow = 0.7
        [rounds]
        first = 4
        batch = 2
        validation = 2
        [search]
        trials = 0
        [stop]
        target = "none"
        max_scenarios = 6
        max_runs = 26  # which leaves no room for dozens of runs that check the simulator
    """)
    run = aleloop("run", "s.toml", "--out", "s", "--emulator", "mahimahi")
    status = json.loads(aleloop("status", "s", "--json").stdout)
    assert "may take up to" in run.stderr
    assert (status["stop_reason"], status["training_scenarios"], status["failed_runs"]) == ("budget", 6, 0)
    assert status["rounds"] > 1


@pytest.mark.real_time
def test_pantheons_own_schemes_run_and_its_files_stay_as_they_are():
    emulator = ready_emulator("pantheon")
    changes = ["git", "-C", os.environ["PANTHEON_DIR"], "status", "--porcelain"]
    before = subprocess.check_output(changes)
    link = {"rate_mbps": 6, "delay_ms": 10, "duration_s": 5}
    theirs, ours, ledbat = (
        emulator.run(link, scheme, 0).throughput_mbps for scheme in ("scream-pantheon", "scream", "ledbat")
    )
    assert theirs == pytest.approx(0.22, rel=0.1)
    assert ours > 1
    assert ledbat > 5
    assert subprocess.check_output(changes) == before


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("raise SystemExit('no licence')", "crashed"),
        ("print('hello')", "bad answer"),
        ("""print('{"throughput_mbps": -1, "delay_p95_ms": 3}')""", "bad answer"),
        ("""print('{"throughput_mbps": NaN, "delay_p95_ms": 3}')""", "bad answer"),
        ("""print('{"status": "testbed busy"}')""", "testbed busy"),
        ("import time; time.sleep(60)", "timed out"),
    ],
)
def test_a_users_program_that_fails_gives_the_cause(program, status):
    options = EmulatorOptions(command=(sys.executable, "-c", program), command_timeout_s=1)
    assert make_emulator("command", options=options).run({"x": 1}, "a", 0).status == status
