"""SCReAM v1 (RFC 8298). Where Ericsson's library of June 2017 departs from the RFC, this follows the library."""

from typing import Annotated

from emulators.compiled import Array, compiled, inlined
from emulators.congestion import media_rate, video
from emulators.transport.flow import NEVER_MS, Ack, Controller, Flow, Loss, Wire

MSS_BYTES = video.MAX_PACKET_BYTES
MIN_CWND_BYTES = 2 * MSS_BYTES
BETA_LOSS = 0.6
GAIN_DOWN = 2.0
TREND_THRESHOLD = 0.2
TREND_SAMPLES = 20
TREND_INTERVAL_MS = 50.0
RESUME_FAST_INCREASE_MS = 5000.0
IN_FLIGHT_SECONDS = 5
IN_FLIGHT_HEADROOM = 1.1
PACING_HEADROOM = 1.5
KEEP_ALIVE_MS = 200.0
BASE_DELAY_LIFE_MS = 500_000.0


class Second:
    """The bytes in flight during one second."""

    peak_bytes: float
    sum_bytes: float
    samples: int


class Scream:
    parameters: media_rate.Parameters
    cwnd_bytes: float
    in_fast_increase: bool
    congested_ms: float
    start_ms: float
    last_ack_ms: float
    loss_ms: float
    slow_srtt_ms: float
    needs_refresh: bool
    has_refreshed: bool

    base_delay_ms: float
    next_base_delay_ms: float
    base_renewal_ms: float
    queue_delay_ms: float
    mean_fraction: float  # of the delay target
    trend: float
    trend_ms: float
    fractions_taken: int
    fractions: Annotated[Array[float], TREND_SAMPLES]

    second: Second
    seconds: int
    peak_in_flight_bytes: float
    usual_in_flight_bytes: float
    past_peaks_bytes: Annotated[Array[float], IN_FLIGHT_SECONDS]
    past_means_bytes: Annotated[Array[float], IN_FLIGHT_SECONDS]

    rate: media_rate.MediaRate
    source: video.Video


@compiled
def on_start(scream: Scream, flow: Flow, now_ms: float) -> None:
    scream.cwnd_bytes = MIN_CWND_BYTES
    scream.in_fast_increase = True
    scream.base_delay_ms = scream.next_base_delay_ms = NEVER_MS
    scream.start_ms = scream.last_ack_ms = scream.loss_ms = scream.trend_ms = flow.wake_ms = now_ms
    media_rate.start(scream.rate, scream.parameters, now_ms)
    flow.target_kbps = scream.rate.target_kbps
    _open_window(scream, flow)


@compiled
def on_wake(scream: Scream, flow: Flow, now_ms: float) -> None:
    """A frame is due."""
    flow.wake_ms += video.FRAME_INTERVAL_MS
    rate = scream.rate
    if not flow.source.is_call:
        _encode_own_frame(scream, flow, now_ms)
    if media_rate.adjust(rate, scream.parameters, flow.source, scream.trend, scream.in_fast_increase, now_ms):
        video.discard(scream.source)
        scream.needs_refresh = flow.discards_queue = True
    flow.target_kbps = rate.target_kbps
    media_rate.measure(rate, flow, now_ms)
    if now_ms - flow.last_sent_ms > KEEP_ALIVE_MS:
        flow.probe_packets = 1
    if now_ms - scream.start_ms >= 1000 * (scream.seconds + 1):
        _close_second(scream)
    _open_window(scream, flow)


@inlined
def _encode_own_frame(scream: Scream, flow: Flow, now_ms: float) -> None:
    # After a loss the library asks for a refresh in place of a bitrate, which yields an empty frame.
    is_refresh = scream.needs_refresh and not scream.has_refreshed
    scream.needs_refresh, scream.has_refreshed = False, is_refresh
    bitrate_kbps = 0.0 if is_refresh else scream.rate.encoder_scale * scream.rate.target_kbps
    video.encode_frame(scream.source, flow.random, bitrate_kbps, now_ms)
    video.describe(scream.source, flow.source)


@inlined
def on_sent(scream: Scream, flow: Flow, now_ms: float) -> None:
    media_rate.measure(scream.rate, flow, now_ms)
    if not flow.source.is_call:
        video.pop_packet(scream.source)
        flow.ready_bytes = video.next_packet_bytes(scream.source)
    scream.second.peak_bytes = max(scream.second.peak_bytes, flow.in_flight_bytes)


@compiled
def on_loss(scream: Scream, flow: Flow, loss: Loss) -> None:
    scream.needs_refresh = True
    if loss.now_ms - scream.loss_ms > scream.slow_srtt_ms:
        scream.loss_ms = scream.congested_ms = loss.now_ms
        scream.cwnd_bytes *= BETA_LOSS
        scream.in_fast_increase = False
        scream.rate.has_loss = True


@compiled
def on_ack(scream: Scream, flow: Flow, ack: Ack) -> None:
    if ack.starts_round:
        scream.slow_srtt_ms += (flow.srtt_ms - scream.slow_srtt_ms) / 8
    scream.second.sum_bytes += ack.prior_in_flight_bytes
    scream.second.samples += 1
    _measure_queue_delay(scream, flow, ack)
    if scream.loss_ms != ack.now_ms:
        _steer_window(scream, flow, ack)
    _limit_window(scream, flow)
    if scream.trend > TREND_THRESHOLD:
        scream.congested_ms = ack.now_ms
    elif ack.now_ms - scream.congested_ms > RESUME_FAST_INCREASE_MS:  # section 4.1.2.7
        scream.in_fast_increase = True
    scream.last_ack_ms = ack.now_ms
    media_rate.measure(scream.rate, flow, ack.now_ms)
    _open_window(scream, flow)


@inlined
def _measure_queue_delay(scream: Scream, flow: Flow, ack: Ack) -> None:
    """Section 4.1.2."""
    if ack.now_ms >= scream.base_renewal_ms:
        scream.base_renewal_ms = ack.now_ms + BASE_DELAY_LIFE_MS / 2
        scream.base_delay_ms, scream.next_base_delay_ms = scream.next_base_delay_ms, NEVER_MS
    scream.next_base_delay_ms = min(scream.next_base_delay_ms, ack.one_way_delay_ms)
    scream.base_delay_ms = min(scream.base_delay_ms, ack.one_way_delay_ms)
    scream.queue_delay_ms = ack.one_way_delay_ms - scream.base_delay_ms
    fraction = scream.queue_delay_ms / scream.parameters.queue_delay_target_ms
    scream.mean_fraction += 0.1 * (fraction - scream.mean_fraction)
    if ack.now_ms - scream.trend_ms <= TREND_INTERVAL_MS:
        return
    for _ in range(min(int((ack.now_ms - scream.trend_ms) / TREND_INTERVAL_MS), TREND_SAMPLES)):
        scream.fractions[scream.fractions_taken % TREND_SAMPLES] = fraction
        scream.fractions_taken += 1
    scream.trend_ms = ack.now_ms
    scream.trend = min(max(_autocorrelation(scream) * scream.mean_fraction, 0.0), 1.0)
    # Section 4.1.2.6. The library paces only once a queue has formed.
    is_paced = scream.mean_fraction > 0.1
    flow.pacing_ms_per_byte = scream.slow_srtt_ms / (PACING_HEADROOM * scream.cwnd_bytes) if is_paced else 0.0


@inlined
def _autocorrelation(scream: Scream) -> float:
    """Of the recent queue delays, at lag 1: near 1 for a queue that builds, near 0 for jitter."""
    mean = 0.0
    for index in range(TREND_SAMPLES):
        mean += scream.fractions[index] / TREND_SAMPLES
    variance = covariance = previous = 0.0
    index = scream.fractions_taken % TREND_SAMPLES
    for _ in range(TREND_SAMPLES):
        deviation = scream.fractions[index] - mean
        variance += deviation * deviation
        covariance += deviation * previous
        previous = deviation
        index = index + 1 if index + 1 < TREND_SAMPLES else 0
    return covariance / variance if variance > 1e-12 else 0.0


@inlined
def _steer_window(scream: Scream, flow: Flow, ack: Ack) -> None:
    """Section 4.1.2.2. ACKs that come in a bunch earn no more than the throughput explains."""
    throughput_kbps = media_rate.throughput_kbps(scream.rate)
    earned_bytes = min(ack.acked_bytes, 1.25 * throughput_kbps / 8 * (ack.now_ms - scream.last_ack_ms))
    if throughput_kbps <= 100:
        earned_bytes = 2.0 * MSS_BYTES
    off_target = 1 - scream.queue_delay_ms / scream.parameters.queue_delay_target_ms
    if scream.in_fast_increase:
        if scream.trend >= TREND_THRESHOLD:
            scream.in_fast_increase = False
        elif 1.5 * flow.in_flight_bytes + ack.acked_bytes > scream.cwnd_bytes:
            scream.cwnd_bytes += earned_bytes
    elif off_target <= 0:
        cut_bytes = -GAIN_DOWN * off_target * ack.acked_bytes * MSS_BYTES / scream.cwnd_bytes
        scream.cwnd_bytes -= min(cut_bytes, scream.cwnd_bytes / 4)
        scream.congested_ms = ack.now_ms
    elif 1.2 * flow.in_flight_bytes + ack.acked_bytes > scream.cwnd_bytes:
        scream.cwnd_bytes += off_target * earned_bytes * MSS_BYTES / scream.cwnd_bytes


@inlined
def _limit_window(scream: Scream, flow: Flow) -> None:
    """Keep the window near what is used: the peak while all is calm, the mean as a queue builds."""
    has_history = scream.seconds >= IN_FLIGHT_SECONDS
    peak_bytes = max(scream.second.peak_bytes, scream.peak_in_flight_bytes if has_history else 0.0)
    usual_bytes = max(flow.in_flight_bytes, scream.usual_in_flight_bytes if has_history else 0.0)
    used_bytes = IN_FLIGHT_HEADROOM * (peak_bytes + scream.trend * (usual_bytes - peak_bytes))
    if used_bytes > 5000:
        scream.cwnd_bytes = min(scream.cwnd_bytes, used_bytes)
    if scream.slow_srtt_ms < 10 and scream.trend < 0.1:
        scream.cwnd_bytes = max(scream.cwnd_bytes, 1.5 * used_bytes)
    scream.cwnd_bytes = max(scream.cwnd_bytes, MIN_CWND_BYTES)


@compiled
def _close_second(scream: Scream) -> None:
    second, slot = scream.second, scream.seconds % IN_FLIGHT_SECONDS
    scream.past_peaks_bytes[slot] = second.peak_bytes
    scream.past_means_bytes[slot] = second.sum_bytes / max(second.samples, 1)
    scream.seconds += 1
    second.peak_bytes = second.sum_bytes = second.samples = 0
    scream.peak_in_flight_bytes = scream.usual_in_flight_bytes = 0.0
    for past in range(IN_FLIGHT_SECONDS):
        scream.peak_in_flight_bytes = max(scream.peak_in_flight_bytes, scream.past_peaks_bytes[past])
        scream.usual_in_flight_bytes = max(scream.usual_in_flight_bytes, scream.past_means_bytes[past])


@inlined
def _open_window(scream: Scream, flow: Flow) -> None:
    """Section 4.1.2.5: below the delay target, one packet more than the window may be in flight."""
    is_below_target = scream.queue_delay_ms < scream.parameters.queue_delay_target_ms
    flow.cwnd_bytes = scream.cwnd_bytes + (MSS_BYTES if is_below_target else 0)
    flow.ready_bytes = video.next_packet_bytes(scream.source)


WIRE = Wire(
    payload_bytes=MSS_BYTES,
    header_bytes=70,
    ack_bytes=82,
    ack_spacing_ms=5.0,
    reorder_packets=1 << 30,
    reorder_ms=20.0,
    shakes_hands=False,
)
CONTROLLER = Controller(
    "scream",
    WIRE,
    Scream,
    on_start,
    on_ack,
    on_loss,
    on_sent=on_sent,
    on_wake=on_wake,
    parameters=media_rate.Parameters(),
)
