"""Flows of this project's own transport across Mahimahi's shells, with their calls if they carry any."""

import socket
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emulators.base import TIMELINE_INTERVALS, Outcome
from emulators.call.calls import call_log, with_video_metrics, with_video_series
from emulators.plugins.watchdog import Watchdog
from emulators.real import udp
from emulators.real.answering import answer
from emulators.real.senders import sender_of
from emulators.real.shells import OUTER_ADDRESS
from emulators.real.system import socket_beside
from emulators.real.tap import tos_of
from emulators.transport.endpoints import refuse_flood
from emulators.transport.state_log import StateLog
from scenarios.network import START_SPREAD_MS, Network


class UdpFlows:
    def __init__(self, network: Network, job: Mapping[str, Any]) -> None:
        scheme = sender_of(job)
        udp.load(scheme, network)
        self._network = network
        self._is_users = scheme.is_users
        self._rng = np.random.default_rng(job["seed"])
        self._connections = [udp.Connection(scheme, network) for _ in range(network.flows)]
        self._state_log = StateLog(self._connections[0].ends) if job["records_state"] else None
        self._ends: list[udp.End] = []
        self._start_at = 0.0
        self._watchdog: Watchdog | None = None

    def start(self, inner_pid: int, starts: list[float]) -> None:
        self._start_at = starts[0]
        self._watchdog = Watchdog(answer) if self._is_users else None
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
        udp.drive(self._ends, until, self._watchdog)
        if self._state_log:
            elapsed_share = (until - self._start_at) / self._network.duration_s
            self._state_log.sample_until(min(round(elapsed_share * TIMELINE_INTERVALS), TIMELINE_INTERVALS))

    def stop(self) -> None:
        if self._is_users:
            refuse_flood(np.concatenate([connection.ends.senders for connection in self._connections]), self._network)

    def completed(self, outcome: Outcome, start_at: float) -> Outcome:
        if self._state_log and outcome.timeline:
            outcome = replace(outcome, timeline=outcome.timeline._replace(series=self._state_log.series))
        logs = []
        for flow, connection in enumerate(self._connections):
            if connection.call:
                logs.append(call_log(connection.call, 0, 1000 * start_at, self._network.flow_start_s(flow)))
        return with_video_series(with_video_metrics(outcome, logs, self._network), logs, self._network)
