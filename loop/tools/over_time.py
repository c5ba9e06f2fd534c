"""What `emulate` shows of one scenario over time: a plot, and the same values as a table."""

import math
from collections.abc import Sequence
from pathlib import Path

from emulators.base import FLOW_PREFIX, Outcome, Timeline
from scenarios.checked import listed
from scenarios.errors import InputError, located, unknown
from scenarios.features import Floats
from scenarios.network import Scenario
from scenarios.rows import Rows

CALL_SERIES = ("target_mbps", "video_mbps", "video_delay_ms")


class OverTime:
    """`state` names fields of a controller's state, or of its flow. Without any, the table has them all."""

    def __init__(self, plot: str | Path | None, series: str | Path | None, state: str | Sequence[str]) -> None:
        self.plot, self._series = plot, series
        self._fields = listed(state if isinstance(state, str) else ",".join(state))
        if self._fields and not self.paths:
            raise InputError("--state needs --plot or --series, to show it in")
        if plot:
            from loop.results.report.figures import require_figure_path

            require_figure_path(Path(plot))

    @property
    def paths(self) -> dict[str, str | Path]:
        """By option."""
        return {option: path for option, path in (("--plot", self.plot), ("--series", self._series)) if path}

    @property
    def needs_state(self) -> bool:
        return bool(self._fields or self._series)

    def write(self, scenario: Scenario, outcomes: Sequence[tuple[str, Outcome]]) -> None:
        timelines = {scheme: outcome.timeline for scheme, outcome in outcomes if outcome.timeline}
        states = {scheme: self._state_of(timeline) for scheme, timeline in timelines.items()}
        for field in self._fields:
            if not any(field in state for state in states.values()):
                known = {name.removeprefix(FLOW_PREFIX) for timeline in timelines.values() for name in timeline.series}
                with located("--state"):
                    raise unknown("field", field, sorted(known - set(CALL_SERIES)))
        if self._series:
            _table(timelines, states).write(self._series)
        if self.plot:
            from loop.results.report.figures import save_figure
            from loop.results.report.timeline import timeline_figure

            save_figure(timeline_figure(scenario, outcomes, states if self._fields else None), Path(self.plot))

    def _state_of(self, timeline: Timeline) -> dict[str, Floats]:
        """A plain name means the controller's own field, or else the flow's."""
        series = {name.lower(): values for name, values in timeline.series.items()}
        if not self._fields:
            return {name: values for name, values in series.items() if name not in CALL_SERIES}
        found = {field: series.get(field, series.get(FLOW_PREFIX + field)) for field in self._fields}
        return {field: values for field, values in found.items() if values is not None}


def _table(timelines: dict[str, Timeline], states: dict[str, dict[str, Floats]]) -> Rows:
    """A row for each scheme and interval."""
    records = []
    for scheme, timeline in timelines.items():
        columns = {
            "time_s": timeline.times_s.round(6),
            "throughput_mbps": timeline.throughput_mbps,
            "mean_delay_ms": timeline.mean_delay_ms,
        }
        columns |= {name: timeline.series[name] for name in CALL_SERIES if name in timeline.series}
        columns |= {f"state.{name}" if name in (*columns, "scheme") else name: v for name, v in states[scheme].items()}
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            cells = [None if math.isnan(value) else value for value in values]
            records.append({"scheme": scheme, **dict(zip(columns, cells, strict=True))})
    names = list(dict.fromkeys(name for record in records for name in record))
    return Rows({name: [record.get(name) for record in records] for name in names})
