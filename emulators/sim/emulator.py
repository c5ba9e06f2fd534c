"""Sets a network up for the packet loop, and reads the outcome."""

import statistics
from typing import Any

import numpy as np

from emulators.base import (
    INTERRUPTED,
    METRICS,
    OK,
    TIMELINE_INTERVALS,
    Cost,
    Outcome,
    RunError,
    SchemeParameters,
    Timeline,
    cancellation,
)
from emulators.compiled import records
from emulators.sim.engine import Interval, Path, advance
from emulators.sim.queues import DISCIPLINES
from emulators.sim.rings import Rings
from emulators.transport.endpoints import Endpoints, make_endpoints
from emulators.transport.fingerprint import controller_fingerprint
from scenarios.network import Network, Scenario

HOST_LATENCY_MS = 0.3  # what Mahimahi's processes add to a one-way delay on an idle link
MAX_PASSES = 9
PACKETS_FOR_PASSES = 120_000
TICKS_PER_PACKET = 4  # that cost as much to simulate
SETTLED = 0.02  # passes that differ by less show that chance plays little part


class Sim:
    name = "sim"
    version = "1"  # Raise it with any change that moves a result, so that studies do not mix the two.
    is_real_time = False

    def __init__(self, parameters: SchemeParameters | None = None, max_passes: int = MAX_PASSES) -> None:
        self._max_passes = max_passes
        self._parameters = parameters or {}
        self._endpoints = {scheme: make_endpoints(scheme, given) for scheme, given in self._parameters.items()}

    def fingerprint(self, scheme: str) -> str:
        return controller_fingerprint(scheme, self._parameters.get(scheme, {}))

    def check(self) -> None:
        """Nothing can be missing; this compiles the packet loop, or loads it, before workers start."""
        self.run({"rate_mbps": 1, "delay_ms": 1, "duration_s": 1}, "cubic", 0)

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        self._endpoints_of(scheme)
        network = Network.parse(scenario)
        return Cost(cores=1.0, seconds=network.duration_s * (network.mean_rate_mbps + 30) * 4e-6)

    def run(self, scenario: Scenario, scheme: str, seed: int) -> Outcome:
        """The median of several passes, as far as they are cheap.

        One pass is as noisy as a real run, so two noises would part it from one. The median predicts it better.
        """
        try:
            return self._median_of_passes(Network.parse(scenario), scheme, seed)
        except RunError as error:
            return error.outcome

    def _median_of_passes(self, network: Network, scheme: str, seed: int) -> Outcome:
        first, packets = self._pass(network, scheme, seed)
        affordable = PACKETS_FOR_PASSES // (packets + round(1000 * network.duration_s) // TICKS_PER_PACKET)
        passes = [first]
        while len(passes) < min(affordable, self._max_passes) and not _are_alike(passes):
            passes.append(self._pass(network, scheme, seed + (len(passes) << 32))[0])
        passes = [outcome for outcome in passes if outcome.status == OK] or passes
        if len(passes) == 1 or passes[0].status != OK:
            return passes[0]
        medians = {name: statistics.median(outcome.metrics[name] for outcome in passes) for name in passes[0].metrics}
        typical = min(passes, key=lambda outcome: abs(outcome.metrics["delay_p95_ms"] - medians["delay_p95_ms"]))
        return Outcome.of(medians, typical.timeline)

    def _pass(self, network: Network, scheme: str, seed: int) -> tuple[Outcome, int]:
        """One simulation, and the packets that its queue took in."""
        flows = [self._endpoints_of(scheme)] * network.flows
        flows += [self._endpoints_of("cubic")] * network.competing_flows
        senders = _copies([flow.sender for flow in flows])
        senders["flow"]["wake_ms"] = [1000 * network.flow_start_s(flow) for flow in range(len(flows))]
        paths = records(Path, 1)
        _fill(
            paths,
            delay_ms=network.delay_ms,
            loss_rate=network.loss_rate,
            duration_ms=round(1000 * network.duration_s),
            measured_flows=network.flows,
        )
        paths["random"]["state"] = seed % 2**63
        paths["queue"]["discipline"] = DISCIPLINES.index(network.queue)
        receivers = _copies([flow.receiver for flow in flows])
        intervals = records(Interval, TIMELINE_INTERVALS)
        links = network.data_link.opportunities, network.ack_link.opportunities
        rings = Rings(network, paths, senders)

        cancelled = cancellation.get()
        while not advance(paths, *links, rings.packets, rings.acks, senders, rings.histories, receivers, intervals):
            if cancelled and cancelled.is_set():
                raise RunError(INTERRUPTED, "the run was called off")
            rings.make_room()

        tally, packets = paths["tally"][0], int(paths["queue"]["end"][0])
        span_ms = int(tally["last_receipt_ms"] - tally["first_receipt_ms"])
        if span_ms == 0:
            return Outcome("no packets", detail="the run ended before two packets had crossed the link"), packets
        # Pantheon measures from the first receipt to the last. On a trace that would leave out an outage at
        # either end, and credit the scheme with more than the link offered, so there the whole run counts.
        measured_ms = 1000 * network.duration_s if not network.data_link.is_constant else span_ms
        outcome = Outcome(
            throughput_mbps=int(tally["received_bytes"]) * 8 / 1000 / measured_ms,
            delay_p95_ms=float(paths["delay_p95_ms"][0]) + HOST_LATENCY_MS,
            loss_observed=1 - int(tally["received_bytes"]) / int(tally["sent_bytes"]),
            timeline=Timeline(
                network.duration_s,
                intervals["received_bytes"],
                intervals["received_packets"],
                intervals["delay_sum_ms"],
            ),
        )
        return outcome, packets

    def _endpoints_of(self, scheme: str) -> Endpoints:
        if scheme not in self._endpoints:
            self._endpoints[scheme] = make_endpoints(scheme, {})
        return self._endpoints[scheme]


def _are_alike(passes: list[Outcome]) -> bool:
    metrics = [[getattr(outcome, name) or 0.0 for outcome in passes] for name in METRICS[:2]]
    return len(passes) >= 2 and all(max(values) <= min(values) * (1 + SETTLED) for values in metrics)


def _copies(templates: list[Any]) -> Any:
    """One array of these records. Joining their bytes is a hundred times faster than `np.concatenate`."""
    return np.frombuffer(bytearray().join(template.tobytes() for template in templates), templates[0].dtype)


def _fill(record: Any, **values: Any) -> None:
    for field, value in values.items():
        record[field] = value
