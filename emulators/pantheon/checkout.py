"""A user's Pantheon checkout, and the programs that it needs."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from emulators.real.programs import find_program
from scenarios.errors import InputError

TUNNELS = ("mm-tunnelserver", "mm-tunnelclient")
OWN_SCREAM = "scream"
PANTHEON_SCREAM = "scream-pantheon"
OWN_COPA = "copa"
PANTHEON_COPA = "copa-pantheon"
# Pantheon's own programs whose usual names stand for this project's senders: our name, and Pantheon's.
RENAMED_PROGRAMS = {PANTHEON_SCREAM: OWN_SCREAM, PANTHEON_COPA: OWN_COPA}


@dataclass(frozen=True)
class Checkout:
    folder: Path

    @staticmethod
    def at(folder: Path | None) -> "Checkout":
        named = folder or os.environ.get("PANTHEON_DIR")
        if not named:
            raise InputError("name your Pantheon checkout with --pantheon or PANTHEON_DIR")
        if not all((Path(named) / "src" / part).is_file() for part in ("experiments/test.py", "config.yml")):
            raise InputError(f"{named}: not a Pantheon checkout; it lacks src/experiments/test.py or src/config.yml")
        return Checkout(Path(named).resolve())

    @cached_property
    def wrappers(self) -> list[str]:
        """The schemes that the checkout lists, by Pantheon's names."""
        return re.findall(r"^  ([\w-]+):\s*$", (self.folder / "src/config.yml").read_text(), re.MULTILINE)

    def wrapper_of(self, scheme: str) -> str:
        """The name under which Pantheon runs a scheme. A sender that it does not list takes SCReAM's place."""
        name = RENAMED_PROGRAMS.get(scheme, scheme)
        return name if name in self.wrappers else OWN_SCREAM

    @cached_property
    def revision(self) -> str:
        command = ["git", "-c", "safe.directory=*", "-C", str(self.folder), "rev-parse", "--short=7", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or "unknown"

    @cached_property
    def python(self) -> str:
        probe = "import sys, yaml; assert sys.version_info[0] == 2; print(sys.executable)"
        for name in filter(None, (os.environ.get("PANTHEON_PYTHON"), "python2.7", "python2", "python")):
            if shutil.which(name):
                found = subprocess.run([name, "-c", probe], capture_output=True, text=True, check=False)
                if found.returncode == 0:
                    return found.stdout.strip()
        raise InputError("Pantheon needs Python 2.7 with PyYAML; put it on PATH, or name it in PANTHEON_PYTHON")

    @cached_property
    def tunnels(self) -> dict[str, str]:
        built = [self.folder / "third_party/pantheon-tunnel/src/frontend"]
        return {name: find_program(name, "build third_party/pantheon-tunnel", built) for name in TUNNELS}
