"""Reno (RFC 5681): one packet more each round trip, and half the window after a loss."""

from emulators.compiled import compiled
from emulators.congestion import tcp
from emulators.transport.flow import Ack, Controller, Flow, Loss


class Reno:
    tcp: tcp.Tcp


@compiled
def on_start(reno: Reno, flow: Flow, now_ms: float) -> None:
    tcp.start(reno.tcp, flow)


@compiled
def on_ack(reno: Reno, flow: Flow, ack: Ack) -> None:
    if not (tcp.recover(reno.tcp, flow, ack) or tcp.slow_start(reno.tcp, flow, ack)):
        flow.cwnd_bytes += tcp.MSS_BYTES * ack.acked_bytes / flow.cwnd_bytes


@compiled
def on_loss(reno: Reno, flow: Flow, loss: Loss) -> None:
    if loss.starts_episode:
        tcp.reduce(reno.tcp, flow, tcp.settled_cwnd_bytes(reno.tcp, flow) / 2)


@compiled
def on_timeout(reno: Reno, flow: Flow, now_ms: float) -> None:
    tcp.collapse(reno.tcp, flow, tcp.settled_cwnd_bytes(reno.tcp, flow) / 2)


CONTROLLER = Controller("reno", tcp.WIRE, Reno, on_start, on_ack, on_loss, on_timeout)
