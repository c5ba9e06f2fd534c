"""Flows of this project's own transport across Mahimahi's shells, with their calls if they carry any."""

import socket
from collections.abc import Mapping
from typing import Any

import numpy as np

from emulators.base import Outcome
from emulators.call.calls import call_log, carries_call, with_video_metrics, with_video_series
from emulators.real import udp
from emulators.real.shells import OUTER_ADDRESS
from emulators.real.system import socket_beside
from emulators.real.tap import tos_of
from emulators.transport.endpoints import make_endpoints
from scenarios.network import START_SPREAD_MS, Network


class UdpFlows:
    def __init__(self, network: Network, scheme: str, parameters: Mapping[str, Any], seed: int) -> None:
        template = make_endpoints(scheme, parameters)
        is_call = carries_call(network, scheme)
        udp.load(template, is_call)
        self._network = network
        self._rng = np.random.default_rng(seed)
        self._connections = [udp.Connection(template, network, is_call) for _ in range(network.flows)]
        self._ends: list[udp.End] = []

    def start(self, inner_pid: int, starts: list[float]) -> None:
        for flow, connection in enumerate(self._connections):
            outer = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            outer.bind((OUTER_ADDRESS, 0))
            inner = socket_beside(inner_pid, socket.AF_INET, socket.SOCK_DGRAM)
            inner.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, tos_of(flow))
            start_at = starts[flow] + self._rng.uniform(0, START_SPREAD_MS / 1000)
            seed = int(self._rng.integers(2**62))
            self._ends.append(udp.SendingEnd(inner, outer.getsockname(), connection, start_at, seed))
            self._ends.append(udp.ReceivingEnd(outer, connection))

    def run_until(self, until: float) -> None:
        udp.drive(self._ends, until)

    def completed(self, outcome: Outcome, start_at: float) -> Outcome:
        logs = []
        for flow, connection in enumerate(self._connections):
            if connection.call:
                logs.append(call_log(connection.call, 0, 1000 * start_at, self._network.flow_start_s(flow)))
        return with_video_series(with_video_metrics(outcome, logs, self._network), logs, self._network)
