"""One Mahimahi run, from inside its sandbox."""

import os
import socket
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from emulators.base import Outcome
from emulators.real import stage
from emulators.real.kernel_flows import start_kernel_flow
from emulators.real.logs import Log
from emulators.real.packets import judge
from emulators.real.path import LINK_LOG, start_shells, stop_shells
from emulators.real.shells import OUTER_ADDRESS
from emulators.real.system import in_spare_time, socket_beside
from emulators.real.tap import DRAIN_INTERVAL_S, Tap, match, tos_of
from scenarios.network import START_SPREAD_MS, Network

LEAD_S = 0.05  # time to set every flow up before the first starts


def measure(job: Mapping[str, Any]) -> Outcome:
    in_spare_time(stage.set_stage)
    try:
        return _measure(in_spare_time(Network.parse, job["network"]), job)
    finally:
        if job["keep_logs"]:
            stage.keep_logs(job["keep_logs"], job["scheme"])


def _measure(network: Network, job: Mapping[str, Any]) -> Outcome:
    start_flows = _kernel_flows if job["is_kernel"] else in_spare_time(_load_udp_flows, job)
    shells, inner_pid = start_shells(network)
    taps = Tap(inner_pid, socket.PACKET_OUTGOING), Tap(os.getpid(), socket.PACKET_HOST)
    start_at = time.monotonic() + LEAD_S
    for _ in range(network.competing_flows):
        start_kernel_flow(inner_pid, "cubic", start_at)
    run_until = start_flows(job, inner_pid, [start_at + network.flow_start_s(f) for f in range(network.flows)])

    while (now := time.monotonic()) < start_at + network.duration_s:
        run_until(min(now + DRAIN_INTERVAL_S, start_at + network.duration_s))
        for tap in taps:
            tap.drain()
    sent, received = (tap.finish() for tap in taps)
    stop_shells(shells)
    if job["keep_logs"]:
        np.savez(stage.WORK / "packets.npz", sent=sent, received=received)
    return in_spare_time(lambda: judge(match(sent, received, network.flows), network, Log.read(LINK_LOG).as_link()))


RunUntil = Callable[[float], None]
StartFlows = Callable[[Mapping[str, Any], int, list[float]], RunUntil]


def _kernel_flows(job: Mapping[str, Any], inner_pid: int, starts: list[float]) -> RunUntil:
    for flow, start_at in enumerate(starts):
        start_kernel_flow(inner_pid, job["scheme"], start_at, tos_of(flow))
    return lambda until: time.sleep(max(until - time.monotonic(), 0))


def _load_udp_flows(job: Mapping[str, Any]) -> StartFlows:
    from emulators.real import udp  # Numba takes a second to load, which kernel flows are spared.
    from emulators.transport.endpoints import make_endpoints

    endpoints = make_endpoints(job["scheme"], job["parameters"])
    udp.load(endpoints)

    def start(job: Mapping[str, Any], inner_pid: int, starts: list[float]) -> RunUntil:
        ends: list[udp.End] = []
        rng = np.random.default_rng(job["seed"])
        for flow, start_at in enumerate(starts):
            outer = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            outer.bind((OUTER_ADDRESS, 0))
            inner = socket_beside(inner_pid, socket.AF_INET, socket.SOCK_DGRAM)
            inner.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, tos_of(flow))
            start_at += rng.uniform(0, START_SPREAD_MS / 1000)
            ends.append(udp.SendingEnd(inner, outer.getsockname(), endpoints, start_at, int(rng.integers(2**62))))
            ends.append(udp.ReceivingEnd(outer, endpoints))
        return lambda until: udp.drive(ends, until)

    return start
