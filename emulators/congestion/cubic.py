"""Cubic (RFC 9438), leaving slow start by HyStart (Ha and Rhee, 2011) as Linux does."""

from emulators.compiled import compiled, inlined
from emulators.congestion import tcp
from emulators.transport.flow import NEVER_MS, Ack, Controller, Flow, Loss

BETA = 0.7
C_BYTES_PER_MS3 = 0.4 * tcp.MSS_BYTES / 1e9
RENO_GAIN = 3 * (1 - BETA) / (1 + BETA)  # section 4.3

HYSTART_MIN_WINDOW_BYTES = 16 * tcp.MSS_BYTES
HYSTART_ACK_SPACING_MS = 2.0
HYSTART_SAMPLES = 8


class Cubic:
    tcp: tcp.Tcp
    w_max_bytes: float
    w_reno_bytes: float
    in_epoch: bool
    plateau_ms: float  # when the curve is back at w_max: the epoch's start plus K

    round_start_ms: float
    train_end_ms: float
    round_min_rtt_ms: float
    round_samples: int


@compiled
def on_start(cubic: Cubic, flow: Flow, now_ms: float) -> None:
    tcp.start(cubic.tcp, flow)


@inlined
def on_ack(cubic: Cubic, flow: Flow, ack: Ack) -> None:
    if tcp.recover(cubic.tcp, flow, ack):
        return
    if tcp.slow_start(cubic.tcp, flow, ack):
        if _hystart_sees_full_pipe(cubic, flow, ack):
            cubic.tcp.ssthresh_bytes = flow.cwnd_bytes
        return
    cwnd_bytes = flow.cwnd_bytes
    if not cubic.in_epoch:  # section 4.2
        cubic.in_epoch = True
        cubic.w_reno_bytes = cwnd_bytes
        cubic.w_max_bytes = max(cubic.w_max_bytes, cwnd_bytes)
        cubic.plateau_ms = ack.now_ms + ((cubic.w_max_bytes - cwnd_bytes) / C_BYTES_PER_MS3) ** (1 / 3)
    acked_share = ack.acked_bytes / cwnd_bytes
    cubic.w_reno_bytes += RENO_GAIN * tcp.MSS_BYTES * acked_share
    from_plateau_ms = ack.now_ms + flow.min_rtt_ms - cubic.plateau_ms
    target_bytes = cubic.w_max_bytes + C_BYTES_PER_MS3 * from_plateau_ms**3
    growth_bytes = min(max(target_bytes - cwnd_bytes, 0.0), cwnd_bytes / 2) * acked_share  # sections 4.4, 4.5
    flow.cwnd_bytes = max(cwnd_bytes + growth_bytes, cubic.w_reno_bytes)


@compiled
def on_loss(cubic: Cubic, flow: Flow, loss: Loss) -> None:
    if not loss.starts_episode:
        return
    cwnd_bytes = tcp.settled_cwnd_bytes(cubic.tcp, flow) // tcp.MSS_BYTES * tcp.MSS_BYTES
    is_yielding = cwnd_bytes < cubic.w_max_bytes  # fast convergence, section 4.7
    cubic.w_max_bytes = cwnd_bytes * (1 + BETA) / 2 if is_yielding else cwnd_bytes
    cubic.in_epoch = False
    tcp.reduce(cubic.tcp, flow, BETA * cwnd_bytes + 1)


@compiled
def on_timeout(cubic: Cubic, flow: Flow, now_ms: float) -> None:
    cubic.w_max_bytes = 0.0  # section 4.8
    cubic.in_epoch = False
    tcp.collapse(cubic.tcp, flow, BETA * tcp.settled_cwnd_bytes(cubic.tcp, flow))


@compiled
def _hystart_sees_full_pipe(cubic: Cubic, flow: Flow, ack: Ack) -> bool:
    if ack.starts_round:
        cubic.round_start_ms = cubic.train_end_ms = ack.now_ms
        cubic.round_min_rtt_ms = NEVER_MS
        cubic.round_samples = 0
    if flow.cwnd_bytes < HYSTART_MIN_WINDOW_BYTES:
        return False
    if ack.now_ms - cubic.train_end_ms <= HYSTART_ACK_SPACING_MS:
        cubic.train_end_ms = ack.now_ms
        if ack.now_ms - cubic.round_start_ms > (flow.min_rtt_ms + 1) / 2:
            return True
    cubic.round_min_rtt_ms = min(cubic.round_min_rtt_ms, ack.rtt_ms)
    cubic.round_samples += 1
    tolerance_ms = min(max(flow.min_rtt_ms / 8, 4.0), 16.0)
    return cubic.round_samples > HYSTART_SAMPLES and cubic.round_min_rtt_ms > flow.min_rtt_ms + tolerance_ms


CONTROLLER = Controller("cubic", tcp.WIRE, Cubic, on_start, on_ack, on_loss, on_timeout)
