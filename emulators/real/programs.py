"""The system programs that real emulation needs, and where they are."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from scenarios.errors import InputError

INSTALL_FOLDER = Path("/usr/local/lib/aleloop")
SHELLS = ("mm-delay", "mm-loss", "mm-link")
SYSTEM_FOLDERS = ("/usr/sbin", "/sbin", str(INSTALL_FOLDER))
MEND = "run `sudo aleloop setup mahimahi`"


def find_program(name: str, mend: str = MEND, also_in: Iterable[Path] = ()) -> str:
    folders = [*os.get_exec_path(), *SYSTEM_FOLDERS, *map(str, also_in)]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return os.path.abspath(found)  # noqa: PTH100 - iptables goes by the name that it is called by
    raise InputError(f"{name} is not installed; {mend}")
