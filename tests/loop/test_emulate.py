import io
import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

import loop
from emulators.base import Outcome
from emulators.sim.emulator import Sim
from tests.command_line import heed_stop_signals
from tests.helpers import DATA, wait_until

LOSSY = {"rate_mbps": 5, "delay_ms": 20, "loss_rate": 0.01, "duration_s": 3}
OPTIONS = ["--rate-mbps=5", "--delay-ms=20", "--duration-s=1", "--schemes=cubic"]
PROGRAM = """
import json, pathlib, sys, time
run = json.load(sys.stdin)
x = run["scenario"]["x"]
pathlib.Path(f"request-{x}.json").write_text(json.dumps(run))
time.sleep(60 * (len(list(pathlib.Path().glob("request-9?.json"))) == 2))
sys.exit(1) if x < 0 else print(json.dumps({"throughput_mbps": x, "delay_p95_ms": 5}))
"""


@pytest.fixture
def command(tmp_path):
    """Options for a program that notes its request, fails where x is negative, and hangs on its second x in the 90s."""
    (tmp_path / "program.py").write_text(PROGRAM)
    return ["--emulator=command", f"--command={sys.executable} program.py", "--schemes=a", "--jobs=1"]


def test_emulate_says_what_it_read_and_keeps_the_users_columns(tmp_path, aleloop):
    (tmp_path / "in.csv").write_text("status,v,RTT (ms),duration_s\nplanned,8000,45.3,1\n")
    done = aleloop("emulate", "in.csv", "--schemes=cubic", "--column", "v=rate_kbps")
    (row,) = pd.read_csv(io.StringIO(done.stdout)).to_dict("records")
    assert "'v' as rate_mbps (from kbit/s), 'RTT (ms)' as delay_ms (half the round trip)" in done.stderr
    assert [row[name] for name in ("input_status", "status", "v", "rate_mbps")] == ["planned", "ok", 8000, 8]
    assert row["throughput_mbps"] <= 8
    assert row["delay_p95_ms"] >= row["delay_ms"] == 23


def test_other_units_give_the_results_of_the_same_network():
    same = {"rate_mbps": 8, "delay_ms": 23, "loss_rate": 0.002}
    results = [loop.emulate(table, schemes="cubic") for table in (DATA / "cases/tables/other-units.csv", [same])]
    assert results[0].delay_p95_ms[0] == results[1].delay_p95_ms[0]


@pytest.mark.parametrize("option", ["mtu=1200", "outage_s=3", "status=ok", "rate_mbps=6"])
def test_an_option_that_is_not_applied_is_refused(aleloop, option):
    done = aleloop("emulate", *OPTIONS, "--set", option, ok=False)
    (line,) = done.stderr.splitlines()
    assert option.partition("=")[0] in line
    assert not done.stdout


def test_a_schemes_result_does_not_depend_on_the_other_schemes():
    for table in ([LOSSY], [LOSSY, LOSSY]):
        alone = loop.emulate(table, schemes="scream", seed=3)
        both = loop.emulate(table, schemes="cubic,scream", seed=3)
        assert both[both.scheme == "scream"].delay_p95_ms.tolist() == alone.delay_p95_ms.tolist()
    assert alone.delay_p95_ms[0] == Sim().run(LOSSY, "scream", 3).delay_p95_ms != alone.delay_p95_ms[1]


def test_each_row_runs_with_its_own_parameters_and_seed(tmp_path):
    asked = [({"max_bitrate_mbps": 0.5}, 7), ({}, 2**32 - 1), ({"max_bitrate_mbps": 1}, 7)]
    rows = [
        {"scenario_id": 10 + i, **LOSSY, "scheme": "scream", "parameters": json.dumps(parameters), "run_seed": seed}
        for i, (parameters, seed) in enumerate(asked)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "asked.csv", index=False)
    right = [Sim({"scream": parameters}).run(LOSSY, "scream", seed).throughput_mbps for parameters, seed in asked]
    assert len(set(right)) == 3
    for source in (rows, tmp_path / "asked.csv"):
        runs = loop.emulate(source, settings={"schemes": {"scream": {"max_bitrate_mbps": 0.2}}})
        assert runs.throughput_mbps.tolist() == right
        assert runs.scenario_id.astype(int).tolist() == [10, 11, 12]
        assert runs.parameters.tolist() == [row["parameters"] for row in rows]


@pytest.mark.parametrize(
    "cells", [{"parameters": "fast"}, {"parameters": '{"speed": 1}'}, {"run_seed": -1}, {"run_seed": 1.5}]
)
def test_wrong_parameters_and_seeds_are_refused_with_their_row(cells):
    with pytest.raises(loop.InputError, match="row 1"):
        loop.emulate([LOSSY | cells], schemes="scream")


def test_a_users_program_gets_features_parameters_and_seed_apart(tmp_path, aleloop, command):
    text = 'scenario_id,x,loss,queue,throughput,scheme,parameters,run_seed\n3,2,40,fifo,10MB,b,"{""gain"": 2}",77\n'
    (tmp_path / "in.csv").write_text(text)
    assert pd.read_csv(io.StringIO(aleloop("emulate", "in.csv", *command).stdout)).scenario_id.tolist() == [3]
    request = json.loads((tmp_path / "request-2.json").read_text())
    assert request["scenario"] == {"x": 2, "loss": 40, "queue": "fifo", "throughput": "10MB", "duration_s": 30}
    assert (request["scheme"], request["parameters"], request["seed"]) == ("b", {"gain": 2}, 77)


def test_every_metric_gets_a_column(monkeypatch):
    outcomes = {"cubic": Outcome.of({"video_mbps": 2, "throughput_mbps": 3}), "bbr": Outcome("stalled")}
    monkeypatch.setattr(Sim, "run", lambda self, scenario, scheme, seed: outcomes[scheme])
    runs = loop.emulate([LOSSY], schemes="bbr,cubic")
    assert list(runs)[-4:] == ["throughput_mbps", "delay_p95_ms", "loss_observed", "video_mbps"]
    assert runs.video_mbps.fillna(-1).tolist() == [-1, 2]


@pytest.mark.parametrize(("values", "ok"), [("-1\n-2", False), ("-1\n2", True)])
def test_the_exit_status_tells_whether_any_run_worked(tmp_path, aleloop, command, values, ok):
    (tmp_path / "in.csv").write_text(f"x\n{values}\n")
    runs = pd.read_csv(io.StringIO(aleloop("emulate", "in.csv", *command, ok=ok).stdout))
    assert runs.status.tolist() == ["crashed", "ok" if ok else "crashed"]


@pytest.mark.parametrize("out", [[], ["--out=out.csv"]])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_finished_rows(tmp_path, command, stop, out):
    (tmp_path / "in.csv").write_text("x\n98\n99\n")
    with subprocess.Popen(
        [sys.executable, "-m", "loop", "emulate", "in.csv", *command, *out],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=heed_stop_signals,
    ) as process:
        wait_until(lambda: len(list(tmp_path.glob("request-*"))) == 2)
        process.send_signal(stop)
        printed, _ = process.communicate()
    assert process.returncode == 130
    runs = pd.read_csv(tmp_path / "out.csv" if out else io.StringIO(printed))
    assert sorted(runs.status) == ["interrupted", "ok"]
    assert runs.throughput_mbps.eq(runs.x).tolist() == runs.status.eq("ok").tolist()


@pytest.mark.parametrize("out", ["in.csv", "link.trace", "unused.trace", "settings"])
def test_emulate_overwrites_none_of_its_inputs(tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    files = {
        "in.csv": "trace,delay_ms\nlink.trace,5\n",
        "link.trace": "1\n2\n",
        "unused.trace": "1\n2\n",
        "settings": '[space]\ntrace = "unused.trace"\ndelay_ms = {low = 1, high = 9}',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(loop.InputError, match="is an input"):
        loop.emulate("in.csv", out=out, settings="settings")
    assert (tmp_path / out).read_text() == files[out]
