"""Reading and writing users' files."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scenarios.errors import InputError

MAX_FILE_BYTES = 500_000_000

STORE_NAME = "study.sqlite"
STORE_FILES = frozenset(STORE_NAME + suffix for suffix in ("", "-wal", "-shm", "-journal")) | {"writer.lock"}
STORE_APPLICATION_ID = 0x414C454C  # "ALEL"
# Where SQLite's file header holds what: https://www.sqlite.org/fileformat.html#the_database_header
SQLITE_MAGIC = b"SQLite format 3\0"
APPLICATION_ID_BYTES = slice(68, 72)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: the file is over the limit of {MAX_FILE_BYTES // 10**6} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from None


def require_writable(path: Path, inputs: Iterable[object] = ()) -> None:
    """Refuse a bad output path before any work is spent on what goes there.

    No output may take the place of a study, a study file or one of the command's `inputs`, by whatever path.
    Inputs that are no paths, such as None or a DataFrame, are passed over.
    """
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path}: no permission to write there")
    if _is_store(path):
        raise InputError(f"{path}: is where a study keeps its data; name another file")
    if path.is_file() and _real(path).suffix.lower() == ".toml":
        raise InputError(f"{path}: is a study file; name another file")
    if path.is_file() and any(is_same_file(path, given) for given in inputs if isinstance(given, str | Path)):
        raise InputError(f"{path}: is an input; name another file")


def is_same_file(first: str | Path, second: str | Path) -> bool:
    """Through any link, and also if the file is yet to be made."""
    try:
        return Path(first).samefile(second)
    except OSError:
        return _real(first) == _real(second)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has succeeded."""
    require_writable(path)
    if path.exists() and not path.is_file():
        yield path  # A pipe or a device must be written to, not replaced.
        return
    path = _real(path)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links


def _is_store(path: Path) -> bool:
    """By its name, by its header under any other name, or as the journal of such a file."""
    real = _real(path)
    if {path.name.lower(), real.name.lower()} & STORE_FILES:
        return True
    database = real.with_name(re.sub("(?<=.)-(wal|shm|journal)$", "", real.name))
    return _has_store_header(real) or _has_store_header(database)


def _has_store_header(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as stream:
        header = stream.read(APPLICATION_ID_BYTES.stop)
    return header.startswith(SQLITE_MAGIC) and int.from_bytes(header[APPLICATION_ID_BYTES]) == STORE_APPLICATION_ID
