"""A study on disk: one SQLite file of plain rows and JSON. docs/store.md describes the format."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from loop.core.rounds import Round
from scenarios.errors import InputError

FILE_NAME = "study.sqlite"
APPLICATION_ID = 0x414C454C  # "ALEL"
FORMAT_VERSION = 1
HOST_FAULTS = tuple(
    f"SQLITE_{name}" for name in ("FULL", "IOERR", "BUSY", "LOCKED", "CANTOPEN", "READONLY", "PROTOCOL")
)

SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE scenarios (
    id INTEGER PRIMARY KEY, role TEXT NOT NULL, round INTEGER NOT NULL, conditions TEXT NOT NULL,
    region INTEGER, weight REAL NOT NULL, repeat_of INTEGER REFERENCES scenarios, run_order TEXT, told_label INTEGER
);
CREATE TABLE runs (
    scenario INTEGER NOT NULL REFERENCES scenarios, scheme TEXT NOT NULL,
    emulator TEXT NOT NULL, version TEXT NOT NULL, seed INTEGER, status TEXT NOT NULL,
    throughput_mbps REAL, delay_p95_ms REAL, loss_observed REAL, detail TEXT NOT NULL,
    PRIMARY KEY (scenario, scheme)
) WITHOUT ROWID;
CREATE TABLE rounds (number INTEGER PRIMARY KEY, json TEXT NOT NULL, answer TEXT);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
"""


class ScenarioRow(NamedTuple):
    id: int
    role: str
    round: int  # the round that chose it; 0 for the first batch
    conditions: str
    region: int | None = None  # an index into that round's regions
    weight: float = 1.0
    repeat_of: int | None = None
    run_order: str | None = None  # JSON; None runs every scheme
    told_label: int | None = None


class RunRow(NamedTuple):
    scenario: int
    scheme: str
    emulator: str
    version: str
    seed: int | None
    status: str
    throughput_mbps: float | None = None
    delay_p95_ms: float | None = None
    loss_observed: float | None = None
    detail: str = ""


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is written inside lands together, or not at all."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN")
        with self._db:
            yield

    def fact(self, name: str, default: Any = None) -> Any:
        row = self._db.execute("SELECT json FROM facts WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set_facts(self, **facts: Any) -> None:
        self._put("facts", [(name, json.dumps(value)) for name, value in facts.items()])

    def scenarios(self) -> list[ScenarioRow]:
        return list(map(ScenarioRow._make, self._db.execute("SELECT * FROM scenarios ORDER BY id")))

    def put_scenarios(self, rows: Iterable[ScenarioRow]) -> None:
        self._put("scenarios", rows)

    def runs(self) -> list[RunRow]:
        return list(map(RunRow._make, self._db.execute("SELECT * FROM runs ORDER BY scenario, scheme")))

    def put_runs(self, rows: Iterable[RunRow]) -> None:
        self._put("runs", rows)

    def versions(self) -> set[str]:
        return {version for (version,) in self._db.execute("SELECT DISTINCT version FROM runs")}

    def rounds(self) -> list[Round]:
        return [
            Round.model_validate_json(text) for (text,) in self._db.execute("SELECT json FROM rounds ORDER BY number")
        ]

    def answer(self, number: int | None = None) -> str | None:
        """The model of round `number`, or of the last round."""
        query = "SELECT answer FROM rounds WHERE number = coalesce(?, number) ORDER BY number DESC LIMIT 1"
        row = self._db.execute(query, (number,)).fetchone()
        return row[0] if row else None

    def put_round(self, summary: Round, answer: str | None) -> None:
        self._put("rounds", [(summary.number, summary.model_dump_json(), answer)])

    def _put(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        if rows := list(rows):
            with self.transaction():
                self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def holds_study(folder: Path) -> bool:
    return (folder / FILE_NAME).exists()


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """One consistent view, even while another process writes."""
    if not holds_study(folder):
        raise InputError(f"{folder}: no study is there; start one with `aleloop run --out {folder}`")
    path = folder / FILE_NAME
    with _connected(path, "ro") as db:
        db.execute("BEGIN")
        _check(db, path)
        try:
            yield Store(db)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:  # sound pages, with nonsense in them
            raise _damaged(path, f"{type(error).__name__}: {error}") from None


@contextlib.contextmanager
def writing(folder: Path, vet: Callable[[Store], None] = lambda _: None, **first_facts: Any) -> Iterator[Store]:
    """The store for its one writer. A new one is made with `first_facts`. `vet` may refuse it, untouched."""
    from filelock import FileLock, Timeout

    path = folder / FILE_NAME
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "writer.lock", timeout=0))
        except Timeout:
            raise InputError(f"{folder}: another aleloop is writing to this study") from None
        except OSError as error:
            raise InputError(f"{folder}: cannot be a study's folder: {error.strerror}") from None
        if not path.exists():
            _create(path, first_facts)
        with reading(folder) as stored:
            vet(stored)
        db = stack.enter_context(_connected(path, "rw"))
        db.execute("PRAGMA journal_mode = WAL")  # readers and the writer do not wait for each other
        stack.callback(_leave_as_one_file, db)
        yield Store(db)


def _create(path: Path, facts: dict[str, Any]) -> None:
    """Under another name first, so that a kill leaves a whole store or none."""
    scratch = path.with_suffix(".new")
    scratch.unlink(missing_ok=True)
    with _connected(scratch, "rwc") as db:
        db.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA}")
        Store(db).set_facts(**facts)
    scratch.replace(path)


def _leave_as_one_file(db: sqlite3.Connection) -> None:
    """So that a study at rest can be copied, and read from a read-only place. A reader may prevent it."""
    with contextlib.suppress(sqlite3.Error):
        db.execute("PRAGMA busy_timeout = 200")
        db.execute("PRAGMA journal_mode = DELETE")


@contextlib.contextmanager
def _connected(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        db = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, isolation_level=None, timeout=30)
        with contextlib.closing(db):
            db.execute("PRAGMA trusted_schema = OFF")
            yield db
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(HOST_FAULTS):
            raise InputError(f"{path}: {error}; what was stored before is safe") from None
        raise _damaged(path, str(error)) from None


def _check(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(f"{path}: not an aleloop store")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise InputError(f"{path}: has format {version}, and this aleloop reads up to {FORMAT_VERSION}; upgrade it")
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _damaged(path, verdict)


def _damaged(path: Path, sign: str) -> InputError:
    return InputError(f"{path}: the store is damaged ({' '.join(sign.split())[:200]})")
