"""One scenario over time."""

from collections.abc import Mapping, Sequence

import numpy as np

from emulators.base import Outcome, Timeline
from loop.results.report.figures import Figure, by_scheme, log_axis, quantity, table
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.network import Scenario
from scenarios.wording import amount, scheme_name, term

SMOOTHING_S = 0.5  # an interval holds only a few frames, and their count would make the bitrate jagged


def timeline_figure(
    scenario: Scenario,
    outcomes: Sequence[tuple[str, Outcome]],
    states: Mapping[str, Mapping[str, Floats]] | None = None,
) -> Figure:
    """Throughput and delay. For a call: the encoder's target, the bitrate that is played, and the picture's age.

    `states` adds a panel for each field that it has for any scheme.
    """
    states = states or {}
    fields = list(dict.fromkeys(field for state in states.values() for field in state))
    timelines = {scheme: outcome.timeline for scheme, outcome in outcomes if outcome.timeline}
    if not timelines:
        raise InputError("--plot: every run failed, so there is nothing to draw")
    is_call = all("video_mbps" in timeline.series for timeline in timelines.values())
    rows = []
    for scheme, timeline in timelines.items():
        columns = _call_columns(timeline) if is_call else _bulk_columns(timeline)
        columns |= {f"state{fields.index(field)}": values for field, values in states.get(scheme, {}).items()}
        rows += table(scheme=[scheme_name(scheme)] * len(timeline.times_s), time=timeline.times_s, **columns)["values"]

    if is_call:
        heights = [
            quantity("target", "encoder's target (Mbit/s)"),
            quantity("throughput", "playable video (Mbit/s)"),
            log_axis("delay", "age of the picture (ms)", padding=6),
        ]
    else:
        heights = [
            quantity("throughput", "throughput (Mbit/s)"),
            log_axis("delay", "mean one-way delay (ms)", padding=6),
        ]
    heights += [quantity(f"state{number}", field) for number, field in enumerate(fields)]
    shared = {"x": quantity("time", "time (s)", scale={"nice": False}), "color": by_scheme(list(timelines))}
    panel = {"width": 640, "height": 150 if len(heights) > 2 else 200, "mark": {"type": "line", "size": 1.5}}
    conditions = {name: value for name, value in scenario.items() if name != "workload"}
    return {
        "title": {
            "text": ", ".join(f"{term(name)[0]} {amount(name, value)}" for name, value in conditions.items()),
            "fontWeight": "normal",
        },
        "data": {"values": rows},
        "vconcat": [panel | {"encoding": shared | {"y": y}} for y in heights],
    }


def _bulk_columns(timeline: Timeline) -> dict[str, Floats]:
    return {"throughput": timeline.throughput_mbps, "delay": timeline.mean_delay_ms.clip(min=0.1)}


def _call_columns(timeline: Timeline) -> dict[str, Floats]:
    series = timeline.series
    count = len(timeline.times_s)
    no_target = np.full(count, np.nan)
    window = np.ones(round(SMOOTHING_S * count / timeline.duration_s) // 2 * 2 + 1)
    return {
        "target": series.get("target_mbps", no_target),
        "throughput": np.convolve(series["video_mbps"], window, "same") / np.convolve(np.ones(count), window, "same"),
        "delay": series["video_delay_ms"].clip(min=0.1),
    }
