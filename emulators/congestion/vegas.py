"""Vegas (Brakmo and Peterson, 1995), with Linux's thresholds: keep two to four packets queued."""

from emulators.compiled import compiled
from emulators.congestion import reno, tcp
from emulators.transport.flow import NEVER_MS, Ack, Controller, Flow, Loss

ALPHA_BYTES = 2 * tcp.MSS_BYTES
BETA_BYTES = 4 * tcp.MSS_BYTES
GAMMA_BYTES = 1 * tcp.MSS_BYTES
MIN_SAMPLES = 3  # with fewer, every sample of the round may be of a delayed ACK


class Vegas:
    reno: reno.Reno  # starts the flow, and answers loss
    round_min_rtt_ms: float
    round_samples: int


@compiled
def on_start(vegas: Vegas, flow: Flow, now_ms: float) -> None:
    reno.on_start(vegas.reno, flow, now_ms)


@compiled
def on_ack(vegas: Vegas, flow: Flow, ack: Ack) -> None:
    if tcp.recover(vegas.reno.tcp, flow, ack):
        return
    vegas.round_min_rtt_ms = min(vegas.round_min_rtt_ms if vegas.round_samples else NEVER_MS, ack.rtt_ms)
    vegas.round_samples += 1
    if not ack.starts_round:
        tcp.slow_start(vegas.reno.tcp, flow, ack)
        return
    if vegas.round_samples < MIN_SAMPLES:
        reno.on_ack(vegas.reno, flow, ack)
    else:
        _steer(vegas, flow, ack)
    vegas.round_samples = 0


@compiled
def on_loss(vegas: Vegas, flow: Flow, loss: Loss) -> None:
    reno.on_loss(vegas.reno, flow, loss)


@compiled
def on_timeout(vegas: Vegas, flow: Flow, now_ms: float) -> None:
    reno.on_timeout(vegas.reno, flow, now_ms)


@compiled
def _steer(vegas: Vegas, flow: Flow, ack: Ack) -> None:
    stretch = vegas.round_min_rtt_ms / flow.min_rtt_ms
    queued_bytes = flow.cwnd_bytes * (stretch - 1) // tcp.MSS_BYTES * tcp.MSS_BYTES
    if flow.cwnd_bytes < vegas.reno.tcp.ssthresh_bytes:
        if queued_bytes <= GAMMA_BYTES:
            tcp.slow_start(vegas.reno.tcp, flow, ack)
            return
        flow.cwnd_bytes = min(flow.cwnd_bytes, flow.cwnd_bytes / stretch + tcp.MSS_BYTES)
    elif queued_bytes > BETA_BYTES:
        flow.cwnd_bytes -= tcp.MSS_BYTES
    elif queued_bytes < ALPHA_BYTES:
        flow.cwnd_bytes += tcp.MSS_BYTES
    flow.cwnd_bytes = max(flow.cwnd_bytes, tcp.MIN_WINDOW_BYTES)
    vegas.reno.tcp.ssthresh_bytes = min(vegas.reno.tcp.ssthresh_bytes, flow.cwnd_bytes)


CONTROLLER = Controller("vegas", tcp.WIRE, Vegas, on_start, on_ack, on_loss, on_timeout)
