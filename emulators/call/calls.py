"""The calls of one run: their state at the start, and what they measured at the end."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from emulators.base import OK, Outcome
from emulators.call import encoder
from emulators.call.caller import Caller
from emulators.call.frames import Frame
from emulators.call.playback import Frames, call_metrics, call_series
from emulators.call.viewer import Arrival, Viewer
from emulators.compiled import Array, records
from emulators.transport.flow import NEVER_MS
from scenarios.features import Floats
from scenarios.network import VIDEO, Network


class Calls(NamedTuple):
    """Both ends of some calls, with a row for each."""

    callers: Array[Caller]
    frames: Array[Array[Frame]]
    viewers: Array[Viewer]
    arrivals: Array[Array[Arrival]]


def make_calls(network: Network, senders: Any) -> Calls:
    """A call for each of these senders, which are told of it."""
    count = len(senders)
    callers, viewers = records(Caller, count), records(Viewer, count)
    callers["encoder"]["frame_interval_ms"] = 1000 / network.call_fps
    callers["encoder"]["min_kbps"] = 1000 * network.call_min_mbps
    callers["encoder"]["max_kbps"] = 1000 * network.call_max_mbps
    viewers["due_ms"] = viewers["key_request_ms"] = NEVER_MS

    senders["flow"]["wire"]["header_bytes"] = 0  # a call counts its packets whole
    source = senders["flow"]["source"]
    source["is_call"] = True
    source["min_kbps"] = 1000 * network.call_min_mbps
    source["start_kbps"] = 1000 * min(max(network.call_start_mbps, network.call_min_mbps), network.call_max_mbps)
    source["max_kbps"] = 1000 * network.call_max_mbps * encoder.OVERHEAD_FACTOR

    most_frames = math.ceil(network.duration_s * network.call_fps) + 1
    frames = records(Frame, count * most_frames).reshape(count, most_frames)
    arrivals = records(Arrival, count * most_frames).reshape(count, most_frames)
    return Calls(callers, frames, viewers, arrivals)


class CallLog(NamedTuple):
    frames: Frames
    targets_mbps: Floats  # for each frame


def call_log(calls: Calls, call: int, origin_ms: float, start_s: float) -> CallLog:
    """What a call did that joined a run after `start_s`. The run began at `origin_ms` on the ends' clock."""
    count = np.asarray(calls.callers)["queue"]["frames"][call]
    sent, arrivals = np.asarray(calls.frames)[call, :count], np.asarray(calls.arrivals)[call, :count]
    playable_ms = np.where(arrivals["is_playable"], arrivals["playable_ms"] - origin_ms, np.inf)
    frames = Frames(sent["encoded_ms"] - origin_ms, playable_ms, sent["bytes"], 1000 * start_s)
    return CallLog(frames, sent["target_kbps"] / 1000)


def with_video_metrics(outcome: Outcome, logs: list[CallLog], network: Network) -> Outcome:
    """The outcome of a run's packets, and what its viewers saw."""
    if network.workload != VIDEO or outcome.status != OK:
        return outcome
    metrics = call_metrics([log.frames for log in logs], 1000 * network.duration_s)
    return Outcome.of(outcome.metrics | metrics, outcome.timeline)


def with_video_series(outcome: Outcome, logs: list[CallLog], network: Network) -> Outcome:
    """The same for its timeline, which follows the first call."""
    if network.workload != VIDEO or outcome.timeline is None:
        return outcome
    frames, targets_mbps = logs[0]
    series = call_series(frames, 1000 * network.duration_s)
    if len(targets_mbps) > 0:
        series["target_mbps"] = np.interp(1000 * outcome.timeline.times_s, frames.encoded_ms, targets_mbps)
    return replace(outcome, timeline=outcome.timeline._replace(series={**outcome.timeline.series, **series}))
