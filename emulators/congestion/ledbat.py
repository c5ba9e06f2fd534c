"""LEDBAT (RFC 6817), with the gain and the loss response of libutp."""

from typing import Annotated

from pydantic import Field

from emulators.compiled import Array, compiled
from emulators.transport.flow import NEVER_MS, Ack, Controller, Flow, Loss, Wire
from scenarios.checked import Checked

PAYLOAD_BYTES = 1382
MAX_WINDOW_BYTES = 1 << 20  # the send buffer of libutp
CURRENT_FILTER = 3
BASE_HISTORY_MINUTES = 13
HALVING_SPACING_MS = 100.0
SELECTIVE_ACK_BYTES = 30 * PAYLOAD_BYTES
TIMEOUT_MS = 1000.0


class Parameters(Checked):
    target_ms: float = Field(default=100.0, gt=0)
    gain_bytes_per_rtt: float = Field(default=3000.0, gt=0)


class Ledbat:
    parameters: Parameters
    cwnd_bytes: float
    bytes_past_gap: int
    current_delays_ms: Annotated[Array[float], CURRENT_FILTER]
    base_delays_ms: Annotated[Array[float], BASE_HISTORY_MINUTES]
    base_delay_ms: float
    minute_end_ms: float
    halved_ms: float


@compiled
def on_start(ledbat: Ledbat, flow: Flow, now_ms: float) -> None:
    flow.cwnd_bytes = ledbat.cwnd_bytes = PAYLOAD_BYTES
    ledbat.halved_ms = -NEVER_MS
    ledbat.minute_end_ms = now_ms
    for age in range(BASE_HISTORY_MINUTES):
        ledbat.base_delays_ms[age] = NEVER_MS


@compiled
def on_ack(ledbat: Ledbat, flow: Flow, ack: Ack) -> None:
    """Section 2.4.2."""
    off_target = 1 - _queuing_delay_ms(ledbat, ack) / ledbat.parameters.target_ms
    acked_share = min(ack.acked_bytes / ledbat.cwnd_bytes, 1.0)
    cwnd_bytes = ledbat.cwnd_bytes + ledbat.parameters.gain_bytes_per_rtt * off_target * acked_share
    ledbat.cwnd_bytes = min(max(cwnd_bytes, PAYLOAD_BYTES), MAX_WINDOW_BYTES)
    # µTP's ACKs list only 30 packets past a gap. Later ones seem in flight until it is filled, and then leave
    # room for a burst that a short queue cannot hold.
    has_gap = flow.in_recovery or flow.wake_ms < NEVER_MS
    ledbat.bytes_past_gap = ledbat.bytes_past_gap + ack.acked_bytes if has_gap else 0
    flow.cwnd_bytes = ledbat.cwnd_bytes - max(ledbat.bytes_past_gap - SELECTIVE_ACK_BYTES, 0)
    if flow.in_flight_bytes == 0 and flow.wake_ms == NEVER_MS:
        flow.cwnd_bytes = ledbat.cwnd_bytes


@compiled
def on_loss(ledbat: Ledbat, flow: Flow, loss: Loss) -> None:
    """The RFC halves once a round trip; libutp does so at most every 100 ms, whatever the round trip."""
    if loss.is_repair:  # libutp resends a packet once, and then waits for the time-out
        flow.wake_ms = min(flow.wake_ms, loss.now_ms + TIMEOUT_MS)
        return
    flow.probe_packets = 1
    if loss.now_ms - ledbat.halved_ms >= HALVING_SPACING_MS:
        ledbat.halved_ms = loss.now_ms
        ledbat.cwnd_bytes = max(ledbat.cwnd_bytes / 2, PAYLOAD_BYTES)


@compiled
def on_timeout(ledbat: Ledbat, flow: Flow, now_ms: float) -> None:
    flow.cwnd_bytes = ledbat.cwnd_bytes = PAYLOAD_BYTES
    flow.wake_ms = NEVER_MS
    ledbat.bytes_past_gap = 0


@compiled
def _queuing_delay_ms(ledbat: Ledbat, ack: Ack) -> float:
    """The least of the last few delays, above the least of the last minutes."""
    if ack.now_ms >= ledbat.minute_end_ms:
        ledbat.minute_end_ms = ack.now_ms + 60_000
        ledbat.base_delay_ms = _shift_in(ledbat.base_delays_ms, ack.one_way_delay_ms)
    ledbat.base_delays_ms[0] = min(ledbat.base_delays_ms[0], ack.one_way_delay_ms)
    ledbat.base_delay_ms = min(ledbat.base_delay_ms, ack.one_way_delay_ms)
    return _shift_in(ledbat.current_delays_ms, ack.one_way_delay_ms - ledbat.base_delay_ms)


@compiled
def _shift_in(history: Array[float], newest: float) -> float:
    """Put `newest` first, drop the oldest, and return the least."""
    least = newest
    for age in range(len(history) - 1, 0, -1):
        history[age] = history[age - 1]
        least = min(least, history[age])
    history[0] = newest
    return least


WIRE = Wire(payload_bytes=PAYLOAD_BYTES, header_bytes=84, ack_bytes=84)
CONTROLLER = Controller(
    "ledbat", WIRE, Ledbat, on_start, on_ack, on_loss, on_timeout, on_wake=on_timeout, parameters=Parameters()
)
