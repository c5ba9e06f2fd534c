"""Checks that a run's logs and figures come from the network that the metadata describes.

Pantheon writes its metadata before it runs, so a folder that is used twice can hold the logs of another network.
"""

import math

import numpy as np

from emulators.base import Outcome
from emulators.pantheon.commands import Setup
from emulators.pantheon.metadata import METADATA
from emulators.real.packets import Packets
from scenarios.errors import InputError
from scenarios.network import MAX_QUEUE_PACKETS, Network
from scenarios.traces import MBPS_AT_ONE_PER_MS, Trace

CLOCK_ERROR_MS = 2
HOST_DELAY_MS = 5
START_ERROR_S = 2.0  # of a flow's start and end
RATE_ERROR = 0.05
LOSS_SIGMAS = 5
HOST_LOSS = 0.005  # a busy host loses a few packets of its own
_SETUP_PARTS = {
    "data_trace": "the data trace",
    "ack_trace": "the ACK trace",
    "data_queue": "the queue",
    "ack_queue": "the ACK queue",
    "inner": "before the link,",
    "outer": "after the link,",
}


def check_setup(logged: Setup, stated: Setup) -> None:
    differing = [part for part in _SETUP_PARTS if getattr(logged, part) != getattr(stated, part)]
    if differing:
        shown = [f"{_SETUP_PARTS[part]} {getattr(logged, part)}, not {getattr(stated, part)}" for part in differing]
        raise _contradiction(f"mm-link logged {'; '.join(shown)}")


def check_flows(packets: Packets, network: Network) -> None:
    """The number of flows, when each starts, and how long they last."""
    if (flows := int(packets.sent_flow.max()) + 1) > network.flows:
        raise _contradiction(f"{flows} flows ran, not {network.flows}")
    sent_s = (packets.sent_ms - packets.sent_ms.min()) / 1000
    if sent_s.max() > network.duration_s + START_ERROR_S:
        raise _contradiction(f"the run lasted {sent_s.max():.0f} s, not {network.duration_s:g}")
    last_start_s = sent_s[packets.sent_flow == flows - 1].min()
    if abs(last_start_s - network.flow_start_s(flows - 1)) > START_ERROR_S:
        raise _contradiction(f"flow {flows} started at {last_start_s:.0f} s, not {network.flow_start_s(flows - 1):g}")


def check_path(packets: Packets, network: Network, capacity: Trace) -> None:
    """The delay, the queue and the loss, for a run of which mm-link's own account is missing."""
    if len(packets.delay_ms) == 0:
        return
    least_ms = packets.delay_ms.min()
    # The first packet finds an empty queue, and may need two opportunities.
    slack_ms = 2 * capacity.longest_gap_ms + HOST_DELAY_MS
    if not network.delay_ms - CLOCK_ERROR_MS <= least_ms <= network.delay_ms + slack_ms:
        raise _contradiction(f"the quickest packet took {least_ms:.0f} ms on a path of {network.delay_ms} ms")

    if capacity.is_constant:
        queuing_ms = np.percentile(packets.delay_ms, 95) - network.delay_ms
        full_queue_ms = network.queue_limit_packets * MBPS_AT_ONE_PER_MS / capacity.mean_rate_mbps
        if queuing_ms > 1.5 * full_queue_ms + slack_ms:
            raise _contradiction(f"packets waited {queuing_ms:.0f} ms in a queue that holds {full_queue_ms:.0f} ms")

    # Packets keep their order, so those sent before the last one to arrive are no longer in flight.
    settled = int((packets.sent_ms <= (packets.received_ms - packets.delay_ms).max() + 0.01).sum())
    lost = max(0, settled - len(packets.received_ms))
    expected = settled * network.loss_rate
    noise = LOSS_SIGMAS * math.sqrt(expected)
    never_drops = network.queue_limit_packets == MAX_QUEUE_PACKETS
    if lost < expected - noise or (never_drops and lost > expected + noise + HOST_LOSS * settled + LOSS_SIGMAS):
        raise _contradiction(f"{lost:,} of {settled:,} packets were lost, at a loss rate of {network.loss_rate:g}")


def check_figures(figures: Outcome, network: Network) -> None:
    """Pantheon's own analysis, for a run whose packets are not logged."""
    delay_ms, throughput_mbps = figures.metrics["delay_p95_ms"], figures.metrics["throughput_mbps"]
    if delay_ms < network.delay_ms - CLOCK_ERROR_MS:
        raise _contradiction(f"the 95th-percentile delay is {delay_ms:.0f} ms on a path of {network.delay_ms} ms")
    if throughput_mbps > (1 + RATE_ERROR) * network.mean_rate_mbps:
        raise InputError(f"a throughput of {throughput_mbps:.4g} contradicts a link of {network.mean_rate_mbps} Mbit/s")


def _contradiction(evidence: str) -> InputError:
    return InputError(f"the logs contradict {METADATA}: {evidence}; correct that file, or run Pantheon again")
