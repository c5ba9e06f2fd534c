"""A call's metrics, and the checks that the host carried it."""

from dataclasses import replace
from typing import Any

from emulators.base import FELL_BEHIND, Outcome, RunError
from emulators.call.playback import call_metrics, call_series
from emulators.real.packets import LinkLog, check_host_kept_up, packet_metrics
from emulators.real.tap import match
from emulators.webrtc.record import CallRecord
from scenarios.network import Network

# libwebrtc logs this when a frame is still waiting for the encoder as the next one comes.
ENCODER_WAS_BUSY = "dropped due to that the encoder is blocked"
# Packets leave in bursts, while their browser is still busy. This is a tenth of the usual time between frames.
MAX_LAG_MS = 3.0
MAX_PAUSE_MS = 100.0
MAX_MISSED_SHARE = 0.03
FORGIVEN_FRAMES = 3  # the counts are read at no exact moment, and the encoder's start holds a frame up


def judge_call(record: CallRecord, sent: Any, received: Any, network: Network, link: LinkLog) -> Outcome:
    """Raises a RunError if packets waited for the CPU. Silence is no fault: a download can starve a call."""
    duration_ms = 1000 * network.duration_s
    sent, received = (
        seen[(seen["time_ms"] >= record.start_ms) & (seen["time_ms"] <= record.start_ms + duration_ms)]
        for seen in (sent, received)
    )
    packets = match(sent, received, flows=1)
    if len(packets.received_ms) == 0:
        raise RunError("no packets", "the call ended before a packet had crossed the link")
    check_host_kept_up(packets, network, link, MAX_LAG_MS)

    outcome = packet_metrics(packets, network, record.start_ms, duration_ms)
    assert outcome.timeline
    series = call_series(record.played, duration_ms) | {"target_mbps": record.target_series(duration_ms)}
    return replace(
        outcome,
        other_metrics=call_metrics([record.played], duration_ms),
        timeline=outcome.timeline._replace(series=series),
    )


def check_no_pause(pause_ms: float) -> None:
    """One pause of the whole host, as a virtual machine may have, costs few frames but would count as a freeze."""
    if pause_ms > MAX_PAUSE_MS:
        raise RunError(FELL_BEHIND, f"the host stood still for {pause_ms:.0f} ms")


def check_encoder_kept_up(record: CallRecord, sender_log: str, fps: float) -> None:
    """Only frames that were lost for want of CPU count, and not those that the controller chose to skip."""
    stats = record.stats
    if stats["cpu_limited_s"][-1] > 0:
        raise RunError(FELL_BEHIND, "Chromium lowered the resolution for want of CPU")
    due = fps * (stats["time_ms"][-1] - stats["time_ms"][0]) / 1000
    captured = stats["frames_captured"][-1] - stats["frames_captured"][0]
    missed = due - captured + sender_log.count(ENCODER_WAS_BUSY)
    if missed > MAX_MISSED_SHARE * due + FORGIVEN_FRAMES:
        raise RunError(FELL_BEHIND, f"{missed:.0f} of {due:.0f} frames were lost before the encoder for want of CPU")
