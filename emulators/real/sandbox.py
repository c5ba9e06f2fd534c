"""Runs a session in private user, network, mount and PID namespaces.

Mahimahi wants a real user who is not root, and an effective one who is. In the user namespace the caller
is that ordinary user, and root is an id with no rights on the host. So root and other users take one path.
The session is process 1, so when it ends the kernel ends everything that it started.
"""

import getpass
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emulators.base import CRASHED, RIG_FAILED, Outcome, RunError
from emulators.processes import last_line, owned_process
from emulators.real.answering import read_answer
from emulators.real.programs import MEND, SHELLS, find_program
from scenarios.errors import InputError

INNER_USER = 1000
NOBODY = 65534
TUN_DEVICE = Path("/dev/net/tun")
NAMESPACES = ("--user", "--keep-caps", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def check_sandbox() -> None:
    if sys.platform != "linux":
        raise InputError("real emulation needs Linux; the emulator 'sim' runs anywhere")
    for program in (*SHELLS, "iptables", "dnsmasq", "unshare", "setpriv"):
        find_program(program)
    if not os.access(TUN_DEVICE, os.R_OK | os.W_OK):
        raise InputError(f"{TUN_DEVICE} is missing or closed to you; {MEND}, or give the container that device")
    if os.geteuid() != 0:
        find_program("newuidmap")
        _spare_id("uid")
    trial = subprocess.run(["unshare", *NAMESPACES, "true"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        raise InputError(
            f"cannot make namespaces ({last_line(trial.stderr)}); allow user namespaces, "
            "or start the container with --privileged"
        )


def run_in_sandbox(session: str, job: Mapping[str, Any], deadline_s: float) -> Outcome:
    """Hand `job` to the function `measure` of the module `session`."""
    command = ["unshare", *NAMESPACES, sys.executable, "-P", "-m", "emulators.real.inside", session]
    # Idle BLAS threads spin as NumPy loads, which other runs would feel.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    answer = ""
    with tempfile.TemporaryFile("w+", errors="replace") as complaints:
        try:
            with owned_process(command, deadline_s, stderr=complaints, env=environment, **pipes) as process:
                assert process.stdin and process.stdout
                if process.stdout.readline():
                    _map_ids(process.pid)
                    print(json.dumps(job), file=process.stdin, flush=True)
                    answer = process.stdout.readline()
        except RunError as error:
            # The clock ends a run, whatever its scheme does, so a missed deadline too is the rig's fault.
            return Outcome(RIG_FAILED, detail=error.outcome.detail)
        except OSError as error:
            return Outcome(RIG_FAILED, detail=f"the sandbox could not be made: {error}")
        if not answer:
            complaints.seek(0)
            return _silent_end(complaints.read())
    return read_answer(answer)


def _silent_end(complaints: str) -> Outcome:
    """Only a controller's code can bring the session a fatal signal, such as a segmentation fault."""
    if fatal := re.search(r"Fatal Python error: (.*)", complaints):
        return Outcome(CRASHED, detail=f"the controller's process ended: {fatal[1]}")
    return Outcome(RIG_FAILED, detail=last_line(complaints) or "the run was killed")


def _map_ids(pid: int) -> None:
    for kind, own_id in (("uid", os.geteuid()), ("gid", os.getegid())):
        if os.geteuid() == 0:
            Path(f"/proc/{pid}/{kind}_map").write_text(f"0 {NOBODY} 1\n{INNER_USER} {own_id} 1\n")
            continue
        ranges = map(str, (pid, 0, _spare_id(kind), 1, INNER_USER, own_id, 1))
        mapping = subprocess.run([f"new{kind}map", *ranges], capture_output=True, text=True, check=False)
        if mapping.returncode != 0:
            raise RunError(RIG_FAILED, last_line(mapping.stderr))


def _spare_id(kind: str) -> int:
    table, user = Path(f"/etc/sub{kind}"), getpass.getuser()
    for line in table.read_text().splitlines() if table.exists() else ():
        owner, _, rest = line.partition(":")
        if owner in (user, str(os.geteuid())):
            return int(rest.partition(":")[0])
    raise InputError(
        f"{user} has no ids in {table}; run "
        f"`sudo usermod --add-subuids 200000-200999 --add-subgids 200000-200999 {user}`"
    )
