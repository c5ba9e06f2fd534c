import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import loop
from tests.helpers import DATA, SHORT_STUDY

ROOT = Path(__file__).parents[2]


def test_the_walk_through_works_as_written(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/walk-through.md").read_text(), re.DOTALL)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-euc", "\n".join(blocks)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"Round 1: .*Accuracy 0\.\d+ .*disagree most at .*Mbit/s.* of the space", done.stderr)
    assert "this flips the choice" in done.stdout
    assert {"label", "probability", "best_scheme"} <= set(pd.read_csv(tmp_path / "choices.csv"))
    assert (tmp_path / "study/report.html").exists()


def test_help_loads_no_heavy_library():
    program = "import sys, loop.cli; print({'numpy', 'pandas', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_emulate_keeps_the_inputs_columns_and_obeys_a_scheme_column(tmp_path, aleloop):
    (tmp_path / "in.csv").write_text("site,rate_mbps,delay_ms,scheme\n=cmd(),5,10,Cubic\nlab,7,10,\n")
    rows = pd.read_csv(io.StringIO(aleloop("emulate", "in.csv", "--schemes", "bbr,reno").stdout))
    assert list(rows) == [
        "site",
        "rate_mbps",
        "delay_ms",
        "scheme",
        "status",
        "throughput_mbps",
        "delay_p95_ms",
        "loss_observed",
    ]
    assert rows[["site", "scheme"]].to_numpy().tolist() == [["'=cmd()", "cubic"], ["lab", "bbr"], ["lab", "reno"]]


def test_tables_are_printed_as_utf8_in_any_locale(tmp_path, aleloop):
    (tmp_path / "in.csv").write_text("site,rate_mbps,delay_ms\nZoë,5,10\n", encoding="utf-8")
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "Zoë" in aleloop("emulate", "in.csv", "--schemes", "reno", env=plain, encoding="utf-8").stdout


def test_a_stored_run_can_be_repeated_exactly(study):
    run = loop.export(study, runs=True).iloc[0]
    again = loop.emulate([run[:6].to_dict()], schemes=run.scheme, seed=int(run.seed))
    assert again.delay_p95_ms[0] == run.delay_p95_ms


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("[stop]\ntarget = 90", "run in --out s", "in: stop.target: should be less than or equal to 1"),
        ("[stop]\ntargte = 0.9", "run in --out s", "in: stop: unknown key 'targte'; did you mean 'target'?"),
        ("[space\n", "run in --out s", "line 1"),
        ("[space]\nrate_mbps = {low = 1, high = 9}\ndelay = 5", "run in --out s", "did you mean 'delay_ms'?"),
        (
            "[space]\nrate_mbps = {low = 1, high = 1e9}\ndelay_ms = 5",
            "run in --out s",
            "rate_mbps: should be less than or equal to 10000",
        ),
        ('[label]\nrivals = ["cubik"]', "run in --out s", "did you mean 'cubic'?"),
        ("", "run --out s --strategy alee", "did you mean 'ale'?"),
        ("", "run --out s --max-time soon", "--max-time: 'soon' is not a time"),
        ("", "run --out s --max-runs 0", "--max-runs: should be greater"),
        ("", "run missing.toml --out s", "missing.toml: No such file"),
        ("", "run", "Missing option '--out'"),
        ("", "init in", "exists already"),
        ("", "status s", "no study is there"),
        ("rate_mbps,delay_ms\n1,5\n-3,5\n", "emulate in --out s", "in, line 3: rate_mbps: should be greater"),
        ("rate_mbps,delay_ms\n1,5\n", "emulate in --out s/no/out.csv", "does not exist"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, aleloop, content, arguments, message):
    (tmp_path / "in").write_text(content)
    (line,) = aleloop(*arguments.split(), ok=False).stderr.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_import_takes_folders_once_and_reports_what_has_no_result(tmp_path, aleloop):
    sources = DATA / "pantheon-results", DATA / "pantheon-crashed"
    assert "copa-pantheon: stalled" in aleloop("import", *sources, "--out", "s").stderr
    assert "Imported 0 runs" in aleloop("import", *sources, "--out", "s").stdout
    runs = loop.export(tmp_path / "s", runs=True).set_index("scheme")
    assert runs.status.to_dict() == {"cubic": "ok", "ledbat": "ok", "scream-pantheon": "ok", "copa-pantheon": "stalled"}
    assert runs.loc["cubic", ["rate_mbps", "delay_ms", "loss_rate", "queue_packets", "flows"]].tolist() == [
        3,
        25,
        0.005,
        60,
        2,
    ]
    assert "duration_s is 20" in aleloop("import", DATA / "pantheon-runs.csv", "--out", "s", ok=False).stderr


def test_import_takes_a_run_table_with_its_repeats(tmp_path):
    loop.import_results(DATA / "pantheon-runs.csv", tmp_path)
    real, stored = pd.read_csv(DATA / "pantheon-runs.csv"), loop.export(tmp_path, runs=True)
    assert len(stored) == len(real)
    assert (stored.role == "repeat").sum() == (real.repeat == 2).sum()
    assert stored.throughput_mbps.sum() == pytest.approx(real.query("status == 'ok'").throughput_mbps.sum())


def test_review_in_the_terminal(tmp_path, aleloop):
    typed = "drop 999\ndrop 1\nnarrow 2 rate_mbps=1..10\n\n"
    said = aleloop("run", SHORT_STUDY, "--out", "s", "--max-scenarios", 40, "--review", input=typed).stderr
    assert "report.html#rounds" in said
    assert "the regions are numbered" in said
    assert "(dropped)" in (tmp_path / "s/report.html").read_text()


def test_doctor_tries_an_emulator_and_says_what_is_missing(aleloop):
    found = json.loads(
        aleloop("doctor", "--emulator", "sim", "--emulator", "pantheon", "--pantheon", ".", "--json", ok=False).stdout
    )
    assert [diagnosis["works"] for diagnosis in found] == [True, False]
    assert "not a Pantheon checkout" in found[1]["message"]


def test_a_users_own_modules_do_not_get_in_the_way(tmp_path):
    (tmp_path / "loop.py").write_text("raise SystemExit(9)")
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/__init__.py").write_text("raise SystemExit(9)")
    command = [Path(sys.executable).with_name("aleloop"), "emulate", "--rate-mbps", "5", "--delay-ms", "5"]
    assert len(subprocess.check_output(command, cwd=tmp_path).splitlines()) == 6
