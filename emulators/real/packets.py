"""Pantheon's metrics from the record of each packet, and the checks that the run deserves to count."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emulators.base import FELL_BEHIND, TIMELINE_INTERVALS, Outcome, RunError, Timeline
from scenarios.features import Floats
from scenarios.network import Network
from scenarios.traces import Trace

Ints = NDArray[np.int64]

MAX_LAG_MS = 1.5  # an idle host adds about 0.3 ms to the mean delay
MAX_LAG_SHARE = 0.05
MIN_SILENCE_S = 3.0  # longer than the time-outs that a healthy sender sits through


@dataclass(frozen=True)
class Packets:
    """The flows under test, numbered from 0. Times are milliseconds of the Unix clock."""

    sent_ms: Floats
    sent_bytes: Ints
    sent_flow: Ints
    received_ms: Floats
    received_bytes: Ints
    received_flow: Ints
    delay_ms: Floats


@dataclass(frozen=True)
class LinkLog:
    """What mm-link says that it did: when it queued each packet that left, and for how long."""

    queued_ms: Floats
    queuing_delay_ms: Floats
    end_ms: float


def judge(packets: Packets, network: Network, link: LinkLog | None, capacity: Trace | None = None) -> Outcome:
    """The run's metrics. Raises a RunError if they do not describe the scheme on this network.

    `capacity` stands in for the network's data link where that was recovered from a log, and is in no file.
    """
    silent_flows = np.setdiff1d(np.arange(network.flows), packets.sent_flow)
    if len(silent_flows):
        raise RunError("missing flow", f"flow {silent_flows[0] + 1} of {network.flows} sent nothing")
    capacity = capacity or network.data_link
    if len(packets.received_ms) < 2 or np.ptp(packets.received_ms) == 0:
        raise RunError("no packets", "the run ended before two packets had crossed the link")
    start_ms = packets.sent_ms.min()
    for flow in range(network.flows):
        _check_not_stalled(packets, network, flow, start_ms + 1000 * network.duration_s)
    if link is not None:
        check_host_kept_up(packets, network, link)
    return packet_metrics(packets, network, start_ms, _measured_ms(packets, network, capacity))


def packet_metrics(packets: Packets, network: Network, start_ms: float, measured_ms: float) -> Outcome:
    """Pantheon's three metrics, with the throughput taken over `measured_ms`, and the timeline from `start_ms`."""
    interval = (packets.received_ms - start_ms) * TIMELINE_INTERVALS // (1000 * network.duration_s)
    bins = np.clip(interval.astype(int), 0, TIMELINE_INTERVALS - 1)
    received_bytes, received_packets, delay_sum_ms = [
        np.bincount(bins, weights, TIMELINE_INTERVALS).cumsum()
        for weights in (packets.received_bytes, None, packets.delay_ms)
    ]
    return Outcome(
        throughput_mbps=float(packets.received_bytes.sum() * 8 / 1000 / measured_ms),
        delay_p95_ms=float(np.percentile(packets.delay_ms, 95, method="nearest")),
        loss_observed=float(1 - packets.received_bytes.sum() / packets.sent_bytes.sum()),
        timeline=Timeline(network.duration_s, received_bytes, received_packets, delay_sum_ms),
    )


def _measured_ms(packets: Packets, network: Network, capacity: Trace) -> float:
    """The time that the received bytes are divided by.

    Pantheon takes it from the first receipt to the last. On a varying link that would leave out an outage at
    either end, and credit the scheme with more than the link offered, so there the whole run counts.
    """
    if capacity.is_constant:
        return float(np.ptp(packets.received_ms))
    return max(1000 * network.duration_s, float(packets.received_ms.max() - packets.sent_ms.min()))


def _check_not_stalled(packets: Packets, network: Network, flow: int, end_ms: float) -> None:
    """A sender that falls silent for good has crashed or hung, unless the network explains the silence."""
    sent_ms = packets.sent_ms[packets.sent_flow == flow]
    silence_ms = end_ms - sent_ms.max()
    # Time-outs double, so an honest wait is at most about twice as long as the flow has gone unanswered.
    last_delivered_ms = (packets.received_ms - packets.delay_ms)[packets.received_flow == flow].max(
        initial=sent_ms.min()
    )
    unanswered_ms = sent_ms.max() - last_delivered_ms
    patience_ms = max(1000 * MIN_SILENCE_S, 2 * packets.delay_ms.max(), 2 * unanswered_ms)
    if silence_ms > patience_ms:
        raise RunError("stalled", f"flow {flow + 1} sent nothing in the last {silence_ms / 1000:.1f} s")


def check_host_kept_up(packets: Packets, network: Network, link: LinkLog, max_lag_ms: float = MAX_LAG_MS) -> None:
    """Delay that neither the queue nor the propagation explains was spent waiting for a CPU."""
    sent_ms = packets.received_ms - packets.delay_ms
    if len(link.queued_ms) == 0 or link.end_ms < sent_ms.max() - 1000:
        raise RunError("truncated log", "the link's log ends before the run does")
    ticks_ms, tick_of = np.unique(link.queued_ms, return_inverse=True)
    queuing_ms = np.bincount(tick_of, link.queuing_delay_ms) / np.bincount(tick_of)
    # A packet reached the link in the first tick from its sending on in which any did.
    joined = np.minimum(np.searchsorted(ticks_ms, np.floor(sent_ms)), len(ticks_ms) - 1)
    explained_ms = queuing_ms[joined].mean() + network.delay_ms
    lag_ms = packets.delay_ms.mean() - explained_ms
    if lag_ms > max(max_lag_ms, MAX_LAG_SHARE * explained_ms):
        raise RunError(FELL_BEHIND, f"packets waited {lag_ms:.1f} ms on average for the CPU")
