"""Copa as Pantheon runs it: the program genericCC, with a δ of 0.1 and datagrams that the tunnel fragments.

Section numbers refer to the paper (Arun and Balakrishnan, NSDI 2018), which `copa.py` follows more closely.
"""

from pydantic import Field

from emulators.compiled import compiled, inlined
from emulators.congestion.sliding import SlidingMin, slide
from emulators.transport.flow import Ack, Controller, Flow, Loss, Wire
from scenarios.checked import Checked

INITIAL_WINDOW_PACKETS = 10
MIN_WINDOW_PACKETS = 2.0
MIN_RTT_LIFE_MS = 10_000.0
HEAVY_LOSS = 0.3  # genericCC ignores loss below this share


class Parameters(Checked):
    delta: float = Field(default=0.1, gt=0, le=1)
    # Pantheon's tunnel makes genericCC's datagram 4 bytes too long, so each travels as two fragments.
    payload_bytes: int = Field(default=1440, ge=100, le=1440)


class Copa:
    parameters: Parameters
    window_packets: float
    acks: int
    has_left_slow_start: bool
    srtt_ms: float

    delta: float
    is_competing: bool
    delta_raised_ms: float
    delta_lowered_ms: float

    velocity: float
    direction: int
    votes: int  # this round's ACKs that raised the window, less those that lowered it
    round_start_ms: float

    tally_start_ms: float
    tally_acked_packets: int
    tally_lost_packets: int

    base_rtt: SlidingMin
    standing_rtt: SlidingMin
    recent_low_rtt: SlidingMin
    recent_high_rtt: SlidingMin  # negated


@compiled
def on_start(copa: Copa, flow: Flow, now_ms: float) -> None:
    """Also the answer to a time-out: genericCC starts afresh."""
    copa.window_packets = INITIAL_WINDOW_PACKETS
    copa.acks = 0
    copa.has_left_slow_start = False
    copa.srtt_ms = flow.srtt_ms
    copa.delta = copa.parameters.delta
    copa.velocity = copa.direction = copa.votes = 1
    flow.ready_bytes = copa.parameters.payload_bytes
    flow.cwnd_bytes = copa.window_packets * flow.ready_bytes
    flow.pacing_ms_per_byte = 0.0


@compiled
def on_ack(copa: Copa, flow: Flow, ack: Ack) -> None:
    """Section 2.1: steer towards a rate of one packet for each δ × queuing delay."""
    copa.srtt_ms += (ack.rtt_ms - copa.srtt_ms) / 16
    base_ms = slide(copa.base_rtt, ack.rtt_ms, ack.now_ms, MIN_RTT_LIFE_MS)
    standing_ms = slide(copa.standing_rtt, ack.rtt_ms, ack.now_ms, copa.srtt_ms / 2)
    _choose_mode(copa, ack, base_ms)
    copa.acks += 1
    if copa.acks < 2 * INITIAL_WINDOW_PACKETS:  # the first two round trips only measure
        return
    is_below_target = copa.window_packets * copa.delta * (standing_ms - base_ms) < standing_ms
    if copa.has_left_slow_start:
        _update_velocity(copa, ack)
        step = 1 if is_below_target else -1
        copa.votes += step
        copa.window_packets += step * copa.velocity / (copa.delta * copa.window_packets)
    else:
        copa.window_packets += 1
        copa.has_left_slow_start = not is_below_target
    _yield_to_heavy_loss(copa, ack)
    copa.window_packets = max(copa.window_packets, MIN_WINDOW_PACKETS)
    flow.cwnd_bytes = (copa.window_packets + 1) * flow.ready_bytes - 1  # a part of a packet counts as one
    flow.pacing_ms_per_byte = standing_ms / (2 * copa.window_packets * flow.ready_bytes)


@compiled
def on_loss(copa: Copa, flow: Flow, loss: Loss) -> None:
    copa.tally_lost_packets += loss.lost_bytes // flow.ready_bytes
    if copa.is_competing and loss.now_ms > copa.delta_raised_ms:
        copa.delta = min(2 * copa.delta, copa.parameters.delta)
        copa.delta_raised_ms = loss.now_ms


@inlined
def _choose_mode(copa: Copa, ack: Ack, base_ms: float) -> None:
    """Section 2.2: a queue that never nearly empties is being filled by others, so compete with them."""
    low_ms = slide(copa.recent_low_rtt, ack.rtt_ms, ack.now_ms, 4 * copa.srtt_ms)
    high_ms = -slide(copa.recent_high_rtt, -ack.rtt_ms, ack.now_ms, 4 * copa.srtt_ms)
    copa.is_competing = low_ms - base_ms > 0.1 * (high_ms - base_ms)
    if not copa.is_competing:
        if ack.now_ms - copa.delta_raised_ms > ack.rtt_ms:
            copa.delta = copa.parameters.delta
            copa.delta_lowered_ms = ack.now_ms
    elif ack.now_ms - copa.delta_lowered_ms > ack.rtt_ms:
        copa.delta = 1 / (1 / copa.delta + 1)
        copa.delta_lowered_ms = ack.now_ms


@inlined
def _update_velocity(copa: Copa, ack: Ack) -> None:
    """Double the step for each round trip in which the window moved as in the one before."""
    if ack.now_ms - copa.round_start_ms > ack.rtt_ms:
        if copa.votes * copa.direction > 0:
            copa.velocity = 2 * int(copa.velocity)
        else:
            copa.velocity = 1
            copa.direction = -copa.direction
        copa.round_start_ms = ack.now_ms
        copa.votes = 0
    if copa.velocity > copa.delta * copa.window_packets:  # never more than a packet for each ACK
        copa.velocity = max(copa.velocity / 2, 1.0)


@inlined
def _yield_to_heavy_loss(copa: Copa, ack: Ack) -> None:
    copa.tally_acked_packets += 1
    packets = copa.tally_acked_packets + copa.tally_lost_packets
    if ack.now_ms - copa.tally_start_ms > 2 * ack.rtt_ms and packets > 20:
        if copa.tally_lost_packets > HEAVY_LOSS * packets:
            copa.window_packets *= 0.7
        copa.tally_start_ms = ack.now_ms
        copa.tally_acked_packets = copa.tally_lost_packets = 0


WIRE = Wire(payload_bytes=1440, header_bytes=64, ack_bytes=96, reorder_packets=1, min_timeout_ms=2000.0)
CONTROLLER = Controller("copa-pantheon", WIRE, Copa, on_start, on_ack, on_loss, on_start, parameters=Parameters())
