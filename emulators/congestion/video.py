"""SCReAM v1's own video source and send queue, for the workload `bulk` (RFC 8298, section 3.3).

Sizes include the RTP header.
"""

from typing import Annotated

from emulators.compiled import Array, Random, compiled, inlined, uniform
from emulators.transport.flow import Source

FRAME_INTERVAL_MS = 40.0
RTP_HEADER_BYTES = 20
MAX_PACKET_BYTES = 1200 + RTP_HEADER_BYTES
MIN_FRAME_BYTES = 5.0
SIZE_JITTER = 0.1
SIZE_MEMORY = 0.8  # a scene that is hard to encode lasts some frames
MAX_FRAMES = 64


class Video:
    size_error: float
    queued_bytes: int
    last_frame_bytes: int
    first: int
    end: int
    unsent_bytes: Annotated[Array[int], MAX_FRAMES]
    encoded_ms: Annotated[Array[float], MAX_FRAMES]


@compiled
def encode_frame(video: Video, random: Random, bitrate_kbps: float, now_ms: float) -> None:
    """Queue a frame of about the size that the bitrate allows."""
    if video.end - video.first == MAX_FRAMES:
        discard(video)
    video.size_error = SIZE_MEMORY * video.size_error + SIZE_JITTER * (2 * uniform(random) - 1)
    allowed_bytes = bitrate_kbps * FRAME_INTERVAL_MS / 8
    payload_per_packet = MAX_PACKET_BYTES - RTP_HEADER_BYTES
    headers_bytes = max(1.0, allowed_bytes / payload_per_packet) * RTP_HEADER_BYTES
    payload_bytes = int(max(MIN_FRAME_BYTES, allowed_bytes - headers_bytes) * (1 + video.size_error))
    packets = -(-payload_bytes // payload_per_packet)
    video.last_frame_bytes = payload_bytes + packets * RTP_HEADER_BYTES
    video.unsent_bytes[video.end % MAX_FRAMES] = video.last_frame_bytes
    video.encoded_ms[video.end % MAX_FRAMES] = now_ms
    video.queued_bytes += video.last_frame_bytes
    video.end += 1


@inlined
def next_packet_bytes(video: Video) -> int:
    return min(video.unsent_bytes[video.first % MAX_FRAMES], MAX_PACKET_BYTES) if video.queued_bytes else 0


@inlined
def pop_packet(video: Video) -> None:
    packet_bytes = next_packet_bytes(video)
    video.queued_bytes -= packet_bytes
    video.unsent_bytes[video.first % MAX_FRAMES] -= packet_bytes
    if video.unsent_bytes[video.first % MAX_FRAMES] == 0:
        video.first += 1


@inlined
def describe(video: Video, source: Source) -> None:
    """After each frame, tell the rate control what a call would."""
    source.encoded_bytes += video.last_frame_bytes
    source.last_frame_bytes = video.last_frame_bytes
    source.queued_bytes = video.queued_bytes
    source.queued_since_ms = video.encoded_ms[video.first % MAX_FRAMES]


@inlined
def discard(video: Video) -> None:
    video.first = video.end
    video.queued_bytes = 0
