import contextlib
import sqlite3
from pathlib import Path

import pytest

from scenarios.errors import InputError
from scenarios.files import require_writable
from scenarios.rows import Rows


def database(path, application_id):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"CREATE TABLE runs (x); PRAGMA application_id = {application_id};")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s").mkdir()
    database("s/study.sqlite", 0x414C454C)
    database("backup.db", 0x414C454C)
    Path("study.toml").write_text("seed = 1")
    Path("in.csv").write_text("x\n1\n")
    for name, target in (("store", "s/study.sqlite"), ("input", "in.csv")):
        Path(f"{name}-soft.csv").symlink_to(target)
        Path(f"{name}-hard.csv").hardlink_to(target)
    Path("wal.csv").symlink_to("s/study.sqlite-wal")


@pytest.mark.parametrize(
    "out",
    [
        "s/study.sqlite",
        "s/../s/study.sqlite",
        "s/study.sqlite-wal",
        "store-soft.csv",
        "store-hard.csv",
        "wal.csv",
        "backup.db",
        "backup.db-wal",
        "study.toml",
    ],
)
def test_no_writer_overwrites_a_study(out):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(InputError, match="study"):
        Rows({"x": [1]}).write(out)
    assert contents() == before


@pytest.mark.parametrize("out", ["in.csv", "s/../in.csv", "input-soft.csv", "input-hard.csv"])
def test_an_input_is_no_output(out):
    with pytest.raises(InputError, match="is an input"):
        require_writable(Path(out), inputs=[None, [{"x": 1}], "missing.csv", Path("in.csv").absolute()])


def test_other_files_may_be_replaced():
    database("other.db", 7)
    for out in ("other.db", "in.csv", "s/runs.csv"):
        Rows({"x": [2]}).write(out)
        assert Path(out).read_text() == "x\n2\n"
