import contextlib
import os
import resource
import shutil
import signal
import sqlite3

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loop
from loop.core.settings import Settings
from loop.core.states import Role, RunState
from loop.storage import database
from loop.storage.ledger import Ledger
from loop.storage.rows import RunRow
from loop.storage.store import Store
from tests.command_line import heed_stop_signals
from tests.helpers import TOY, Toy, runs_in, start_study, wait_until


def test_a_study_that_is_interrupted_and_killed_ends_as_one_left_alone(tmp_path, undisturbed):
    for stop in (signal.SIGINT, signal.SIGHUP, signal.SIGKILL):
        before = runs_in(tmp_path)
        with start_study(tmp_path, preexec_fn=heed_stop_signals) as process:
            wait_until(lambda: runs_in(tmp_path) > before)  # noqa: B023
            seen = runs_in(tmp_path)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
        assert runs_in(tmp_path) >= seen
        assert loop.status(tmp_path)["stop_reason"] is None
    loop.run(tmp_path, report=False)
    assert loop.export(tmp_path, runs=True).equals(undisturbed)


def test_a_full_disk_stops_the_study_and_loses_nothing(tmp_path, undisturbed):
    with start_study(
        tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
    ) as process:
        complaint = process.communicate()[1]
    assert process.returncode == 1
    assert "what was stored before is safe" in complaint.splitlines()[-1]
    loop.run(tmp_path, report=False)
    assert loop.export(tmp_path, runs=True).equals(undisturbed)


def test_a_second_writer_is_refused_and_readers_are_not(tmp_path, aleloop):
    loop.Study(tmp_path / "s").ask()
    with database.writing(tmp_path / "s"):
        assert "another aleloop is writing" in aleloop("run", "--out", "s", ok=False, env=os.environ).stderr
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


def test_random_damage_never_gives_a_traceback_or_touches_a_refused_store(tmp_path):
    loop.run(tmp_path, TOY, emulator=Toy(), target="none", max_scenarios=40, report=False)
    path, rng, refusals = tmp_path / "study.sqlite", np.random.default_rng(0), 0
    sound = path.read_bytes()
    for _ in range(150):
        start, length = rng.integers(len(sound) - 64), rng.choice([1, 8, 64])
        path.write_bytes(harmed := sound[:start] + rng.bytes(length) + sound[start + length :])
        try:
            loop.recommend(tmp_path, x=0.5, y=0.5, z=0.5)
            loop.export(tmp_path, runs=True)
        except loop.InputError:
            refusals += 1
            with pytest.raises(loop.InputError):
                loop.run(tmp_path, TOY, emulator=Toy(), max_scenarios=60)
            assert path.read_bytes() == harmed
    assert refusals > 100


FINITE = st.floats(0, 1e9)


@given(
    st.lists(st.tuples(st.floats(0, 1), st.text(st.characters(codec="utf-8"), max_size=9), FINITE, FINITE), max_size=8)
)
def test_the_store_gives_back_exactly_what_it_took(tmp_path_factory, rows):
    folder, settings = tmp_path_factory.mktemp("store"), Settings.parse(TOY)
    with database.writing(folder) as stored:
        ledger = Ledger(stored, settings)
        ledger.add([{"x": x, "y": 0.5, "z": 1.0} for x, *_ in rows], Role.TRAINING, 0)
        fingerprint = ledger.fingerprint("a", is_own_run=True)
        for i, (_, text, t, d) in enumerate(rows):
            metrics = {"throughput_mbps": t, "delay_p95_ms": d, f"own_{text}": -t}
            ledger.record([RunRow(i, "a", fingerprint, "toy", "1", i, RunState.OK, "", metrics, text)])
    with database.reading(folder) as stored:
        again = Ledger(stored, settings)
    assert (again.rows, again.runs, again.codes[:, 0].tolist()) == (ledger.rows, ledger.runs, [row[0] for row in rows])


def test_the_one_file_alone_is_current_while_its_writer_lives(tmp_path):
    """Between two commits, that is. A copy that is taken in the middle of one needs the log beside it."""
    (tmp_path / "copy").mkdir()
    with database.writing(tmp_path / "s") as store:
        for count in range(3):
            with store.transaction():
                store.set_facts(count=count)
            shutil.copy(tmp_path / "s/study.sqlite", tmp_path / "copy")
            with contextlib.closing(sqlite3.connect(tmp_path / "copy/study.sqlite")) as copy:
                assert Store(copy).fact("count") == count


@pytest.mark.parametrize("command", ["export", "report", "recommend --rate-mbps 1", "ask"])
def test_no_output_can_overwrite_the_study(tmp_path, study, aleloop, command):
    shutil.copytree(study, tmp_path / "s")
    (tmp_path / "innocent.csv").symlink_to(tmp_path / "s/study.sqlite")
    verb, *options = command.split()
    for out in ("s/study.sqlite", "innocent.csv"):
        assert "where a study keeps its data" in aleloop(verb, "s", *options, "--out", out, ok=False).stderr
    assert (tmp_path / "s/study.sqlite").read_bytes() == (study / "study.sqlite").read_bytes()
