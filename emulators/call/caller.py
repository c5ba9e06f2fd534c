"""The sending end of a call: camera → encoder → send queue → pacer, under any controller.

The controller sets the encoder's target, the window and the pace. The rest is the same for every scheme, and
follows what WebRTC does.
"""

from emulators.call import encoder, following, send_queue
from emulators.call.frames import MAX_PACKET_BYTES, OVERHEAD_BYTES, PADDING, Frame, Media, frame_of
from emulators.compiled import Array, compiled, inlined, uniform
from emulators.transport.flow import NEVER_MS, Flow
from emulators.transport.receiver import ARRIVAL, REPAIR_REQUEST, Feedback
from emulators.transport.sender import Sender, Sent, count_sent, may_send, next_packet, run_timers, take_ack

CAPTURE_JITTER_MS = 4.0
MAX_QUEUE_MS = 2000.0  # the pacer speeds up to empty its queue in this time, and past it the encoder pauses
MAX_PACING_GAP_MS = 500.0
MAX_REPAIR_SHARE = 0.5  # of the target, which the encoder leaves to repairs
KEEP_ALIVE_MS = 500.0
KEEP_ALIVE_BYTES = OVERHEAD_BYTES
FULL_PADDING_KBPS = 650.0  # from this rate on, padding comes in full packets
SMALL_PADDING_BYTES = 224 + OVERHEAD_BYTES


class Caller:
    encoder: encoder.Encoder
    queue: send_queue.SendQueue
    follower: following.Follower
    has_started: bool
    is_following: bool
    start_ms: float
    captures: int
    capture_ms: float  # of the next frame
    padding_ms: float  # no padding is due before then
    media_seq: int  # of the packet that was sent last


@compiled
def run_call_timers(caller: Caller, frames: Array[Frame], sender: Sender, now_ms: float) -> None:
    """Call at the sender's `due_ms`, and then ask for packets."""
    run_timers(sender, now_ms)
    if caller.has_started and now_ms >= caller.capture_ms:
        _capture(caller, frames, sender.flow, now_ms)


@compiled
def take_feedback(
    caller: Caller, frames: Array[Frame], sender: Sender, history: Array[Sent], feedback: Feedback, now_ms: float
) -> None:
    flow = sender.flow
    if feedback.kind == ARRIVAL:
        take_ack(sender, history, feedback, now_ms)
    elif feedback.kind == REPAIR_REQUEST:
        send_queue.add_repair(caller.queue, frames, flow.source, feedback.seq, flow.srtt_ms, now_ms)
    else:
        caller.encoder.wants_key_frame = True


@compiled
def next_call_packet(caller: Caller, frames: Array[Frame], sender: Sender, history: Array[Sent], now_ms: float) -> int:
    """The size of a packet to send now, with `media_seq` set; or 0, with the sender's `due_ms` set."""
    flow = sender.flow
    caller.media_seq = PADDING
    if not sender.connected:
        return next_packet(sender, history, now_ms)
    if not caller.has_started:
        _start(caller, flow, now_ms)

    media_bytes = send_queue.next_bytes(caller.queue, frames)
    padding_due_ms = max(caller.padding_ms, sender.release_ms) if flow.padding_kbps > 0 else NEVER_MS
    wire_bytes = media_bytes
    if media_bytes == 0 and padding_due_ms < now_ms + 1:
        wire_bytes = MAX_PACKET_BYTES if flow.padding_kbps >= FULL_PADDING_KBPS else SMALL_PADDING_BYTES
    if flow.in_flight_bytes == 0:
        flow.probe_packets = 1  # however small the window is

    if may_send(sender, history, wire_bytes, now_ms):
        if media_bytes > 0:
            caller.media_seq = send_queue.pop(caller.queue, frames, flow.source, wire_bytes, now_ms)
    elif now_ms >= flow.last_sent_ms + KEEP_ALIVE_MS and flow.sent_packets - sender.acked_seq < len(history) - 1:
        wire_bytes = KEEP_ALIVE_BYTES  # its ACK shows what has become of the packets that fill the window
    else:
        sender.due_ms = min(sender.due_ms, caller.capture_ms, padding_due_ms if wire_bytes == 0 else NEVER_MS)
        return 0

    if flow.padding_kbps > 0:
        caller.padding_ms = max(caller.padding_ms, now_ms) + wire_bytes * 8 / flow.padding_kbps
    count_sent(sender, history, wire_bytes, _pacing_ms_per_byte(caller, flow, wire_bytes, now_ms), now_ms)
    sender.release_ms = min(sender.release_ms, now_ms + MAX_PACING_GAP_MS)
    return wire_bytes


@inlined
def describe(caller: Caller, frames: Array[Frame], media_seq: int, media: Media) -> None:
    """Fill in the header of a packet that was sent."""
    media.seq = media_seq
    if media_seq != PADDING:
        media.frame = frame_of(frames, caller.queue.frames - 1, media_seq)
        frame = frames[media.frame]
        media.frame_first_seq = frame.first_seq
        media.frame_packets = frame.packets
        media.is_key = frame.is_key


@compiled
def _start(caller: Caller, flow: Flow, now_ms: float) -> None:
    caller.has_started = True
    caller.start_ms = caller.capture_ms = flow.last_sent_ms = now_ms
    encoder.start(caller.encoder, now_ms)
    caller.is_following = flow.target_kbps == 0
    if caller.is_following:
        following.start(caller.follower, flow, now_ms)


@compiled
def _capture(caller: Caller, frames: Array[Frame], flow: Flow, now_ms: float) -> None:
    """Take the camera's next picture, and encode it unless it must be skipped."""
    queue = caller.queue
    caller.captures += 1
    jitter_ms = CAPTURE_JITTER_MS * (uniform(flow.random) - 0.5)
    caller.capture_ms = caller.start_ms + caller.captures * caller.encoder.frame_interval_ms + jitter_ms
    if flow.discards_queue:
        flow.discards_queue = False
        caller.encoder.wants_key_frame = True
        send_queue.discard(queue, flow.source)

    target_kbps, max_age_ms = flow.target_kbps, MAX_QUEUE_MS
    if caller.is_following:
        target_kbps, max_age_ms = following.target_kbps(caller.follower, flow, now_ms), following.MAX_QUEUE_AGE_MS
    target_kbps *= 1 - min(send_queue.repair_share(queue, caller.encoder.frame_interval_ms), MAX_REPAIR_SHARE)
    is_pushed_back = flow.skip_every_frames > 0 and caller.captures % flow.skip_every_frames == 0
    is_queue_too_old = send_queue.age_ms(queue, flow.source, now_ms) > max_age_ms
    is_queue_too_long = flow.source.queued_bytes * flow.pacing_ms_per_byte > MAX_QUEUE_MS
    if is_pushed_back or is_queue_too_old or is_queue_too_long or queue.frames == len(frames):
        return
    frame = frames[queue.frames]
    if encoder.encode(caller.encoder, frame, flow.random, target_kbps, now_ms):
        send_queue.add_frame(queue, frame, flow.source)


@inlined
def _pacing_ms_per_byte(caller: Caller, flow: Flow, leaving_bytes: int, now_ms: float) -> float:
    """The controller's pace, or a faster one if the queue would otherwise wait too long."""
    mean_age_ms = send_queue.age_ms(caller.queue, flow.source, now_ms) / 2
    left_ms = max(MAX_QUEUE_MS - mean_age_ms, 1.0)
    return min(flow.pacing_ms_per_byte, left_ms / (flow.source.queued_bytes + leaving_bytes))
