import contextlib
import json
import lzma
import resource
import signal
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import loop
from loop import store
from loop.ledger import Ledger
from loop.settings import Settings
from tests.helpers import DATA, TOY, wait_until

OPTIONS = ["--max-scenarios", "110", "--no-report"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    loop.run(folder, max_scenarios=110, report=False)
    return loop.export(folder, runs=True)


def start(folder, *options, **popen):
    return subprocess.Popen(
        [sys.executable, "-m", "loop", "run", "--out", folder, *OPTIONS, *options],
        stderr=subprocess.PIPE,
        text=True,
        **popen,
    )


def runs_in(folder):
    with contextlib.suppress(loop.InputError):
        status = loop.status(folder)
        return status["training_runs"] + status["validation_runs"]
    return 0


def test_a_study_that_is_interrupted_and_killed_ends_as_one_left_alone(tmp_path, undisturbed):
    for stop in (signal.SIGINT, signal.SIGKILL, signal.SIGKILL):
        before = runs_in(tmp_path)
        with start(tmp_path) as process:
            wait_until(lambda: runs_in(tmp_path) > before)  # noqa: B023
            seen = runs_in(tmp_path)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
        assert runs_in(tmp_path) >= seen
    loop.run(tmp_path, report=False)
    assert loop.export(tmp_path, runs=True).equals(undisturbed)


def test_a_full_disk_stops_the_study_and_loses_nothing(tmp_path, undisturbed):
    with start(tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))) as process:
        complaint = process.communicate()[1]
    assert process.returncode == 1
    assert "what was stored before is safe" in complaint.splitlines()[-1]
    loop.run(tmp_path, report=False)
    assert loop.export(tmp_path, runs=True).equals(undisturbed)


def test_a_second_writer_is_refused_and_readers_are_not(tmp_path, aleloop):
    loop.Study(tmp_path / "s").ask()
    with store.writing(tmp_path / "s"):
        assert "another aleloop is writing" in aleloop("run", "--out", "s", ok=False).stderr
        assert loop.status(tmp_path / "s")["stop_reason"] is None
        assert loop.export(tmp_path / "s").empty
        assert loop.report(tmp_path / "s").exists()


@pytest.mark.parametrize("harm", ["garbage", "truncated", "overwritten", "newer"])
def test_a_damaged_or_newer_store_is_refused_and_left_untouched(tmp_path, study, harm):
    path, content = tmp_path / "study.sqlite", (study / "study.sqlite").read_bytes()
    harmed = {
        "garbage": b"hello" * 999,
        "truncated": content[:50_000],
        "overwritten": content[:20_480] + b"\xff" * 40_960 + content[61_440:],
    }
    path.write_bytes(harmed.get(harm, content))
    if harm == "newer":
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    for call in (loop.status, lambda folder: loop.run(folder, {})):
        with pytest.raises(loop.InputError, match="format 99" if harm == "newer" else "damaged"):
            call(tmp_path)
    assert path.read_bytes() == before


FINITE = st.floats(0, 1e9)


@given(
    st.lists(
        st.tuples(st.floats(0, 1), st.text(st.characters(codec="utf-8"), max_size=9), FINITE, FINITE),
        max_size=8,
    )
)
def test_the_store_gives_back_exactly_what_it_took(tmp_path_factory, rows):
    folder, settings = tmp_path_factory.mktemp("store"), Settings.parse(TOY)
    with store.writing(folder) as stored:
        ledger = Ledger(stored, settings)
        ledger.add([{"x": x, "y": 0.5, "z": 1.0} for x, *_ in rows], "training", 0)
        ledger.record(
            [store.RunRow(i, "a", "toy", "1", i, "ok", t, d, None, detail) for i, (_, detail, t, d) in enumerate(rows)]
        )
    with store.reading(folder) as stored:
        again = Ledger(stored, settings)
    assert (again.rows, again.runs, again.codes[:, 0].tolist()) == (
        ledger.rows,
        ledger.runs,
        [row[0] for row in rows],
    )


@pytest.mark.parametrize("archive", sorted(DATA.glob("format-*/study.sqlite.xz")), ids=lambda path: path.parent.name)
def test_a_study_of_every_released_format_opens_whole(tmp_path, archive):
    (tmp_path / "study.sqlite").write_bytes(lzma.decompress(archive.read_bytes()))
    expected = json.loads(archive.with_name("expected.json").read_text())
    assert expected["status"].items() <= loop.status(tmp_path).items()
    assert loop.export(tmp_path).label.tolist() == expected["labels"]
    assert loop.export(tmp_path, runs=True).delay_p95_ms.sum() == pytest.approx(expected["delay_sum_ms"])
    recommended = loop.recommend(tmp_path, expected["networks"])
    assert recommended.probability.tolist() == pytest.approx(expected["probabilities"], abs=1e-3)
    assert recommended.best_scheme.tolist() == expected["best_schemes"]
    assert loop.report(tmp_path).exists()
    assert len(loop.Study(tmp_path, max_scenarios=120, target="none").ask())


def test_a_cluster_that_loses_a_worker_gives_the_same_study(tmp_path, undisturbed):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host=127.0.0.1",
        ]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--nthreads=1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=60)
            with start(tmp_path, "--scheduler", cluster.scheduler_address) as process:
                wait_until(lambda: runs_in(tmp_path) > 0)
                workers[0].kill()
                complaint = process.communicate(timeout=200)[1]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert process.returncode == 0, complaint
    assert loop.export(tmp_path, runs=True).equals(undisturbed)
