"""Installs Debian's build of Mahimahi. Debian 12 and 13 have none, so it comes from Debian 11's archive."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from emulators.processes import last_line
from emulators.real.programs import INSTALL_FOLDER, SHELLS, find_program
from emulators.real.sandbox import TUN_DEVICE
from scenarios.errors import InputError
from scenarios.traces import DEBIAN_TRACES

OPEN_TO_ALL = 0o666
SUITE = "bullseye"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PACKAGES = ("iptables", "dnsmasq-base", "uidmap", "libxcb-present0", "libpangocairo-1.0-0")

CHANGES = (
    f"install the packages {', '.join(PACKAGES)} and mahimahi-traces (cellular traces, in {DEBIAN_TRACES})",
    f"copy {', '.join(SHELLS)} from Debian's mahimahi package to {INSTALL_FOLDER}, not setuid",
    f"open {TUN_DEVICE} to all users, as most distributions do, if it is not open already",
)


def require_installable() -> None:
    if not shutil.which("apt-get"):
        raise InputError(
            "setup needs Debian's apt; elsewhere install Mahimahi, iptables, dnsmasq and uidmap yourself, "
            "and Chromium for webrtc"
        )
    if os.geteuid() != 0:
        raise InputError("this setup changes the system, so run it as root")


def is_installed() -> bool:
    """Whether all that `install` provides is there, for ordinary users too."""
    try:
        for program in (*SHELLS, "iptables", "dnsmasq", "newuidmap"):
            find_program(program)
    except InputError:
        return False
    is_tun_closed = TUN_DEVICE.exists() and TUN_DEVICE.stat().st_mode & OPEN_TO_ALL != OPEN_TO_ALL
    return DEBIAN_TRACES.is_dir() and not is_tun_closed


def install_packages(*packages: str) -> None:
    _run("apt-get", "update")
    _run("apt-get", "install", "--yes", "--no-install-recommends", *packages)


def install() -> None:
    require_installable()
    install_packages(*PACKAGES)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _run("apt-get", *_source_options(folder), "download", "mahimahi", "mahimahi-traces", cwd=folder)
        _run("dpkg", "--install", *map(str, folder.glob("mahimahi-traces_*.deb")))
        # The package itself would pull in Apache and old libraries, which the three shells do not use.
        _run("dpkg", "--extract", *map(str, folder.glob("mahimahi_*.deb")), str(folder / "files"))
        INSTALL_FOLDER.mkdir(parents=True, exist_ok=True)
        for shell in SHELLS:
            _run("install", "--mode=755", str(folder / "files/usr/bin" / shell), str(INSTALL_FOLDER))
    if TUN_DEVICE.exists():
        TUN_DEVICE.chmod(OPEN_TO_ALL)


def _source_options(folder: Path) -> list[str]:
    """Options that point apt at a release with Mahimahi, leaving the system's own sources as they are."""
    if "Version:" in subprocess.run(["apt-cache", "show", "mahimahi"], capture_output=True, text=True).stdout:
        return []
    mirrors = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise InputError("apt offers no mahimahi, and knows no Debian mirror to fetch it from")
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirrors[0]} {SUITE} main\n")
    options = [
        f"-oDir::Etc::sourcelist={folder}/sources.list",
        "-oDir::Etc::sourceparts=-",
        f"-oDir::State::lists={folder}/lists",
        f"-oDir::Cache={folder}",
    ]
    _run("apt-get", *options, "update")
    return options


def _run(*command: str, cwd: Path | None = None) -> str:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise InputError(f"{command[0]} failed: {last_line(done.stderr)}")
    return done.stdout
