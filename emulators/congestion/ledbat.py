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


class Parameters(Checked):
    target_ms: float = Field(default=100.0, gt=0)
    gain_bytes_per_rtt: float = Field(default=3000.0, gt=0)


class Ledbat:
    parameters: Parameters
    current_delays_ms: Annotated[Array[float], CURRENT_FILTER]
    base_delays_ms: Annotated[Array[float], BASE_HISTORY_MINUTES]
    base_delay_ms: float
    minute_end_ms: float
    halved_ms: float


@compiled
def on_start(ledbat: Ledbat, flow: Flow, now_ms: float) -> None:
    flow.cwnd_bytes = PAYLOAD_BYTES
    ledbat.halved_ms = -NEVER_MS
    ledbat.minute_end_ms = now_ms
    for age in range(BASE_HISTORY_MINUTES):
        ledbat.base_delays_ms[age] = NEVER_MS


@compiled
def on_ack(ledbat: Ledbat, flow: Flow, ack: Ack) -> None:
    """Section 2.4.2."""
    target_ms = ledbat.parameters.target_ms
    off_target = 1 - _queuing_delay_ms(ledbat, ack) / target_ms
    acked_share = min(ack.acked_bytes / flow.cwnd_bytes, 1.0)
    cwnd_bytes = flow.cwnd_bytes + ledbat.parameters.gain_bytes_per_rtt * off_target * acked_share
    flow.cwnd_bytes = min(max(cwnd_bytes, PAYLOAD_BYTES), MAX_WINDOW_BYTES)


@compiled
def on_loss(ledbat: Ledbat, flow: Flow, loss: Loss) -> None:
    """The RFC halves once a round trip; libutp does so at most every 100 ms, whatever the round trip."""
    flow.probe_packets = 1
    if loss.now_ms - ledbat.halved_ms >= HALVING_SPACING_MS:
        ledbat.halved_ms = loss.now_ms
        flow.cwnd_bytes = max(flow.cwnd_bytes / 2, PAYLOAD_BYTES)


@compiled
def on_timeout(ledbat: Ledbat, flow: Flow, now_ms: float) -> None:
    flow.cwnd_bytes = PAYLOAD_BYTES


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
CONTROLLER = Controller("ledbat", WIRE, Ledbat, on_start, on_ack, on_loss, on_timeout, parameters=Parameters())
