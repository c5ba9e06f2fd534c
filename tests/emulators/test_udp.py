"""The driver of real UDP flows, over loopback and on a clock of the test's own."""

import socket

import pytest

from emulators.real import udp
from emulators.transport.schemes import Schemes
from scenarios.network import Network


def delivered_mbps(scheme_name, network, step_ms):
    """Both ends take a step each `step_ms`, so that is the round trip."""
    scheme = Schemes().resolve(scheme_name, {})
    udp.load(scheme, network)
    connection = udp.Connection(scheme, network)
    with socket.socket(type=socket.SOCK_DGRAM) as inner, socket.socket(type=socket.SOCK_DGRAM) as outer:
        outer.bind(("127.0.0.1", 0))
        ends = udp.SendingEnd(inner, outer.getsockname(), connection, 0.0, 0), udp.ReceivingEnd(outer, connection)
        for now_ms in range(0, round(1000 * network.duration_s), step_ms):
            for end in ends:
                end.step(float(now_ms))
    flow = connection.ends.senders["flow"][0]
    assert flow["lost_bytes"] == 0
    return flow["delivered_bytes"] * 8e-6 / network.duration_s


def test_a_bulk_flow_grows_until_it_sends_a_whole_batch_at_each_step():
    network = Network(rate_mbps=100, delay_ms=5, duration_s=2)
    assert delivered_mbps("reno", network, 10) == pytest.approx(udp.BATCH * 1448 * 8e-3 / 10, rel=0.1)


def test_a_call_reaches_its_highest_bitrate():
    network = Network(workload="video", rate_mbps=100, delay_ms=1, duration_s=10, call_max_mbps=1)
    assert delivered_mbps("gcc", network, 2) == pytest.approx(1, rel=0.15)
