"""The sizes of a real-time encoder's frames. The constants are those of VP8 in Chromium, on a busy 640×360 scene."""

from emulators.call import overshoot
from emulators.call.frames import MAX_PACKET_BYTES, MAX_PAYLOAD_BYTES, OVERHEAD_BYTES, Frame, packets_for
from emulators.compiled import Random, clamp, compiled, inlined, uniform

OVERHEAD_FACTOR = MAX_PACKET_BYTES / MAX_PAYLOAD_BYTES
HEADROOM = 1.08  # on a link with room to spare, frames may overshoot the highest bitrate by this much

# The rate control follows its target with a lag: each frame closes this share of the gap.
RISE_GAIN, FALL_GAIN = 0.1, 0.4
SCATTER = 0.13  # the standard deviation of an ordinary frame's size
SPIKE_CHANCE, SPIKE_EXCESS = 0.04, 0.7
MAKE_UP_SHARE = 0.35  # of a frame's error, which the next takes back

KEY_FRAME_FACTOR = 4.0  # its size, in ordinary frames
AFTER_KEY_FRAME_SHARE = 0.3
# The least sizes, at the coarsest quantiser and full resolution.
LEAST_KEY_FRAME_BYTES = 6100.0
LEAST_BYTES_PER_MS = 7.2
CATCH_UP_AFTER_MS, CATCH_UP_BYTES_PER_MS = 100.0, 4.0  # the scene moves on while frames are skipped

RESOLUTION_CHECK_MS = 4000.0
RESOLUTION_STEP, LOWEST_RESOLUTION_STEPS = 0.63, 2
ROOM_TO_SCALE_UP = 5.0  # times the least size
DROP_BACKLOG_MS = 500.0  # frames are dropped while the encoder is this far over its budget


class Encoder:
    frame_interval_ms: float
    min_kbps: float
    max_kbps: float
    wants_key_frame: bool

    overshoot: overshoot.Overshoot
    level_bytes: float  # what a frame would weigh without scatter
    last_error: float
    encoded_ms: float
    debt_bytes: float
    offered_ms: float
    resolution_steps: int  # down from the full one
    resolution_checked_ms: float


@compiled
def start(encoder: Encoder, now_ms: float) -> None:
    encoder.wants_key_frame = True
    encoder.encoded_ms = encoder.offered_ms = encoder.resolution_checked_ms = now_ms


@compiled
def encode(encoder: Encoder, frame: Frame, random: Random, wire_kbps: float, now_ms: float) -> bool:
    """Fill in the next frame, for a rate that includes headers. False if the encoder drops it."""
    interval_ms = encoder.frame_interval_ms
    headers_kbps = packets_for(wire_kbps / OVERHEAD_FACTOR * interval_ms / 8) * OVERHEAD_BYTES * 8 / interval_ms
    allowed_kbps = clamp(wire_kbps - headers_kbps, encoder.min_kbps, HEADROOM * encoder.max_kbps)
    target_kbps = clamp(allowed_kbps / overshoot.factor(encoder.overshoot), encoder.min_kbps, encoder.max_kbps)
    if _is_over_budget(encoder, min(allowed_kbps, encoder.max_kbps), now_ms):
        return False

    ideal_bytes = target_kbps * interval_ms / 8
    _adapt_resolution(encoder, ideal_bytes, now_ms)
    frame.is_key = encoder.wants_key_frame
    frame.bytes = int(
        _key_frame_bytes(encoder, ideal_bytes) if frame.is_key else _delta_bytes(encoder, random, ideal_bytes, now_ms)
    )
    frame.encoded_ms = now_ms
    frame.target_kbps = target_kbps

    overshoot.add_frame(
        encoder.overshoot, frame.bytes, ideal_bytes, (now_ms - encoder.encoded_ms) / interval_ms, now_ms
    )
    encoder.debt_bytes += frame.bytes
    encoder.encoded_ms = now_ms
    return True


@inlined
def _is_over_budget(encoder: Encoder, budget_kbps: float, now_ms: float) -> bool:
    """A leaky bucket."""
    encoder.debt_bytes = max(encoder.debt_bytes - budget_kbps * (now_ms - encoder.offered_ms) / 8, 0.0)
    encoder.offered_ms = now_ms
    return encoder.debt_bytes > budget_kbps * DROP_BACKLOG_MS / 8


@inlined
def _adapt_resolution(encoder: Encoder, ideal_bytes: float, now_ms: float) -> None:
    """Scale down if even the coarsest frames are too large, and up if there is ample room, with a key frame."""
    if now_ms - encoder.resolution_checked_ms < RESOLUTION_CHECK_MS:
        return
    encoder.resolution_checked_ms = now_ms
    least_bytes = _size_scale(encoder) * LEAST_BYTES_PER_MS * encoder.frame_interval_ms
    if ideal_bytes < least_bytes and encoder.resolution_steps < LOWEST_RESOLUTION_STEPS:
        encoder.resolution_steps += 1
        encoder.wants_key_frame = True
    elif ideal_bytes > ROOM_TO_SCALE_UP * least_bytes and encoder.resolution_steps > 0:
        encoder.resolution_steps -= 1
        encoder.wants_key_frame = True


@inlined
def _key_frame_bytes(encoder: Encoder, ideal_bytes: float) -> float:
    encoder.wants_key_frame = False
    encoder.level_bytes = AFTER_KEY_FRAME_SHARE * ideal_bytes
    return max(KEY_FRAME_FACTOR * ideal_bytes, _size_scale(encoder) * LEAST_KEY_FRAME_BYTES)


@inlined
def _delta_bytes(encoder: Encoder, random: Random, ideal_bytes: float, now_ms: float) -> float:
    gain = RISE_GAIN if ideal_bytes > encoder.level_bytes else FALL_GAIN
    encoder.level_bytes += gain * (ideal_bytes - encoder.level_bytes)

    # The sum of three uniform numbers, scaled like this, is nearly standard normal.
    error = SCATTER * 2 * (uniform(random) + uniform(random) + uniform(random) - 1.5)
    error += SPIKE_EXCESS * ((uniform(random) < SPIKE_CHANCE) - SPIKE_CHANCE)
    frame_bytes = encoder.level_bytes * (1 + error - MAKE_UP_SHARE * encoder.last_error)
    encoder.last_error = error

    catch_up_bytes = CATCH_UP_BYTES_PER_MS * max(now_ms - encoder.encoded_ms - CATCH_UP_AFTER_MS, 0.0)
    least_bytes = min(LEAST_BYTES_PER_MS * encoder.frame_interval_ms + catch_up_bytes, LEAST_KEY_FRAME_BYTES)
    return max(frame_bytes, _size_scale(encoder) * least_bytes)


@inlined
def _size_scale(encoder: Encoder) -> float:
    return RESOLUTION_STEP**encoder.resolution_steps
