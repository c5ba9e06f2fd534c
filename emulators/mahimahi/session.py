"""One Mahimahi run, from inside its sandbox."""

import os
import socket
import time
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from emulators.base import Outcome
from emulators.real import stage
from emulators.real.kernel_flows import start_kernel_flow
from emulators.real.logs import Log
from emulators.real.packets import judge
from emulators.real.path import LINK_LOG, start_shells, stop_shells
from emulators.real.system import in_spare_time
from emulators.real.tap import DRAIN_INTERVAL_S, Tap, match, tos_of
from scenarios.network import Network

LEAD_S = 0.05  # time to set every flow up before the first starts


def measure(job: Mapping[str, Any]) -> Outcome:
    with stage.staged(job["keep_logs"], job["scheme"]):
        return _measure(in_spare_time(Network.parse, job["network"]), job)


class Flows(Protocol):
    """The flows under test. Times are monotonic seconds."""

    def start(self, inner_pid: int, starts: list[float]) -> None: ...

    def run_until(self, until: float) -> None: ...

    def stop(self) -> None:
        """Raises a RunError if the senders themselves show that the run must not count."""

    def completed(self, outcome: Outcome, start_at: float) -> Outcome:
        """The outcome of the packets, with what only the ends can know."""


def _measure(network: Network, job: Mapping[str, Any]) -> Outcome:
    flows = in_spare_time(_load_udp_flows, network, job) if job["sender"] else KernelFlows(job["scheme"])
    shells, inner_pid = start_shells(network)
    taps = Tap(inner_pid, socket.PACKET_OUTGOING), Tap(os.getpid(), socket.PACKET_HOST)
    start_at = time.monotonic() + LEAD_S
    for _ in range(network.competing_flows):
        start_kernel_flow(inner_pid, "cubic", start_at)
    flows.start(inner_pid, [start_at + network.flow_start_s(flow) for flow in range(network.flows)])

    while (now := time.monotonic()) < start_at + network.duration_s:
        flows.run_until(min(now + DRAIN_INTERVAL_S, start_at + network.duration_s))
        for tap in taps:
            tap.drain()
    flows.stop()
    sent, received = (tap.finish() for tap in taps)
    stop_shells(shells)
    if job["keep_logs"]:
        np.savez(stage.WORK / "packets.npz", sent=sent, received=received)
    outcome = in_spare_time(lambda: judge(match(sent, received, network.flows), network, Log.read(LINK_LOG).as_link()))
    return flows.completed(outcome, start_at)


class KernelFlows:
    def __init__(self, algorithm: str) -> None:
        self._algorithm = algorithm

    def start(self, inner_pid: int, starts: list[float]) -> None:
        for flow, start_at in enumerate(starts):
            start_kernel_flow(inner_pid, self._algorithm, start_at, tos_of(flow))

    def run_until(self, until: float) -> None:
        time.sleep(max(until - time.monotonic(), 0))

    def stop(self) -> None:
        """The flows end with the sandbox."""

    def completed(self, outcome: Outcome, start_at: float) -> Outcome:
        return outcome


def _load_udp_flows(network: Network, job: Mapping[str, Any]) -> Flows:
    from emulators.mahimahi.udp_flows import UdpFlows  # Numba takes a second to load, which kernel flows are spared.

    return UdpFlows(network, job)
