"""One scenario over time."""

from collections.abc import Sequence

from emulators.base import Outcome
from loop.results.report.figures import Figure, by_scheme, log_axis, quantity, table
from scenarios.errors import InputError
from scenarios.network import Scenario
from scenarios.wording import amount, scheme_name, term


def timeline_figure(scenario: Scenario, outcomes: Sequence[tuple[str, Outcome]]) -> Figure:
    timelines = {scheme: outcome.timeline for scheme, outcome in outcomes if outcome.timeline}
    if not timelines:
        raise InputError("--plot: every run failed, so there is nothing to draw")
    rows = []
    for scheme, timeline in timelines.items():
        names = [scheme_name(scheme)] * len(timeline.times_s)
        delay_ms = timeline.mean_delay_ms.clip(min=0.1)
        rows += table(scheme=names, time=timeline.times_s, throughput=timeline.throughput_mbps, delay=delay_ms)[
            "values"
        ]
    shared = {"x": quantity("time", "time (s)", scale={"nice": False}), "color": by_scheme(list(timelines))}
    heights = (quantity("throughput", "throughput (Mbit/s)"), log_axis("delay", "mean one-way delay (ms)", padding=6))
    return {
        "title": {
            "text": ", ".join(f"{term(name)[0]} {amount(name, value)}" for name, value in scenario.items()),
            "fontWeight": "normal",
        },
        "data": {"values": rows},
        "vconcat": [
            {"width": 640, "height": 200, "mark": {"type": "line", "size": 1.5}, "encoding": shared | {"y": y}}
            for y in heights
        ],
    }
