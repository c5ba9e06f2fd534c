"""The receiving end: counts what arrives, and decides when to say so."""

from emulators.compiled import inlined
from emulators.transport.flow import NEVER_MS, Wire

QUICK_ACKS = 16  # Linux acknowledges this many packets at once at the start, and does so again after a gap


class Feedback:
    """An ACK. Its counts are cumulative, so a lost ACK loses nothing."""

    highest_seq: int
    received_bytes: int
    arrival_ms: float  # of that packet, by the receiver's clock


class Receiver:
    wire: Wire
    seen: Feedback
    first_fragment_seq: int
    unacked_packets: int
    quick_until_seq: int
    last_ack_ms: float
    ack_due_ms: float


@inlined
def receive(receiver: Receiver, seq: int, payload_bytes: int, is_fragment: bool, now_ms: float) -> None:
    """Take in a packet. Numbers start at 1. Of two fragments, the second accounts for the payload."""
    wire, seen = receiver.wire, receiver.seen
    if payload_bytes == 0:
        receiver.first_fragment_seq = seq
        return
    # A packet that was overtaken has already been reported missing.
    if seq <= seen.highest_seq or (is_fragment and receiver.first_fragment_seq != seq):
        return
    if seq > seen.highest_seq + 1 or seq == 1:
        receiver.quick_until_seq = seq + QUICK_ACKS
    seen.highest_seq = seq
    seen.received_bytes += payload_bytes
    seen.arrival_ms = now_ms
    receiver.unacked_packets += 1
    may_wait = receiver.unacked_packets < wire.ack_every_packets and seq >= receiver.quick_until_seq
    wanted_ms = now_ms + wire.ack_delay_ms if may_wait else now_ms
    receiver.ack_due_ms = max(min(receiver.ack_due_ms, wanted_ms), receiver.last_ack_ms + wire.ack_spacing_ms)


@inlined
def acknowledge(receiver: Receiver, feedback: Feedback, now_ms: float) -> None:
    """Fill in the ACK that is due."""
    feedback.highest_seq = receiver.seen.highest_seq
    feedback.received_bytes = receiver.seen.received_bytes
    feedback.arrival_ms = receiver.seen.arrival_ms
    receiver.unacked_packets = 0
    receiver.last_ack_ms = now_ms
    receiver.ack_due_ms = NEVER_MS
