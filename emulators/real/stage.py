"""Furnishes a sandbox so that Mahimahi's shells run in it. Nothing done here is visible outside."""

import contextlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from emulators.real.programs import SHELLS, find_program
from emulators.real.sandbox import INNER_USER
from emulators.real.system import bind, in_spare_time, mount_memory

ROOT = Path("/run")
BIN = ROOT / "bin"
WORK = ROOT / "work"
AS_ROOT = ROOT / "setpriv"


@contextlib.contextmanager
def staged(logs_folder: str | None, scheme: str) -> Iterator[None]:
    """Set the stage for a run. However that ends, its logs are kept if there is a folder for them."""
    in_spare_time(set_stage)
    try:
        yield
    finally:
        if logs_folder:
            in_spare_time(keep_logs, logs_folder, scheme)


def set_stage() -> None:
    mount_memory(ROOT)
    for folder in (BIN, WORK, ROOT / "real", ROOT / "covers"):
        folder.mkdir()
    os.chdir(WORK)
    shutil.copy(find_program("setpriv"), AS_ROOT)
    os.chown(AS_ROOT, 0, 0)
    AS_ROOT.chmod(0o4755)

    for shell in SHELLS:
        add_shell(shell, find_program(shell))
    # Mahimahi calls these two by their full paths. iptables refuses a setuid caller, and dnsmasq
    # would turn into a user who does not exist here.
    _cover_program("iptables", f"{AS_ROOT} --reuid=0 ", "")
    _cover_program("dnsmasq", "", " --no-daemon --log-facility=/dev/null")
    cover(Path("/etc/passwd"), f"root:x:0:0::/:/bin/sh\nuser:x:{INNER_USER}:{INNER_USER}::{WORK}:/bin/sh\n")
    if Path("/etc/resolv.conf").exists():
        cover(Path("/etc/resolv.conf"), "nameserver 127.0.0.1\n")
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("MAHIMAHI_BASE", None)


def add_program(name: str, script: str) -> None:
    (BIN / name).write_text(f"#!/bin/sh\n{script}\n")
    (BIN / name).chmod(0o755)


def add_shell(name: str, path: str) -> None:
    """A shell that starts as if it were setuid. Each wants forwarding on in the namespace that it starts in."""
    start = shlex.quote('echo 1 >/proc/sys/net/ipv4/ip_forward && exec "$0" "$@"')
    add_program(name, f'exec {AS_ROOT} /bin/sh -p -c {start} {shlex.quote(path)} "$@"')


def cover(target: Path, text: str) -> None:
    """Show `text` in place of a file's contents."""
    stand_in = ROOT / "covers" / target.name
    stand_in.write_text(text)
    stand_in.chmod(0o755)
    bind(stand_in, target)


def keep_logs(folder: str, scheme: str) -> None:
    """Copy what the run wrote to a new folder inside `folder`."""
    shutil.copytree(WORK, tempfile.mkdtemp(prefix=f"{scheme}-", dir=folder), dirs_exist_ok=True)


def _cover_program(name: str, before: str, after: str) -> None:
    program, real = Path(find_program(name)), ROOT / "real" / name
    real.touch()
    bind(program, real)
    cover(program, f'#!/bin/sh -p\nexec {before}{real}{after} "$@"\n')
