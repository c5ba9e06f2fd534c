"""A real scheduler and worker processes on loopback, over TLS as the manual sets it up."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import loop
from tests.helpers import runs_in, start_study, wait_until

MANUAL = (Path(__file__).parents[2] / "docs/many-machines.md").read_text()


class Cluster:
    def __init__(self, folder):
        set_up = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)[0]
        exported = subprocess.check_output(["bash", "-euc", f"{set_up}env -0"], cwd=folder, text=True)
        self.environment = dict(pair.split("=", 1) for pair in exported.split("\0") if pair)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address, self.processes = f"tls://127.0.0.1:{port}", []
        self.scheduler = self._start("scheduler", "--protocol=tls", f"--port={port}")

    def add_worker(self):
        return self._start("worker", self.address, "--no-nanny", "--nthreads=1")

    def _start(self, role, *options):
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *local]
        process = subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True)
        self.processes.append(process)
        assert any("Scheduler at" in line or "Registered to" in line for line in process.stderr)
        return process


@pytest.fixture
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("keys"))
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.communicate()


def test_a_study_that_loses_a_worker_and_then_its_scheduler_ends_as_one_left_alone(tmp_path, cluster, undisturbed):
    worker, _ = cluster.add_worker(), cluster.add_worker()
    with start_study(tmp_path, "--scheduler", cluster.address, env=cluster.environment) as study:
        wait_until(lambda: runs_in(tmp_path) > 0)
        worker.kill()
        assert any(line.startswith("Round 1") for line in study.stderr)
        in_first_round = runs_in(tmp_path)
        wait_until(lambda: runs_in(tmp_path) > in_first_round)
        cluster.scheduler.kill()
        complaint = study.communicate(timeout=60)[1]
    assert complaint.splitlines()[-1].startswith("error: --scheduler")
    loop.run(tmp_path, report=False)
    assert loop.export(tmp_path, runs=True).equals(undisturbed)


def test_a_lone_worker_with_one_thread_makes_the_runs(cluster, aleloop):
    worker = cluster.add_worker()
    tell_parent = """sh -c 'echo "{\\"throughput_mbps\\": $PPID, \\"delay_p95_ms\\": 1}"'"""
    options = ["--emulator=command", f"--command={tell_parent}", f"--scheduler={cluster.address}", "--jobs=1"]
    rows = aleloop("emulate", "--set=x=1", *options, env=cluster.environment).stdout.splitlines()[1:]
    assert [float(row.split(",")[3]) for row in rows] == [worker.pid] * 5


def test_a_users_controller_travels_with_its_runs(cluster, aleloop, tmp_path):
    cluster.add_worker()
    loop.init(tmp_path / "mine.py")
    command = ["emulate", "--controller=mine.py", "--schemes=mine", "--rate-mbps=5", "--delay-ms=10"]
    here = aleloop(*command).stdout
    assert ",mine,ok," in here
    assert aleloop(*command, f"--scheduler={cluster.address}", env=cluster.environment).stdout == here
