"""Sees each packet enter and leave the shells, through the kernel's capture ring (PACKET_RX_RING)."""

import mmap
import socket
import struct
from typing import Any

import numpy as np

from emulators.base import FELL_BEHIND, RunError
from emulators.real.packets import Packets
from emulators.real.system import socket_beside

SOL_PACKET, PACKET_RX_RING, PACKET_STATISTICS, PACKET_VERSION, TPACKET_V2 = 263, 5, 6, 10, 1
ALL_PROTOCOLS = 3
FRAME_BYTES = 128
BLOCK_BYTES = 1 << 16
FRAMES = 1 << 15
DRAIN_INTERVAL_S = 0.1

# struct tpacket2_hdr, then struct sockaddr_ll at 32, then the IP header at 80.
FRAME = np.dtype(
    {
        "names": ["status", "bytes", "seconds", "nanoseconds", "direction", "version", "tos", "identity"],
        "formats": ["u4", "u4", "u4", "u4", "u1", "u1", "u1", ">u2"],
        "offsets": [0, 4, 16, 20, 42, 80, 81, 84],
        "itemsize": FRAME_BYTES,
    }
)
SEEN = np.dtype([("time_ms", "f8"), ("bytes", "i8"), ("flow", "i8"), ("identity", "i8")])


def tos_of(flow: int) -> int:
    """The flows under test carry their number in the DSCP field, which survives Mahimahi's NAT."""
    return (flow + 1) << 2


class Tap:
    def __init__(self, pid: int, direction: int) -> None:
        """Capture in the namespace of `pid` what goes in `direction`: PACKET_OUTGOING or PACKET_HOST."""
        self._direction = direction
        self._socket = socket_beside(pid, socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ALL_PROTOCOLS))
        self._socket.setsockopt(SOL_PACKET, PACKET_VERSION, TPACKET_V2)
        layout = struct.pack("4I", BLOCK_BYTES, FRAMES * FRAME_BYTES // BLOCK_BYTES, FRAME_BYTES, FRAMES)
        self._socket.setsockopt(SOL_PACKET, PACKET_RX_RING, layout)
        self._ring = np.frombuffer(mmap.mmap(self._socket.fileno(), FRAMES * FRAME_BYTES), FRAME)
        self._next = 0
        self._seen = [np.empty(0, SEEN)]

    def drain(self) -> None:
        """Call every DRAIN_INTERVAL_S."""
        while self._ring["status"][self._next]:
            window = self._ring[self._next : self._next + 1024]
            frames = window[: np.append(window["status"], 0).argmin()]
            wanted = frames[(frames["direction"] == self._direction) & (frames["version"] >> 4 == 4)]
            seen = np.empty(len(wanted), SEEN)
            seen["time_ms"] = wanted["seconds"] * 1e3 + wanted["nanoseconds"] / 1e6
            seen["bytes"], seen["identity"] = wanted["bytes"], wanted["identity"]
            seen["flow"] = wanted["tos"].astype(int) // 4 - 1
            self._seen.append(seen)
            frames["status"] = 0
            self._next = (self._next + len(frames)) % FRAMES

    def finish(self) -> Any:
        self.drain()
        _, dropped = struct.unpack("2I", self._socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
        if dropped:
            raise RunError(FELL_BEHIND, f"the capture missed {dropped} packets")
        return np.concatenate(self._seen)


def match(sent: Any, received: Any, flows: int) -> Packets:
    """Pair each packet that arrived with the latest sent before it in its flow with its IP identity."""
    sent, received = (seen[(seen["flow"] >= 0) & (seen["flow"] < flows)] for seen in (sent, received))
    both = np.concatenate([sent, received])
    key = both["flow"] << 16 | both["identity"]
    order = np.lexsort((both["time_ms"], key))
    earlier, later = order[:-1], order[1:]
    is_pair = (earlier < len(sent)) & (later >= len(sent)) & (key[earlier] == key[later])
    arrived, left = both[later[is_pair]], both[earlier[is_pair]]
    return Packets(
        sent["time_ms"],
        sent["bytes"],
        sent["flow"],
        arrived["time_ms"],
        arrived["bytes"],
        arrived["flow"],
        arrived["time_ms"] - left["time_ms"],
    )
