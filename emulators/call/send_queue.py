"""The packets that wait at the sender: repairs first, and then frames in their order."""

from typing import Annotated

from emulators.call.frames import Frame, frame_of, packet_bytes, packets_for
from emulators.compiled import Array, compiled, inlined
from emulators.transport.flow import NEVER_MS, Source

MAX_REPAIRS = 1024
RECENT_MS = 700.0  # the memory of the share of repairs
HISTORY_PACKETS = 4096  # an older packet is not sent again


class SendQueue:
    frames: int  # so far
    end_seq: int  # the last media packet of the newest frame
    sent_seq: int  # the last that has left, or was discarded
    sending_frame: int  # the frame that holds the next
    discarded_seq: int

    recent_bytes: float  # that have left, fading with time
    recent_repair_bytes: float
    first_repair: int
    end_repair: int
    repairs: Annotated[Array[int], MAX_REPAIRS]
    repaired_ms: Annotated[Array[float], HISTORY_PACKETS]  # NEVER_MS while a repair waits


@compiled
def add_frame(queue: SendQueue, frame: Frame, source: Source) -> None:
    """Cut the next of the call's frames into packets."""
    if queue.sent_seq == queue.end_seq:
        source.queued_since_ms = frame.encoded_ms
    frame.first_seq = queue.end_seq + 1
    frame.packets = packets_for(frame.bytes)
    queue.frames += 1
    queue.end_seq += frame.packets
    source.last_frame_bytes = frame.packets * packet_bytes(frame)
    source.encoded_bytes += source.last_frame_bytes
    source.queued_bytes += source.last_frame_bytes


@compiled
def add_repair(queue: SendQueue, frames: Array[Frame], source: Source, seq: int, rtt_ms: float, now_ms: float) -> None:
    """Answer a request for a packet (RFC 4588), unless a repair of it may still be under way."""
    is_known = max(queue.discarded_seq, queue.sent_seq - HISTORY_PACKETS) < seq <= queue.sent_seq
    if not is_known or queue.end_repair - queue.first_repair == MAX_REPAIRS:
        return
    if now_ms - queue.repaired_ms[seq % HISTORY_PACKETS] < rtt_ms:
        return
    queue.repaired_ms[seq % HISTORY_PACKETS] = NEVER_MS
    queue.repairs[queue.end_repair % MAX_REPAIRS] = seq
    queue.end_repair += 1
    source.queued_bytes += packet_bytes(frames[frame_of(frames, queue.frames - 1, seq)])


@inlined
def next_bytes(queue: SendQueue, frames: Array[Frame]) -> int:
    """The size of the packet at the head, or 0 if nothing waits."""
    if queue.first_repair < queue.end_repair:
        seq = queue.repairs[queue.first_repair % MAX_REPAIRS]
        return packet_bytes(frames[frame_of(frames, queue.frames - 1, seq)])
    return packet_bytes(frames[queue.sending_frame]) if queue.sent_seq < queue.end_seq else 0


@inlined
def pop(queue: SendQueue, frames: Array[Frame], source: Source, wire_bytes: int, now_ms: float) -> int:
    """Take the packet at the head, whose size `next_bytes` gave, and return its number."""
    source.queued_bytes -= wire_bytes
    queue.recent_bytes += wire_bytes
    if queue.first_repair < queue.end_repair:
        seq = queue.repairs[queue.first_repair % MAX_REPAIRS]
        queue.first_repair += 1
        queue.recent_repair_bytes += wire_bytes
        queue.repaired_ms[seq % HISTORY_PACKETS] = now_ms
        return seq
    queue.sent_seq += 1
    queue.repaired_ms[queue.sent_seq % HISTORY_PACKETS] = -NEVER_MS
    frame = frames[queue.sending_frame]
    if queue.sent_seq == frame.first_seq + frame.packets - 1:
        queue.sending_frame += 1
        if queue.sending_frame < queue.frames:
            source.queued_since_ms = frames[queue.sending_frame].encoded_ms
    return queue.sent_seq


@inlined
def repair_share(queue: SendQueue, elapsed_ms: float) -> float:
    """Of what has left lately. `elapsed_ms` have passed since the last call."""
    fading = 1 - elapsed_ms / RECENT_MS
    queue.recent_bytes *= fading
    queue.recent_repair_bytes *= fading
    return queue.recent_repair_bytes / max(queue.recent_bytes, 1.0)


@inlined
def age_ms(queue: SendQueue, source: Source, now_ms: float) -> float:
    """How long the oldest frame has waited."""
    return now_ms - source.queued_since_ms if queue.sent_seq < queue.end_seq else 0.0


@compiled
def discard(queue: SendQueue, source: Source) -> None:
    queue.sent_seq = queue.discarded_seq = queue.end_seq
    queue.sending_frame = queue.frames
    queue.first_repair = queue.end_repair
    source.queued_bytes = 0
