"""The start-up: short bursts at rising rates, each of which measures the link, until one of them fills it."""

from typing import Annotated

from emulators.compiled import Array, compiled, inlined
from emulators.transport.flow import Flow, Report

FIRST_FACTORS = (3.0, 6.0)  # of the start rate
FURTHER_FACTOR = 2.0
FURTHER_ABOVE_SHARE = 0.7  # of the last probe's rate
PATIENCE_MS = 1000.0
PROBE_MS = 15.0
PROBE_PACKETS = 5
ENOUGH_SHARE = 0.8  # of a probe must arrive
FULL_LINK_SHARE = 0.9  # if less than this of a probe's rate comes through, the link was full
MAX_PROBES = 16


class Probing:
    """Probes `sending` to `planned` have yet to leave, and `measuring` is the one whose reports come in."""

    planned: int
    sending: int
    measuring: int
    planned_ms: float
    has_finished: bool
    rates_kbps: Annotated[Array[float], MAX_PROBES]
    first_seqs: Annotated[Array[int], MAX_PROBES]
    last_seqs: Annotated[Array[int], MAX_PROBES]
    start_bytes: int  # what the flow had sent before the probe that is leaving

    packets: int
    bytes: int
    first_bytes: int
    first_sent_ms: float
    first_arrival_ms: float
    result_kbps: float  # 0 if there is no new one


@compiled
def start(probing: Probing, flow: Flow, now_ms: float) -> None:
    for factor in FIRST_FACTORS:
        _plan(probing, flow, factor * flow.source.start_kbps, now_ms)


@compiled
def follow_up(probing: Probing, flow: Flow, estimate_kbps: float, now_ms: float) -> None:
    """Probe at twice an estimate that has come close to the last probe's rate."""
    probing.has_finished |= now_ms - probing.planned_ms > PATIENCE_MS
    if not probing.has_finished and estimate_kbps > FURTHER_ABOVE_SHARE * probing.rates_kbps[probing.planned - 1]:
        _plan(probing, flow, FURTHER_FACTOR * estimate_kbps, now_ms)


@inlined
def rate_kbps(probing: Probing) -> float:
    """Of the probe that is leaving, or 0."""
    return probing.rates_kbps[probing.sending] if probing.sending < probing.planned else 0.0


@compiled
def count_sent(probing: Probing, flow: Flow) -> None:
    """Call for each packet while a probe is leaving."""
    probe = probing.sending
    if probing.first_seqs[probe] == 0:
        probing.first_seqs[probe] = flow.sent_packets
    probing.last_seqs[probe] = flow.sent_packets
    has_packets = flow.sent_packets - probing.first_seqs[probe] + 1 >= PROBE_PACKETS
    if has_packets and flow.sent_bytes - probing.start_bytes >= _least_bytes(probing, probe):
        probing.sending += 1
        probing.start_bytes = flow.sent_bytes


@inlined
def add_arrival(probing: Probing, report: Report) -> None:
    while probing.measuring < probing.sending and report.seq > probing.last_seqs[probing.measuring]:
        probing.measuring += 1
        probing.packets = probing.bytes = 0
    if probing.measuring < probing.planned and 0 < probing.first_seqs[probing.measuring] <= report.seq:
        _measure(probing, report)


@compiled
def _measure(probing: Probing, report: Report) -> None:
    if probing.packets == 0:
        probing.first_bytes = report.bytes
        probing.first_sent_ms = report.sent_ms
        probing.first_arrival_ms = report.arrival_ms
    probing.packets += 1
    probing.bytes += report.bytes
    has_packets = probing.packets >= ENOUGH_SHARE * PROBE_PACKETS
    has_bytes = probing.bytes >= ENOUGH_SHARE * _least_bytes(probing, probing.measuring)
    sending_ms = report.sent_ms - probing.first_sent_ms
    receiving_ms = report.arrival_ms - probing.first_arrival_ms
    if not (has_packets and has_bytes and sending_ms > 0 and 0 < receiving_ms <= PATIENCE_MS):
        return
    sent_kbps = (probing.bytes - report.bytes) * 8 / sending_ms
    received_kbps = (probing.bytes - probing.first_bytes) * 8 / receiving_ms
    if received_kbps < FULL_LINK_SHARE * sent_kbps:
        probing.result_kbps = 0.95 * received_kbps
    elif received_kbps <= 2 * sent_kbps:  # any faster, and the packets were bunched on the way
        probing.result_kbps = min(sent_kbps, received_kbps)


@inlined
def _least_bytes(probing: Probing, probe: int) -> float:
    return probing.rates_kbps[probe] * PROBE_MS / 8


@compiled
def _plan(probing: Probing, flow: Flow, kbps: float, now_ms: float) -> None:
    ceiling_kbps = 2 * flow.source.max_kbps
    if probing.sending == probing.planned:
        probing.start_bytes = flow.sent_bytes
    probing.rates_kbps[probing.planned] = min(kbps, ceiling_kbps)
    probing.planned += 1
    probing.planned_ms = now_ms
    probing.has_finished = kbps >= ceiling_kbps or probing.planned == MAX_PROBES - 1
