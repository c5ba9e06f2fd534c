"""Additive increase and multiplicative decrease, after a slow start."""

from emulators.compiled import compiled
from emulators.transport.flow import NEVER_MS, Ack, Controller, Flow, Loss, Wire
from scenarios.checked import Checked

FIRST_WINDOW_PACKETS = 10
LEAST_WINDOW_PACKETS = 2


class Parameters(Checked):
    beta: float = 0.5  # a loss multiplies the window by this
    gain_packets: float = 1.0  # and each round trip adds this many


class Aimd:
    parameters: Parameters
    ssthresh_bytes: float


@compiled
def on_start(aimd: Aimd, flow: Flow, now_ms: float) -> None:
    aimd.ssthresh_bytes = NEVER_MS
    flow.cwnd_bytes = FIRST_WINDOW_PACKETS * flow.wire.payload_bytes


@compiled
def on_ack(aimd: Aimd, flow: Flow, ack: Ack) -> None:
    if flow.in_recovery:
        return
    if flow.cwnd_bytes < aimd.ssthresh_bytes:
        flow.cwnd_bytes += ack.acked_bytes
    else:
        flow.cwnd_bytes += aimd.parameters.gain_packets * flow.wire.payload_bytes * ack.acked_bytes / flow.cwnd_bytes


@compiled
def on_loss(aimd: Aimd, flow: Flow, loss: Loss) -> None:
    if loss.starts_episode:
        least_bytes = LEAST_WINDOW_PACKETS * flow.wire.payload_bytes
        aimd.ssthresh_bytes = max(aimd.parameters.beta * flow.cwnd_bytes, least_bytes)
        flow.cwnd_bytes = aimd.ssthresh_bytes


@compiled
def on_timeout(aimd: Aimd, flow: Flow, now_ms: float) -> None:
    flow.cwnd_bytes = LEAST_WINDOW_PACKETS * flow.wire.payload_bytes


WIRE = Wire(payload_bytes=1412, header_bytes=88, ack_bytes=88)
CONTROLLER = Controller("starter", WIRE, Aimd, on_start, on_ack, on_loss, on_timeout, parameters=Parameters())
