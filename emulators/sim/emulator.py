"""Sets a network up for the packet loop, and reads the outcome."""

import statistics
from typing import Any, NamedTuple

from emulators.base import (
    INTERRUPTED,
    OK,
    TIMELINE_INTERVALS,
    Cost,
    Outcome,
    RunError,
    SchemeParameters,
    Timeline,
    cancellation,
)
from emulators.call.calls import CallLog, call_log, carries_call, make_calls, with_video_metrics, with_video_series
from emulators.compiled import records
from emulators.sim.engine import Interval, Path, advance
from emulators.sim.queues import DISCIPLINES
from emulators.sim.rings import Rings
from emulators.transport.catalog import resolved_parameters
from emulators.transport.endpoints import Endpoints, copy_endpoints, make_endpoints
from emulators.transport.fingerprint import controller_fingerprint
from scenarios.network import BULK, VIDEO, Network, Scenario

HOST_LATENCY_MS = 0.3  # what Mahimahi's processes add to a one-way delay on an idle link
MAX_PASSES = 9
PACKETS_FOR_PASSES = 120_000
TICKS_PER_PACKET = 4  # that cost as much to simulate
SETTLED = 0.02  # passes that differ by less show that chance plays little part
DECIDING_METRICS = {BULK: ("throughput_mbps", "delay_p95_ms"), VIDEO: ("video_mbps", "video_delay_p95_ms")}


class Pass(NamedTuple):
    """One simulation."""

    outcome: Outcome
    packets: int  # that its queue took in
    calls: list[CallLog]


class Sim:
    name = "sim"
    version = "1"  # Raise it with any change that moves a result, so that studies do not mix the two.
    is_real_time = False

    def __init__(self, parameters: SchemeParameters | None = None, max_passes: int = MAX_PASSES) -> None:
        self._max_passes = max_passes
        self._parameters = parameters or {}
        self._wanted: set[tuple[str, str]] = set()  # the schemes and workloads whose cost has been asked
        for scheme, given in self._parameters.items():
            resolved_parameters(scheme, given)

    def fingerprint(self, scheme: str, workload: str = BULK) -> str:
        return controller_fingerprint(scheme, self._parameters.get(scheme, {}))

    def check(self) -> None:
        """Nothing can be missing. This compiles or loads the packet loop and the schemes, before workers start."""
        for scheme, workload in sorted(self._wanted or [("cubic", BULK)]):
            self.run({"rate_mbps": 1, "delay_ms": 1, "duration_s": 1, "workload": workload}, scheme, 0)

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        network = Network.parse(scenario)
        if (scheme, network.workload) not in self._wanted:
            resolved_parameters(scheme, {})
            self._wanted.add((scheme, network.workload))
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
        passes = [self._pass(network, scheme, seed)]
        affordable = PACKETS_FOR_PASSES // (passes[0].packets + round(1000 * network.duration_s) // TICKS_PER_PACKET)
        while len(passes) < min(affordable, self._max_passes) and not _are_alike(passes, network):
            passes.append(self._pass(network, scheme, seed + (len(passes) << 32)))
        good = [each for each in passes if each.outcome.status == OK]
        if not good:
            return passes[0].outcome
        metrics = [each.outcome.metrics for each in good]
        medians = {name: statistics.median(own[name] for own in metrics) for name in metrics[0]}
        _, delay = DECIDING_METRICS[network.workload]
        typical = min(good, key=lambda each: abs(each.outcome.metrics[delay] - medians[delay]))
        return with_video_series(Outcome.of(medians, typical.outcome.timeline), typical.calls, network)

    def _pass(self, network: Network, scheme: str, seed: int) -> Pass:
        flows = [self._endpoints_of(scheme)] * network.flows
        flows += [self._endpoints_of("cubic")] * network.competing_flows
        endpoints = copy_endpoints(flows)
        senders, receivers = endpoints.senders, endpoints.receivers
        calls = make_calls(network, senders[: network.flows]) if carries_call(network, scheme) else None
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
        intervals = records(Interval, TIMELINE_INTERVALS)
        links = network.data_link.opportunities, network.ack_link.opportunities
        rings = Rings(network, paths, senders)

        cancelled = cancellation.get()
        while not advance(
            paths, *links, rings.packets, rings.acks, senders, rings.histories, receivers, intervals, calls
        ):
            if cancelled and cancelled.is_set():
                raise RunError(INTERRUPTED, "the run was called off")
            rings.make_room()

        tally, packets = paths["tally"][0], int(paths["queue"]["end"][0])
        span_ms = int(tally["last_receipt_ms"] - tally["first_receipt_ms"])
        if span_ms == 0:
            return Pass(
                Outcome("no packets", detail="the run ended before two packets had crossed the link"), packets, []
            )
        # Pantheon measures from the first receipt to the last. On a trace that would leave out an outage at
        # either end, and credit the scheme with more than the link offered, so there the whole run counts.
        is_constant = network.trace is None or network.data_link.is_constant
        measured_ms = span_ms if is_constant else 1000 * network.duration_s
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
        logs = (
            [call_log(calls, flow, 0.0, network.flow_start_s(flow)) for flow in range(network.flows)] if calls else []
        )
        return Pass(with_video_metrics(outcome, logs, network), packets, logs)

    def _endpoints_of(self, scheme: str) -> Endpoints:
        return make_endpoints(scheme, self._parameters.get(scheme, {}))


def _are_alike(passes: list[Pass], network: Network) -> bool:
    metrics = [[each.outcome.metrics.get(name, 0.0) for each in passes] for name in DECIDING_METRICS[network.workload]]
    return len(passes) >= 2 and all(max(values) <= min(values) * (1 + SETTLED) for values in metrics)


def _fill(record: Any, **values: Any) -> None:
    for field, value in values.items():
        record[field] = value
