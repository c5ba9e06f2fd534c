"""A controller's file as it was when the command began. Its bytes travel with each run, to any process or machine."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs

from scenarios.errors import InputError
from scenarios.files import replacing

PYTHON_SUFFIX = ".py"
LIBRARY_SUFFIXES = (".so", ".dylib")
MAX_BYTES = 50_000_000
SCHEME_NAME = r"[a-z0-9][a-z0-9_-]*"


class ControllerFile(NamedTuple):
    origin: str  # the path that the user gave, for messages
    content: bytes
    alias: str | None = None  # the scheme's name, if not the controller's own

    @staticmethod
    def read(option: str) -> "ControllerFile":
        """From `FILE` or `NAME=FILE`."""
        alias, path = split_option(option)
        if path.suffix.lower() in (".c", ".cc", ".cpp"):
            raise InputError(f"{path}: compile it first, as in `cc -O2 -shared -fPIC {path} -o {path.stem}.so`")
        if path.suffix.lower() not in (PYTHON_SUFFIX, *LIBRARY_SUFFIXES):
            raise InputError(f"{path}: a controller is a Python file (.py) or a shared library (.so, .dylib)")
        if not path.is_file():
            raise InputError(f"{path}: no such controller file")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a controller may have at most {MAX_BYTES // 1_000_000} MB")
        return ControllerFile(str(path), path.read_bytes(), alias)

    @property
    def is_python(self) -> bool:
        return self.origin.lower().endswith(PYTHON_SUFFIX)


def split_option(option: str) -> tuple[str | None, Path]:
    named = re.fullmatch(f"({SCHEME_NAME})=(.+)", option, re.IGNORECASE)
    if named and not Path(option).exists():
        return named[1].lower(), Path(named[2]).expanduser()
    return None, Path(option).expanduser()


def located_option(option: str, folder: Path) -> str:
    """The same option, for a file whose path is relative to `folder`."""
    alias, path = split_option(option)
    return f"{alias}={folder / path}" if alias else str(folder / path)


@cache
def local_copy(file: ControllerFile) -> Path:
    """A copy in the user's cache, in a folder named after its bytes. What is compiled from it is kept beside it."""
    folder = platformdirs.user_cache_path("aleloop") / "controllers" / hashlib.sha256(file.content).hexdigest()[:16]
    copy = folder / f"controller{Path(file.origin).suffix.lower()}"
    if not copy.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(copy) as scratch:
            scratch.write_bytes(file.content)
    return copy
