"""Copa, as its authors specify it: Arun and Balakrishnan, NSDI 2018, sections 2.1 and 2.2.

The sender steers its rate towards 1 / (δ × queuing delay) packets a second.
"""

from pydantic import Field

from emulators.compiled import compiled, inlined
from emulators.congestion.sliding import SlidingMin, slide
from emulators.transport.flow import MTU_BYTES, Ack, Controller, Flow, Loss, Wire
from scenarios.checked import Checked

HEADER_BYTES = 64
PAYLOAD_BYTES = MTU_BYTES - HEADER_BYTES
INITIAL_WINDOW_PACKETS = 10.0
MIN_WINDOW_PACKETS = 2.0
MIN_RTT_LIFE_MS = 10_000.0
PACING_GAIN = 2
STEADY_ROUNDS = 3  # the window moves one way for 2.5 round trips in the steady state, which must not speed it up
NEARLY_EMPTY_SHARE = 0.1
EMPTY_QUEUE_RTTS = 5  # among Copa flows alone, the queue empties once in this many round trips
MAX_RTT_RTTS = 4
UP, DOWN = 1, -1


class Parameters(Checked):
    delta: float = Field(default=0.5, gt=0, le=1)
    payload_bytes: int = Field(default=PAYLOAD_BYTES, ge=100, le=1440)  # above the default, datagrams are fragmented
    competes: bool = True  # whether it may enter the competitive mode


class Copa:
    parameters: Parameters
    window_packets: float
    in_slow_start: bool
    delta: float
    is_competitive: bool

    velocity: float
    direction: int
    rounds_in_direction: int
    round_start_window_packets: float

    min_rtt: SlidingMin
    standing_rtt: SlidingMin
    recent_min_rtt: SlidingMin
    recent_max_rtt: SlidingMin  # negated


@compiled
def on_start(copa: Copa, flow: Flow, now_ms: float) -> None:
    flow.ready_bytes = copa.parameters.payload_bytes
    _enter_slow_start(copa, flow, INITIAL_WINDOW_PACKETS)


@compiled
def on_ack(copa: Copa, flow: Flow, ack: Ack) -> None:
    """Section 2.1: move the window by v / (δ × cwnd) towards the target rate."""
    min_rtt_ms = slide(copa.min_rtt, ack.rtt_ms, ack.now_ms, MIN_RTT_LIFE_MS)
    standing_rtt_ms = slide(copa.standing_rtt, ack.rtt_ms, ack.now_ms, flow.srtt_ms / 2)
    queuing_delay_ms = standing_rtt_ms - min_rtt_ms
    if copa.parameters.competes:
        _choose_mode(copa, flow, ack, min_rtt_ms)

    # This is cwnd / RTTstanding <= 1 / (δ × queuing delay), in a form that allows an empty queue.
    is_below_target = copa.window_packets * copa.delta * queuing_delay_ms <= standing_rtt_ms
    acked_packets = ack.acked_bytes / flow.ready_bytes
    if copa.in_slow_start and is_below_target:
        copa.window_packets += acked_packets
    else:
        copa.in_slow_start = False
        direction = UP if is_below_target else DOWN
        _update_velocity(copa, ack, direction)
        step_packets = min(copa.velocity / (copa.delta * copa.window_packets), 1.0)  # no faster than slow start
        copa.window_packets += direction * step_packets * acked_packets
        copa.window_packets = max(copa.window_packets, MIN_WINDOW_PACKETS)

    flow.cwnd_bytes = copa.window_packets * flow.ready_bytes
    flow.pacing_ms_per_byte = standing_rtt_ms / (PACING_GAIN * flow.cwnd_bytes)


@compiled
def on_loss(copa: Copa, flow: Flow, loss: Loss) -> None:
    """Section 2.2: the competitive mode halves 1 / δ. The default mode takes no notice of loss."""
    if copa.is_competitive and loss.starts_episode:
        copa.delta = min(2 * copa.delta, copa.parameters.delta)


@compiled
def on_timeout(copa: Copa, flow: Flow, now_ms: float) -> None:
    """The paper leaves time-outs to the transport, so this starts again from the least window, as TCP does."""
    _enter_slow_start(copa, flow, MIN_WINDOW_PACKETS)


@inlined
def _enter_slow_start(copa: Copa, flow: Flow, window_packets: float) -> None:
    copa.in_slow_start = True
    copa.window_packets = window_packets
    copa.round_start_window_packets = window_packets
    copa.delta = copa.parameters.delta
    _turn(copa, UP)
    flow.cwnd_bytes = window_packets * flow.ready_bytes
    flow.pacing_ms_per_byte = flow.srtt_ms / (PACING_GAIN * flow.cwnd_bytes)


@inlined
def _choose_mode(copa: Copa, flow: Flow, ack: Ack, min_rtt_ms: float) -> None:
    """Section 2.2: a queue that is never nearly empty is being filled by others, so raise 1 / δ as Reno would."""
    recent_min_ms = slide(copa.recent_min_rtt, ack.rtt_ms, ack.now_ms, EMPTY_QUEUE_RTTS * flow.srtt_ms)
    recent_max_ms = -slide(copa.recent_max_rtt, -ack.rtt_ms, ack.now_ms, MAX_RTT_RTTS * flow.srtt_ms)
    nearly_empty_ms = NEARLY_EMPTY_SHARE * (recent_max_ms - min_rtt_ms)
    copa.is_competitive = recent_min_ms - min_rtt_ms > nearly_empty_ms
    if not copa.is_competitive:
        copa.delta = copa.parameters.delta
    elif ack.starts_round:
        copa.delta = 1 / (1 / copa.delta + 1)


@inlined
def _update_velocity(copa: Copa, ack: Ack, wanted_direction: int) -> None:
    """Section 2.1: once the window has moved one way for three round trips, each further one doubles v."""
    if ack.starts_round:
        direction = UP if copa.window_packets > copa.round_start_window_packets else DOWN
        copa.round_start_window_packets = copa.window_packets
        if direction != copa.direction:
            _turn(copa, direction)
        copa.rounds_in_direction += 1
        if copa.rounds_in_direction > STEADY_ROUNDS:
            copa.velocity = min(2 * copa.velocity, max(copa.delta * copa.window_packets, 1.0))
    # Speed that was gathered in one direction is not spent in the other, while the round runs out.
    if copa.velocity > 1 and wanted_direction != copa.direction:
        _turn(copa, wanted_direction)


@inlined
def _turn(copa: Copa, direction: int) -> None:
    copa.direction = direction
    copa.rounds_in_direction = 0
    copa.velocity = 1.0


WIRE = Wire(payload_bytes=PAYLOAD_BYTES, header_bytes=HEADER_BYTES, ack_bytes=96, reorder_packets=1)
CONTROLLER = Controller("copa", WIRE, Copa, on_start, on_ack, on_loss, on_timeout, parameters=Parameters())
