"""Starts and stops the nested shells that make a network's path, inside a sandbox."""

import subprocess
from pathlib import Path

from emulators.base import SHELL_FAILED, RunError
from emulators.processes import last_line
from emulators.real import stage
from emulators.real.shells import outer_shells, queue_options, write_traces
from emulators.real.system import in_spare_time
from scenarios.network import Network

LINK_LOG = stage.WORK / "link.log"
SHELL_LOG = stage.WORK / "shells.log"


def start_shells(network: Network, traces: tuple[Path, Path] | None = None) -> tuple[subprocess.Popen[str], int]:
    """The nested shells, and a process that idles in the innermost. `traces` stand in for the network's own."""
    traces = traces or in_spare_time(write_traces, network, stage.WORK)
    link = ["mm-link", *map(str, traces), f"--uplink-log={LINK_LOG}"]
    command = [*outer_shells(network), *link, *queue_options(network), "--", "sh", "-c", "echo $$; exec cat"]
    with SHELL_LOG.open("w") as log:
        shells = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)
    assert shells.stdout
    if not (inner_pid := shells.stdout.readline()):
        raise RunError(SHELL_FAILED, f"Mahimahi did not start: {' '.join(SHELL_LOG.read_text().split())[:300]}")
    return shells, int(inner_pid)


def stop_shells(shells: subprocess.Popen[str]) -> None:
    """Raises a RunError if they did not last until now."""
    if shells.poll() is not None:
        raise RunError(SHELL_FAILED, f"Mahimahi ended early: {last_line(SHELL_LOG.read_text())}")
    shells.terminate()
