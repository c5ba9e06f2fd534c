"""Encoded frames, and the RTP packets that carry them."""

import math

from emulators.compiled import Array, inlined

MAX_PAYLOAD_BYTES = 1172
OVERHEAD_BYTES = 64  # IP, UDP, RTP with its extensions, the codec's descriptor and SRTP's tag
MAX_PACKET_BYTES = MAX_PAYLOAD_BYTES + OVERHEAD_BYTES
PADDING = 0  # in place of a media packet's number


class Frame:
    """What the sender knows of a frame. Media packets are numbered from 1, and a repair keeps its number."""

    encoded_ms: float
    bytes: int
    target_kbps: float  # what the encoder aimed at
    is_key: bool
    first_seq: int
    packets: int


class Media:
    """What a packet tells the receiver about its content."""

    seq: int
    frame: int
    frame_first_seq: int
    frame_packets: int
    is_key: bool


@inlined
def packets_for(frame_bytes: float) -> int:
    return max(math.ceil(frame_bytes / MAX_PAYLOAD_BYTES), 1)


@inlined
def packet_bytes(frame: Frame) -> int:
    """On the wire. A frame is cut into packets of equal size."""
    return -(-frame.bytes // frame.packets) + OVERHEAD_BYTES


@inlined
def frame_of(frames: Array[Frame], newest: int, seq: int) -> int:
    """The index of the frame that holds this media packet, which is at most `newest`."""
    index = newest
    while frames[index].first_seq > seq:
        index -= 1
    return index


@inlined
def ends_frame(media: Media) -> bool:
    """RTP's marker bit."""
    return media.seq != PADDING and media.seq == media.frame_first_seq + media.frame_packets - 1
