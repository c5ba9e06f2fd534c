"""What the viewer of a call gets, from the times at which its frames were encoded and became playable.

Every emulator measures a call through this module. The delay is the age of the picture, as in Sprout (Winstein,
Sivaraman and Balakrishnan, NSDI 2013): no scheme gains by holding frames back or by dropping them.
"""

from typing import NamedTuple

import numpy as np

from emulators.base import TIMELINE_INTERVALS
from scenarios.features import Floats

WARM_UP_MS = 1000.0  # the delay and the freezes are counted from here on
FREEZE_MS = 200.0


class Frames(NamedTuple):
    """A call's encoded frames, in order. Times count from the start of the call."""

    encoded_ms: Floats
    playable_ms: Floats  # when it, and all that it depends on, had arrived; infinite if that never happened
    bytes: Floats
    start_ms: float = 0.0  # of a call that joins later than the first


class Pictures(NamedTuple):
    """The stretches of time in which one frame is the newest playable one. Together they cover the call."""

    from_ms: Floats
    until_ms: Floats
    encoded_ms: Floats


def call_metrics(calls: list[Frames], duration_ms: float) -> dict[str, float]:
    """Of one call, or of several that share a link: their bitrates are added, and their moments are pooled."""
    played_bytes = sum(frames.bytes[frames.playable_ms <= duration_ms].sum() for frames in calls)
    pictures_of_calls = [_pictures(frames, duration_ms) for frames in calls]
    pictures = Pictures(*np.hstack(pictures_of_calls))
    warm_ms = [frames.start_ms + min(WARM_UP_MS, (duration_ms - frames.start_ms) / 2) for frames in calls]
    counted_from_ms = np.maximum(pictures.from_ms, np.repeat(warm_ms, [len(own.from_ms) for own in pictures_of_calls]))
    counted_ms = np.maximum(pictures.until_ms - counted_from_ms, 0.0)
    is_freeze = pictures.until_ms - pictures.from_ms > FREEZE_MS
    return {
        "video_mbps": float(played_bytes * 8 / 1000 / duration_ms),
        "video_delay_p95_ms": _quantile_of_ramps(counted_from_ms - pictures.encoded_ms, counted_ms, 0.95),
        "freeze_share": float(counted_ms[is_freeze].sum() / counted_ms.sum()),
    }


def call_series(frames: Frames, duration_ms: float) -> dict[str, Floats]:
    """The bitrate that became playable in each interval of a timeline, and the picture's greatest age in it."""
    edges_ms = np.linspace(0, duration_ms, TIMELINE_INTERVALS + 1)
    is_played = frames.playable_ms <= duration_ms
    played_bytes, _ = np.histogram(frames.playable_ms[is_played], edges_ms, weights=frames.bytes[is_played])

    # The age peaks just before a new picture, or at the end of an interval.
    pictures = _pictures(frames, duration_ms)
    shown_at_end = np.searchsorted(pictures.until_ms, edges_ms[1:])
    age_ms = edges_ms[1:] - pictures.encoded_ms[shown_at_end]
    ends_in = np.clip(np.searchsorted(edges_ms, pictures.until_ms) - 1, 0, None)
    np.maximum.at(age_ms, ends_in, pictures.until_ms - pictures.encoded_ms)
    return {"video_mbps": played_bytes * 8 / 1000 / edges_ms[1], "video_delay_ms": age_ms}


def _pictures(frames: Frames, duration_ms: float) -> Pictures:
    """Until a first frame is playable, the picture is as old as the call."""
    is_played = frames.playable_ms <= duration_ms
    order = np.argsort(frames.playable_ms[is_played], kind="stable")
    changes_ms = frames.playable_ms[is_played][order]
    newest_ms = np.maximum.accumulate(frames.encoded_ms[is_played][order])
    return Pictures(
        from_ms=np.append(frames.start_ms, changes_ms),
        until_ms=np.append(changes_ms, duration_ms),
        encoded_ms=np.append(frames.start_ms, newest_ms),
    )


def _quantile_of_ramps(starts: Floats, lengths: Floats, quantile: float) -> float:
    """The quantile over time of a sawtooth, each of whose ramps rises from `starts` with slope 1 for `lengths`.

    The time spent below a level is piecewise linear in the level, with a knot at each end of each ramp.
    """
    knots = np.concatenate([starts, starts + lengths])
    order = np.argsort(knots, kind="stable")
    ramps_crossing = np.where(order < len(starts), 1, -1).cumsum()
    time_below = np.append(0.0, (ramps_crossing[:-1] * np.diff(knots[order])).cumsum())
    return float(np.interp(quantile * time_below[-1], time_below, knots[order]))
