"""The rate that is getting through, over about the last second."""

from typing import Annotated

from emulators.compiled import Array, compiled, inlined
from emulators.transport.flow import Report

WINDOW_MS = 1000.0
LONGEST_WINDOW_MS = 5000.0  # at a low rate the window stretches, to hold enough packets
ENOUGH_PACKETS = 20
FEWEST_PACKETS = 10
MOST_PACKETS = 500
RING = 512


class Throughput:
    """Packets `first` to `end` are in the window."""

    kbps: float  # 0 until it is known
    first: int
    end: int
    sent_ms: Annotated[Array[float], RING]
    arrivals_ms: Annotated[Array[float], RING]
    total_bytes: Annotated[Array[int], RING]  # up to and with each packet


@inlined
def add_arrival(throughput: Throughput, report: Report) -> None:
    slot = throughput.end & (RING - 1)
    throughput.sent_ms[slot] = report.sent_ms
    throughput.arrivals_ms[slot] = report.arrival_ms
    throughput.total_bytes[slot] = throughput.total_bytes[(throughput.end - 1) & (RING - 1)] + report.bytes
    throughput.end += 1
    throughput.first = max(throughput.first, throughput.end - MOST_PACKETS)


@compiled
def measure(throughput: Throughput) -> None:
    """The lower of the sending and the receiving rate. A single pause in the arrivals does not lower it."""
    last = (throughput.end - 1) & (RING - 1)
    while True:
        first = throughput.first & (RING - 1)
        packets = throughput.end - throughput.first
        span_ms = throughput.arrivals_ms[last] - throughput.arrivals_ms[first]
        if span_ms <= (WINDOW_MS if packets > ENOUGH_PACKETS else LONGEST_WINDOW_MS):
            break
        throughput.first += 1
    if packets < FEWEST_PACKETS:
        throughput.kbps = 0.0
        return

    longest_gap_ms = second_gap_ms = 0.0
    for index in range(throughput.first + 1, throughput.end):
        gap_ms = throughput.arrivals_ms[index & (RING - 1)] - throughput.arrivals_ms[(index - 1) & (RING - 1)]
        if gap_ms > second_gap_ms:
            second_gap_ms, longest_gap_ms = min(gap_ms, longest_gap_ms), max(gap_ms, longest_gap_ms)
    receiving_ms = span_ms - longest_gap_ms + second_gap_ms
    sending_ms = throughput.sent_ms[last] - throughput.sent_ms[first]
    throughput.kbps = (
        (throughput.total_bytes[last] - throughput.total_bytes[first]) * 8 / max(receiving_ms, sending_ms, 1.0)
    )
