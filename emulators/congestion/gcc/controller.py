"""The scheme `gcc`: the encoder's target is the lower of the delay-based and the loss-based estimate."""

from pydantic import Field

from emulators.compiled import compiled, inlined
from emulators.congestion.gcc import aimd, loss_limit, loss_model, overuse, probing, pushback, throughput, trend
from emulators.transport.flow import NEVER_MS, Controller, Flow, Report, Wire
from scenarios.checked import Checked

TIMER_MS = 25.0
BURST_MS = 40.0
SILENCE_MS = 2000.0  # after this long without feedback, the delay filter starts afresh
LEAST_PROBE_SHARE = 0.85  # of the throughput; a lower result is not believed
HOPELESS_RTT_MS = 3000.0  # beyond it, the estimate falls by a fifth each second


class Parameters(Checked):
    beta: float = Field(default=0.85, gt=0, lt=1)  # of the throughput, to which over-use cuts the estimate
    pacing_factor: float = Field(default=1.1, ge=1, le=100)
    accepted_queue_ms: float = Field(default=350.0, ge=0)  # that the congestion window allows for


class Gcc:
    parameters: Parameters
    trend: trend.Trend
    detector: overuse.Detector
    throughput: throughput.Throughput
    delay_based: aimd.Aimd
    probing: probing.Probing
    loss_model: loss_model.LossModel
    loss_based: loss_limit.LossLimit
    pushback: pushback.Pushback

    estimate_kbps: float
    heard_ms: float  # when the last report came,
    rtt_ms: float  # and its round-trip time
    backed_off_ms: float


@compiled
def on_start(gcc: Gcc, flow: Flow, now_ms: float) -> None:
    gcc.estimate_kbps = gcc.delay_based.kbps = gcc.delay_based.throughput_kbps = flow.source.start_kbps
    gcc.heard_ms = gcc.backed_off_ms = now_ms
    loss_limit.start(gcc.loss_based)
    probing.start(gcc.probing, flow, now_ms)
    flow.cwnd_bytes = NEVER_MS
    on_wake(gcc, flow, now_ms)


@compiled
def on_wake(gcc: Gcc, flow: Flow, now_ms: float) -> None:
    flow.wake_ms = now_ms + TIMER_MS
    _combine_estimates(gcc, flow, now_ms)
    _steer_call(gcc, flow)


@compiled
def on_sent(gcc: Gcc, flow: Flow, now_ms: float) -> None:
    if probing.rate_kbps(gcc.probing) > 0:
        probing.count_sent(gcc.probing, flow)
    _steer_call(gcc, flow)


@compiled
def on_report(gcc: Gcc, flow: Flow, report: Report) -> None:
    loss_model.add_report(gcc.loss_model, report)
    if report.is_lost:
        return
    if gcc.trend.groups == 0 or report.now_ms - gcc.heard_ms > SILENCE_MS:
        gcc.trend.groups = 0
        overuse.reset(gcc.detector, report.arrival_ms)
    gcc.heard_ms = report.now_ms
    gcc.rtt_ms = report.now_ms - report.sent_ms
    gcc.pushback.longest_rtt_ms = max(gcc.pushback.longest_rtt_ms, gcc.rtt_ms)
    throughput.add_arrival(gcc.throughput, report)
    probing.add_arrival(gcc.probing, report)
    if trend.add_arrival(gcc.trend, report):
        overuse.detect(gcc.detector, gcc.trend, report.arrival_ms)


@compiled
def on_feedback(gcc: Gcc, flow: Flow, now_ms: float) -> None:
    pushback.close_message(gcc.pushback)
    throughput.measure(gcc.throughput)
    _update_delay_based(gcc, flow, now_ms)
    if loss_model.close_observation(gcc.loss_model):
        loss_limit.update(gcc.loss_based, gcc.loss_model, gcc.delay_based.kbps, gcc.throughput.kbps)
    _combine_estimates(gcc, flow, now_ms)

    is_loss_limited = loss_limit.is_ready(gcc.loss_model) and gcc.loss_based.state != loss_limit.UNLIMITED
    if gcc.detector.usage == overuse.NORMAL and not is_loss_limited:
        probing.follow_up(gcc.probing, flow, gcc.estimate_kbps, now_ms)
    _steer_call(gcc, flow)


@inlined
def _update_delay_based(gcc: Gcc, flow: Flow, now_ms: float) -> None:
    """A probe's result replaces the estimate, unless the queue is growing."""
    delay_based, usage, throughput_kbps = gcc.delay_based, gcc.detector.usage, gcc.throughput.kbps
    probed_kbps, gcc.probing.result_kbps = gcc.probing.result_kbps, 0.0
    if probed_kbps > 0 and usage != overuse.OVERUSE:
        least_kbps = min(delay_based.kbps, LEAST_PROBE_SHARE * throughput_kbps)
        aimd.jump_to(delay_based, max(probed_kbps, least_kbps), now_ms)
    else:
        aimd.steer(delay_based, usage, throughput_kbps, gcc.parameters.beta, flow.srtt_ms, now_ms)
    delay_based.kbps = max(delay_based.kbps, flow.source.min_kbps)


@inlined
def _combine_estimates(gcc: Gcc, flow: Flow, now_ms: float) -> None:
    least_rtt_ms = gcc.rtt_ms + max(flow.last_sent_ms - gcc.heard_ms, 0.0)
    kbps = gcc.estimate_kbps
    if least_rtt_ms <= HOPELESS_RTT_MS:
        kbps = gcc.loss_based.kbps if loss_limit.is_ready(gcc.loss_model) else gcc.delay_based.kbps
    elif now_ms - gcc.backed_off_ms >= 1000:
        gcc.backed_off_ms = now_ms
        kbps *= 0.8
    gcc.estimate_kbps = max(min(kbps, gcc.delay_based.kbps), flow.source.min_kbps)


@compiled
def _steer_call(gcc: Gcc, flow: Flow) -> None:
    pushback.steer(gcc.pushback, flow.in_flight_bytes, gcc.estimate_kbps, gcc.parameters.accepted_queue_ms)
    flow.skip_every_frames = pushback.skip_every_frames(gcc.pushback, gcc.estimate_kbps, flow.source.min_kbps)
    flow.target_kbps = gcc.estimate_kbps

    probe_kbps = probing.rate_kbps(gcc.probing)
    if probe_kbps > 0:
        flow.pacing_ms_per_byte = 8 / probe_kbps
        flow.padding_kbps = probe_kbps
        flow.burst_ms = 0.0
    else:
        is_testing_rise = loss_limit.is_ready(gcc.loss_model) and gcc.loss_based.state == loss_limit.INCREASING
        flow.pacing_ms_per_byte = 8 / (gcc.parameters.pacing_factor * gcc.estimate_kbps)
        flow.padding_kbps = gcc.pushback.share * gcc.estimate_kbps if is_testing_rise else 0.0
        flow.burst_ms = BURST_MS


# Transport-wide feedback (draft-holmer-rmcat-transport-wide-cc-extensions), at a fixed interval.
WIRE = Wire(
    payload_bytes=1200,
    header_bytes=0,
    ack_bytes=74,
    ack_spacing_ms=62.0,
    reorder_packets=1,
    min_timeout_ms=NEVER_MS,
    shakes_hands=False,
    reports_each_packet=True,
)
CONTROLLER = Controller(
    "gcc",
    WIRE,
    Gcc,
    on_start,
    on_sent=on_sent,
    on_wake=on_wake,
    on_report=on_report,
    on_feedback=on_feedback,
    parameters=Parameters(),
    is_for_video=True,
)
