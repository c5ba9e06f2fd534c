"""Opens a study's SQLite file: for any number of readers and one writer, and never harming a damaged one."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from loop.core.garbage import rare_collections
from loop.storage.migrations import FORMAT_VERSION, format_of, migrate
from loop.storage.store import SCHEMA, Store
from scenarios.errors import InputError
from scenarios.files import STORE_APPLICATION_ID, STORE_NAME

HOST_FAULTS = tuple(
    f"SQLITE_{name}" for name in ("FULL", "IOERR", "BUSY", "LOCKED", "CANTOPEN", "READONLY", "PROTOCOL")
)


def holds_study(folder: Path) -> bool:
    return (folder / STORE_NAME).exists()


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """One consistent view, even while another process writes. An older format is migrated in a copy in memory."""
    if not holds_study(folder):
        raise InputError(f"{folder}: no study is there; start one with `aleloop run --out {folder}`")
    path = folder / STORE_NAME
    with _connected(path, "ro") as db, rare_collections():
        db.execute("BEGIN")
        _check(db, path)
        try:
            with _in_present_format(db) as present:
                yield Store(present)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:  # sound pages, with nonsense in them
            raise _damaged(path, f"{type(error).__name__}: {error}") from None


@contextlib.contextmanager
def writing(folder: Path, vet: Callable[[Store], None] = lambda _: None, **first_facts: Any) -> Iterator[Store]:
    """The store for its one writer. A new one is made with `first_facts`. `vet` may refuse it, untouched."""
    from filelock import FileLock, Timeout

    path = folder / STORE_NAME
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
        db.execute("PRAGMA wal_autocheckpoint = 1")  # each commit reaches the main file, so a copy of that is current
        stack.callback(_leave_as_one_file, db)
        migrate(db)
        store = Store(db)
        stack.callback(store.commit)  # also after Ctrl-C
        yield store


@contextlib.contextmanager
def in_memory() -> Iterator[Store]:
    """An empty store that is gone after the block."""
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)) as db:
        db.executescript(SCHEMA)
        yield Store(db)


@contextlib.contextmanager
def _in_present_format(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    if format_of(db) == FORMAT_VERSION:
        yield db
        return
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        copy.execute("PRAGMA trusted_schema = OFF")
        db.backup(copy)
        migrate(copy)
        yield copy


def _create(path: Path, facts: dict[str, Any]) -> None:
    """Under another name first, so that a kill leaves a whole store or none."""
    scratch = path.with_suffix(".new")
    scratch.unlink(missing_ok=True)
    with _connected(scratch, "rwc") as db:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute(f"PRAGMA application_id = {STORE_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        db.executescript(SCHEMA)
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
        # While a round learns, another thread stores the runs. Never do two use the connection at once.
        address = f"{path.resolve().as_uri()}?mode={mode}"
        db = sqlite3.connect(address, uri=True, isolation_level=None, timeout=30, check_same_thread=False)
        with contextlib.closing(db):
            db.execute("PRAGMA trusted_schema = OFF")
            yield db
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(HOST_FAULTS):
            raise InputError(f"{path}: {error}; what was stored before is safe") from None
        raise _damaged(path, str(error)) from None


def _check(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != STORE_APPLICATION_ID:
        raise InputError(f"{path}: not an aleloop store")
    if (version := format_of(db)) > FORMAT_VERSION:
        raise InputError(f"{path}: has format {version}, and this aleloop reads up to {FORMAT_VERSION}; upgrade it")
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _damaged(path, verdict)


def _damaged(path: Path, sign: str) -> InputError:
    return InputError(f"{path}: the store is damaged ({' '.join(sign.split())[:200]})")
