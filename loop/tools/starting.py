"""Files to start from: a study, or a controller."""

import re
from importlib import resources
from pathlib import Path

from emulators import plugins
from scenarios import presets
from scenarios.errors import InputError
from scenarios.files import replacing

CONTROLLER_SUFFIXES = (".py", ".c")
HEADER = "aleloop.h"


def init(path: str | Path = "study.toml", preset: str = "default") -> Path:
    """Write a commented study file; or, for a name that ends in `.py` or `.c`, a small controller that works.

    The header `aleloop.h` is put beside a C file. No other file is ever overwritten.
    """
    path = Path(path)
    if path.suffix not in CONTROLLER_SUFFIXES:
        return presets.init(path, preset)
    if preset != "default":
        raise InputError(f"--preset is for a study file, and {path} would be a controller")
    if path.exists():
        raise InputError(f"{path}: exists already; name another file")
    texts = {path: _packaged(f"starter{path.suffix}").replace('"starter"', f'"{scheme_name_of(path)}"')}
    if path.suffix == ".c":
        texts[path.with_name(HEADER)] = _packaged(HEADER)
    for target, text in texts.items():
        with replacing(target) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return path


def scheme_name_of(path: Path) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", path.stem.lower()).strip("-_") or "mine"


def next_step(path: Path) -> str:
    """What to do with a file that `init` has written."""
    if path.suffix not in CONTROLLER_SUFFIXES:
        return f"Run it with: aleloop run {path} --out study"
    loaded = path.with_suffix(".so") if path.suffix == ".c" else path
    build = f"cc -O2 -shared -fPIC {path} -o {loaded} && " if path.suffix == ".c" else ""
    return f"Try it with: {build}aleloop emulate --controller {loaded} --rate-mbps 10 --delay-ms 20"


def _packaged(name: str) -> str:
    return (resources.files(plugins) / name).read_text("utf-8")
