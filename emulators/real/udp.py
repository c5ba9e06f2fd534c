"""Drives the transport and the controllers of the simulator over real UDP sockets."""

import select
import socket
import time
from collections.abc import Sequence
from typing import Any, Protocol

from emulators.compiled import Array, entry_point, inlined, records
from emulators.transport.endpoints import Endpoints
from emulators.transport.flow import MTU_BYTES, NEVER_MS, last_fragment_bytes
from emulators.transport.receiver import Feedback, Receiver, acknowledge, receive
from emulators.transport.sender import Sender, Sent, next_packet, run_timers, take_ack

UDP_OVERHEAD_BYTES = 28
BATCH = 64
HISTORY_PACKETS = 1 << 16
SOCKET_BUFFER_BYTES = 4 << 20


class Header:
    """What starts each datagram. Both ends are on one host, so the record's own bytes go on the wire."""

    seq: int
    payload_bytes: int
    is_fragment: bool


@entry_point
def _step_sender(
    senders: Array[Sender],
    history: Array[Sent],
    acks: Array[Feedback],
    ack_count: int,
    headers: Array[Header],
    wire_sizes: Array[int],
    now_ms: float,
) -> tuple[int, float]:
    """Take ACKs in and lay packets out. Returns how many to send, and when to come back."""
    sender = senders[0]
    for index in range(ack_count):
        take_ack(sender, history, acks[index], now_ms)
    run_timers(sender, now_ms)
    count = 0
    while count < BATCH - 1:
        payload_bytes = next_packet(sender, history, now_ms)
        if payload_bytes == 0:
            return count, sender.due_ms
        wire_bytes = payload_bytes + sender.flow.wire.header_bytes
        is_fragment = wire_bytes > MTU_BYTES
        if is_fragment:
            _fill(headers[count], sender.last_seq, 0, True)
            wire_sizes[count] = MTU_BYTES
            wire_bytes = last_fragment_bytes(wire_bytes)
            count += 1
        _fill(headers[count], sender.last_seq, payload_bytes, is_fragment)
        wire_sizes[count] = wire_bytes
        count += 1
    return count, now_ms


@inlined
def _fill(header: Header, seq: int, payload_bytes: int, is_fragment: bool) -> None:
    header.seq = seq
    header.payload_bytes = payload_bytes
    header.is_fragment = is_fragment


@entry_point
def _step_receiver(
    receivers: Array[Receiver],
    headers: Array[Header],
    header_count: int,
    acks: Array[Feedback],
    now_ms: float,
) -> tuple[int, float]:
    """Take packets in and lay ACKs out. Returns how many to send, and when to come back."""
    receiver = receivers[0]
    count = 0
    for index in range(max(header_count, 1)):
        if index < header_count:
            header = headers[index]
            receive(receiver, header.seq, header.payload_bytes, header.is_fragment, now_ms)
        if receiver.ack_due_ms <= now_ms:
            acknowledge(receiver, acks[count], now_ms)
            count += 1
    return count, receiver.ack_due_ms


class End(Protocol):
    due_ms: float

    def fileno(self) -> int: ...
    def step(self, now_ms: float) -> None: ...


class _Port:
    """A socket, and room for a batch of headers and of ACKs."""

    def __init__(self, udp: socket.socket, tunnel_bytes: int) -> None:
        udp.setblocking(False)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BUFFER_BYTES)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)
        self.due_ms = NEVER_MS
        self.fileno = udp.fileno
        self._udp = udp
        self._peer: Any = None
        self._overhead_bytes = UDP_OVERHEAD_BYTES + tunnel_bytes
        self._padding = memoryview(bytes(MTU_BYTES))
        self._headers, self._acks = records(Header, BATCH), records(Feedback, BATCH)
        self._header_slots = [memoryview(row) for row in self._headers.view("u1").reshape(BATCH, -1)]
        self._ack_slots = [memoryview(row) for row in self._acks.view("u1").reshape(BATCH, -1)]

    def _drain(self, slots: list[memoryview]) -> int:
        for count, slot in enumerate(slots):
            try:
                _, self._peer = self._udp.recvfrom_into(slot)
            except (BlockingIOError, ConnectionRefusedError):
                return count
        return len(slots)

    def _send(self, start: memoryview, wire_bytes: int) -> None:
        padding = self._padding[: max(wire_bytes - self._overhead_bytes - len(start), 0)]
        try:  # noqa: SIM105 - contextlib.suppress would double the cost of a packet
            self._udp.sendmsg((start, padding), (), 0, self._peer)
        except (BlockingIOError, ConnectionRefusedError):
            pass  # to the controller, this is a loss like any other


class SendingEnd(_Port):
    def __init__(
        self,
        udp: socket.socket,
        peer: tuple[str, int],
        ends: Endpoints,
        start_at: float,
        seed: int,
        tunnel_bytes: int = 0,
    ) -> None:
        super().__init__(udp, tunnel_bytes)
        udp.connect(peer)
        self._peer = peer
        self._sender = ends.sender.copy()
        self._sender["flow"]["random"]["state"] = seed
        self._sender["flow"]["wake_ms"] = self.due_ms = 1000 * start_at
        self._history = records(Sent, HISTORY_PACKETS)
        self._wire_sizes = records(int, BATCH)

    def step(self, now_ms: float) -> None:
        ack_count = self._drain(self._ack_slots)
        count, self.due_ms = _step_sender(
            self._sender, self._history, self._acks, ack_count, self._headers, self._wire_sizes, now_ms
        )
        for slot, wire_bytes in zip(self._header_slots, self._wire_sizes[:count].tolist(), strict=False):
            self._send(slot, wire_bytes)


class ReceivingEnd(_Port):
    def __init__(self, udp: socket.socket, ends: Endpoints, tunnel_bytes: int = 0) -> None:
        super().__init__(udp, tunnel_bytes)
        self._receiver = ends.receiver.copy()
        self._ack_bytes = int(ends.receiver["wire"]["ack_bytes"][0])

    def step(self, now_ms: float) -> None:
        header_count = self._drain(self._header_slots)
        count, self.due_ms = _step_receiver(self._receiver, self._headers, header_count, self._acks, now_ms)
        for slot in self._ack_slots[:count]:
            self._send(slot, self._ack_bytes)


def load(ends: Endpoints) -> None:
    """Compile the steps, or read them from the cache, before the clock starts."""
    headers, acks = records(Header, BATCH), records(Feedback, BATCH)
    _step_sender(ends.sender.copy(), records(Sent, 2), acks, 0, headers, records(int, BATCH), 0.0)
    _step_receiver(ends.receiver.copy(), headers, 0, acks, 0.0)


def drive(ends: Sequence[End], until: float) -> None:
    """Serve the ends until `until`, in monotonic seconds."""
    while (now := time.monotonic()) < until:
        due = min([until, *(end.due_ms / 1000 for end in ends)])
        readable, _, _ = select.select(ends, (), (), max(due - now, 0))
        for end in ends:
            now_ms = 1000 * time.monotonic()
            if end.due_ms <= now_ms or end in readable:
                end.step(now_ms)
