"""The receiving end of a call: puts frames together, and asks for what is missing (RFC 4585).

Each frame depends on the one before it, back to the last key frame.
"""

from typing import Annotated

from emulators.call.frames import PADDING, Media
from emulators.compiled import Array, compiled
from emulators.transport.flow import NEVER_MS
from emulators.transport.receiver import KEY_FRAME_REQUEST, REPAIR_REQUEST, Feedback

MAX_MISSING = 1000  # with more, it asks for a key frame instead
REPEAT_REQUEST_MS = 100.0  # WebRTC's stand-in for the round-trip time, which an end that only receives cannot measure
TICK_MS = 1000 / 64  # a browser hands frames on, and runs its slow timers, at this beat
HANDOVER_MS = 2.0  # between its threads and processes, at both ends together
REQUEST_TIMER_MS = 2 * TICK_MS
PATIENCE_MS = 3000.0  # without a playable frame, before it asks for a key frame
KEY_FRAME_PATIENCE_MS = 1000.0


class Arrival:
    """What the receiver knows of a frame."""

    packets: int
    is_complete: bool
    is_playable: bool
    playable_ms: float


class Viewer:
    highest_seq: int
    next_frame: int  # the one after the newest playable frame
    due_ms: float  # no request is due before then
    key_request_ms: float  # when to ask for a key frame, unless a frame becomes playable

    missing: int
    missing_seqs: Annotated[Array[int], MAX_MISSING]  # in rising order
    next_request_ms: Annotated[Array[float], MAX_MISSING]


@compiled
def view(viewer: Viewer, arrivals: Array[Arrival], media: Media, now_ms: float) -> None:
    """Take in a packet of the call."""
    if media.seq == PADDING:
        return
    if viewer.highest_seq == 0:
        viewer.key_request_ms = viewer.due_ms = now_ms + PATIENCE_MS
    if media.is_key:
        viewer.key_request_ms = max(viewer.key_request_ms, now_ms + KEY_FRAME_PATIENCE_MS)
    if media.seq > viewer.highest_seq:
        _note_gap(viewer, media.seq, now_ms)
    elif not _forget_missing(viewer, media.seq, media.seq):
        return  # it has been repaired twice

    arrival = arrivals[media.frame]
    arrival.packets += 1
    arrival.is_complete = arrival.packets == media.frame_packets
    if arrival.is_complete and media.is_key and media.frame > viewer.next_frame:
        viewer.next_frame = media.frame
        _forget_missing(viewer, 0, media.frame_first_seq)
    while viewer.next_frame < len(arrivals) and arrivals[viewer.next_frame].is_complete:
        arrivals[viewer.next_frame].is_playable = True
        arrivals[viewer.next_frame].playable_ms = (now_ms // TICK_MS + 1) * TICK_MS + HANDOVER_MS
        viewer.next_frame += 1
        viewer.key_request_ms = now_ms + PATIENCE_MS


@compiled
def next_request(viewer: Viewer, feedback: Feedback, now_ms: float) -> bool:
    """Fill in a request that is due. Call it from `due_ms` on, until it returns False and sets that anew."""
    if now_ms >= viewer.key_request_ms:
        viewer.key_request_ms = now_ms + KEY_FRAME_PATIENCE_MS
        feedback.kind = KEY_FRAME_REQUEST
        feedback.ends_message = True
        return True
    index = _first_due(viewer, 0, now_ms)
    if index < viewer.missing:
        viewer.next_request_ms[index] = now_ms + REPEAT_REQUEST_MS
        feedback.kind = REPAIR_REQUEST
        feedback.seq = viewer.missing_seqs[index]
        feedback.ends_message = _first_due(viewer, index + 1, now_ms) == viewer.missing
        return True
    viewer.due_ms = min(viewer.key_request_ms, now_ms + REQUEST_TIMER_MS if viewer.missing else NEVER_MS)
    return False


@compiled
def _first_due(viewer: Viewer, index: int, now_ms: float) -> int:
    while index < viewer.missing and viewer.next_request_ms[index] > now_ms:
        index += 1
    return index


@compiled
def _note_gap(viewer: Viewer, seq: int, now_ms: float) -> None:
    """The path never reorders, so the packets that this one has passed are asked for at once."""
    first_seq, viewer.highest_seq = viewer.highest_seq + 1, seq
    if first_seq == seq:
        return
    viewer.due_ms = now_ms
    if viewer.missing + seq - first_seq > MAX_MISSING:
        viewer.missing = 0
        viewer.key_request_ms = now_ms
        return
    for missing_seq in range(first_seq, seq):
        viewer.missing_seqs[viewer.missing] = missing_seq
        viewer.next_request_ms[viewer.missing] = now_ms
        viewer.missing += 1


@compiled
def _forget_missing(viewer: Viewer, first_seq: int, last_seq: int) -> bool:
    """Stop asking for these packets. Returns whether any was missing."""
    kept = 0
    for index in range(viewer.missing):
        if not first_seq <= viewer.missing_seqs[index] <= last_seq:
            viewer.missing_seqs[kept] = viewer.missing_seqs[index]
            viewer.next_request_ms[kept] = viewer.next_request_ms[index]
            kept += 1
    was_missing = kept < viewer.missing
    viewer.missing = kept
    return was_missing
