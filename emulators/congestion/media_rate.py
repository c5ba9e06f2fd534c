"""SCReAM's media rate control (RFC 8298, section 4.1.3): the bitrate that the encoder is asked for."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from emulators.compiled import Array, compiled, inlined
from emulators.transport.flow import Flow, Source
from scenarios.checked import Checked
from scenarios.errors import InputError

ADJUST_INTERVAL_MS = 200.0
BETA_R = 0.9
PRE_CONGESTION_GUARD = 0.1
DISCARD_SPACING_MS = 1000.0
CEILING_SPACING_MS = 2000.0
CEILINGS = 3
METER_INTERVAL_MS = 50.0
METER_READINGS = 4


class Parameters(Checked):
    min_bitrate_mbps: float = Field(default=0.064, ge=0.01)
    start_bitrate_mbps: float = Field(default=0.5, gt=0)
    max_bitrate_mbps: float = Field(default=20.0, le=10_000)
    ramp_up_mbps_per_s: float = Field(default=1.0, ge=0)
    queue_delay_target_ms: float = Field(default=100.0, gt=0)
    max_send_queue_ms: float = Field(default=100.0, gt=0, le=1000)
    send_queue_factor: float = Field(default=0.2, ge=0, le=1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_bitrate_mbps > self.max_bitrate_mbps:
            raise InputError("min_bitrate_mbps must not be above max_bitrate_mbps")
        return self


class Meter:
    """A rate over the last few readings of a running total."""

    kbps: float
    total_bytes: int
    readings_kbps: Annotated[Array[float], METER_READINGS]


class MediaRate:
    target_kbps: float
    encoder_scale: float  # corrects an encoder that misses its target
    adjusted_ms: float
    has_loss: bool
    has_grown: bool
    backlog_kbit: float
    discarded_ms: float

    readings: int
    read_ms: float
    encoded: Meter
    sent: Meter
    acked: Meter

    ceiling_kbps: float  # where congestion last set in
    ceiling_set_ms: float
    ceilings: int
    past_ceilings_kbps: Annotated[Array[float], CEILINGS]


@compiled
def start(rate: MediaRate, limits: Parameters, now_ms: float) -> None:
    rate.target_kbps = _within(limits, 1000 * limits.start_bitrate_mbps)
    rate.encoder_scale = 1.0
    rate.ceiling_kbps = 1e-3
    rate.adjusted_ms = rate.read_ms = rate.discarded_ms = rate.ceiling_set_ms = now_ms


@inlined
def throughput_kbps(rate: MediaRate) -> float:
    return max(rate.sent.kbps, rate.acked.kbps)


@inlined
def measure(rate: MediaRate, flow: Flow, now_ms: float) -> None:
    """Call at every event. Readings are not in step with the frames, and their jitter holds the bitrate back."""
    elapsed_ms = now_ms - rate.read_ms
    if elapsed_ms <= METER_INTERVAL_MS * (2 if rate.acked.kbps < 50 else 1):
        return
    slot = rate.readings % METER_READINGS
    rate.readings += 1
    rate.read_ms = now_ms
    _read(rate.encoded, slot, flow.source.encoded_bytes, elapsed_ms)
    _read(rate.sent, slot, flow.sent_bytes, elapsed_ms)
    _read(rate.acked, slot, flow.delivered_bytes + flow.lost_bytes, elapsed_ms)
    if rate.encoded.kbps > 0:
        rate.encoder_scale += 0.05 * (rate.target_kbps / rate.encoded.kbps - rate.encoder_scale)
        rate.encoder_scale = min(max(rate.encoder_scale, 0.8), 1.25)


@compiled
def adjust(rate: MediaRate, limits: Parameters, source: Source, trend: float, is_fast: bool, now_ms: float) -> bool:
    """Call after each frame. True if the send queue is too old, and must be discarded."""
    if rate.has_loss:
        rate.has_loss = False
        rate.adjusted_ms = now_ms
        _mark_ceiling(rate, now_ms)
        rate.target_kbps = _within(limits, BETA_R * rate.target_kbps)
    if now_ms - rate.adjusted_ms < ADJUST_INTERVAL_MS:
        return False
    rate.adjusted_ms = now_ms
    is_too_old = source.queued_bytes > 0 and now_ms - source.queued_since_ms > limits.max_send_queue_ms
    if is_too_old and now_ms - rate.discarded_ms > DISCARD_SPACING_MS:
        rate.discarded_ms = now_ms
        rate.encoder_scale = 1.0
        rate.backlog_kbit = 0.0
        return True

    backlog_kbit = max(source.queued_bytes - source.last_frame_bytes, 0) * 8 / 1000
    rate.backlog_kbit = (rate.backlog_kbit + backlog_kbit) / 2
    ramp_kbps = min(1000 * limits.ramp_up_mbps_per_s, rate.target_kbps / 2) * ADJUST_INTERVAL_MS / 1000
    caution = min(max((4 * (rate.target_kbps / rate.ceiling_kbps - 1)) ** 2, 0.2), 1.0)
    current_kbps = throughput_kbps(rate)
    if is_fast and backlog_kbit < 0.1 * max(current_kbps, rate.target_kbps):
        change_kbps = ramp_kbps * caution
    else:
        if rate.has_grown:
            rate.has_grown = False
            _mark_ceiling(rate, now_ms)
        probe = 1 + 0.05 * min(1.0, 50 / rate.target_kbps)
        wanted_kbps = probe * current_kbps * (1 - PRE_CONGESTION_GUARD * trend)
        change_kbps = wanted_kbps - limits.send_queue_factor * rate.backlog_kbit - rate.target_kbps
        if change_kbps > 0:
            change_kbps = 0.0 if backlog_kbit > 12 else min(change_kbps * caution, ramp_kbps)
        elif not 0.8 <= rate.encoded.kbps / rate.target_kbps <= 2:
            change_kbps = 0.0  # the encoder, not the network, has set the rate
    if change_kbps > 0:
        rate.has_grown = True
    if change_kbps < 0 or rate.target_kbps <= 1.5 * current_kbps:
        rate.target_kbps = _within(limits, rate.target_kbps + change_kbps)
    return False


@inlined
def _read(meter: Meter, slot: int, total_bytes: int, elapsed_ms: float) -> None:
    meter.readings_kbps[slot] = (total_bytes - meter.total_bytes) * 8 / elapsed_ms
    meter.total_bytes = total_bytes
    meter.kbps = 0.0
    for reading in range(METER_READINGS):
        meter.kbps += meter.readings_kbps[reading] / METER_READINGS


@inlined
def _within(limits: Parameters, bitrate_kbps: float) -> float:
    return min(max(bitrate_kbps, 1000 * limits.min_bitrate_mbps), 1000 * limits.max_bitrate_mbps)


@compiled
def _mark_ceiling(rate: MediaRate, now_ms: float) -> None:
    if now_ms - rate.ceiling_set_ms <= CEILING_SPACING_MS:
        return
    rate.ceiling_set_ms = now_ms
    rate.past_ceilings_kbps[rate.ceilings % CEILINGS] = min(throughput_kbps(rate), rate.target_kbps)
    rate.ceilings += 1
    rate.ceiling_kbps = 1e-3
    for past in range(CEILINGS):
        rate.ceiling_kbps = max(rate.ceiling_kbps, rate.past_ceilings_kbps[past])
