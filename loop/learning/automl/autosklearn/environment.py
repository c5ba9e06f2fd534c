"""The Python 3.9 environment that auto-sklearn lives in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from emulators.processes import last_line
from scenarios.errors import InputError

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def folder() -> Path:
    return Path(os.environ.get("ALELOOP_AUTO_SKLEARN") or platformdirs.user_data_path("aleloop") / "auto-sklearn")


def interpreter() -> Path:
    if not (folder() / REQUIREMENTS.name).exists():
        raise InputError("auto-sklearn is not set up; run `aleloop setup auto-sklearn`")
    return folder() / "bin/python"


def install(python: str | None = None) -> None:
    if python and not _is_python39(python):
        raise InputError(f"--python {python}: not a Python 3.9")
    base = python or _find_python39() or _fetch_python39()
    (folder() / REQUIREMENTS.name).unlink(missing_ok=True)
    _run(base, "-m", "venv", str(folder()))
    own = str(folder() / "bin/python")
    _run(own, "-m", "pip", "install", "--quiet", "--prefer-binary", "--requirement", str(REQUIREMENTS))
    _run(own, "-I", "-c", "import autosklearn.classification")
    shutil.copy(REQUIREMENTS, folder())  # last, as the mark of a whole environment


def _is_python39(python: str) -> bool:
    probe = [python, "-c", "import sys, ensurepip; sys.exit(sys.version_info[:2] != (3, 9))"]
    return bool(shutil.which(python)) and subprocess.run(probe, capture_output=True, check=False).returncode == 0


def _find_python39() -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = ["python3.9", *map(str, sorted(pyenv.glob("versions/3.9*/bin/python")))]
    return next(filter(_is_python39, candidates), None)


def _fetch_python39() -> str:
    """From conda-forge if a conda client is here, or else through uv."""
    home = folder().with_name(f"{folder().name}-python")
    if conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None):
        _run(
            conda,
            "create",
            "--yes",
            "--prefix",
            str(home),
            "--override-channels",
            "--channel=conda-forge",
            "python=3.9",
        )
        return str(home / "bin/python")
    if not shutil.which("uv"):
        _run(sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(home / "uv"), "uv")
    _run(
        shutil.which("uv") or str(home / "uv/bin/uv"),
        "python",
        "install",
        "--no-bin",
        "--install-dir",
        str(home),
        "3.9",
    )
    return str(next(home.glob("cpython-3.9*/bin/python3.9")))


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise InputError(
            f"setting up auto-sklearn failed: {last_line(done.stderr)}; --python names a Python 3.9 to use"
        )
