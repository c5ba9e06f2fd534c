"""What every emulator provides, and what a run yields."""

import shlex
import threading
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from scenarios.checked import Checked
from scenarios.errors import InputError
from scenarios.network import BULK, Scenario

OK = "ok"
FELL_BEHIND = "host fell behind"
BAD_ANSWER = "bad answer"
RIG_FAILED = "rig failed"
SHELL_FAILED = "shell failed"
INTERRUPTED, SKIPPED = "interrupted", "skipped"  # the run has yet to be made
CRASHED, SPUN, FLOODED = "crashed", "spun", "flooded"
# These causes lie with the host or the rig, so they say nothing about the scheme that was to be measured.
RIG_FAULTS = frozenset(
    {FELL_BEHIND, BAD_ANSWER, RIG_FAILED, SHELL_FAILED, "truncated log", "missing log", "wrong algorithm"}
)
METRICS = ("throughput_mbps", "delay_p95_ms", "loss_observed")
VIDEO_METRICS = ("video_mbps", "video_delay_p95_ms", "freeze_share")
TIMELINE_INTERVALS = 150
FLOW_PREFIX = "flow."  # before the series of what the sender keeps, as against the controller's own
BASE = "base"  # the key that makes a scheme a variant of another

SchemeParameters = Mapping[str, Mapping[str, Any]]

cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
"""The launcher sets this event to end the runs in flight."""


class EmulatorOptions(Checked):
    """What belongs to a machine and not to a study. A study never stores these, so it can run no code."""

    jobs: int | None = Field(default=None, ge=1, le=1024)
    command: tuple[str, ...] = ()
    command_timeout_s: float = Field(default=600, gt=0)
    pantheon: Path | None = None
    keep_logs: Path | None = None
    controllers: tuple[str, ...] = ()  # each FILE or NAME=FILE
    records_state: bool = False  # the timeline then has the controller's state too

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, command: Any) -> Any:
        return shlex.split(command) if isinstance(command, str) else command

    @field_validator("controllers", mode="before")
    @classmethod
    def _as_texts(cls, files: Any) -> Any:
        if isinstance(files, str | Path):
            return [str(files)]
        return [str(file) for file in files] if isinstance(files, list | tuple) else files


def features_of_parameters(parameters: SchemeParameters) -> set[str]:
    """A parameter whose value is a text follows the scenario's feature of that name."""
    values = (value for given in parameters.values() for name, value in given.items() if name != BASE)
    return {value for value in values if isinstance(value, str)}


def with_feature_values(scheme: str, given: Mapping[str, Any], scenario: Scenario) -> dict[str, Any]:
    """A scheme's parameters in one scenario."""
    values = dict(given)
    for name, value in given.items():
        if isinstance(value, str) and name != BASE:
            if value not in scenario:
                raise InputError(f"schemes.{scheme}.{name}: {value!r} is neither a number nor a feature of the space")
            values[name] = scenario[value]
    return values


class Timeline(NamedTuple):
    """Running totals at the end of each of the run's equal intervals."""

    duration_s: float
    received_bytes: NDArray[Any]
    received_packets: NDArray[Any]
    delay_sum_ms: NDArray[Any]
    # Other values, one for each interval: a call's `target_mbps`, `video_mbps` and `video_delay_ms`, and any state.
    series: Mapping[str, NDArray[Any]] = {}

    @property
    def times_s(self) -> NDArray[np.float64]:
        intervals = len(self.received_bytes)
        return (np.arange(intervals) + 0.5) * self.duration_s / intervals

    @property
    def throughput_mbps(self) -> NDArray[np.float64]:
        return np.diff(self.received_bytes, prepend=0) * 8e-6 * len(self.received_bytes) / self.duration_s

    @property
    def mean_delay_ms(self) -> NDArray[np.float64]:
        """NaN where nothing arrived."""
        packets = np.diff(self.received_packets, prepend=0)
        return np.asarray(np.diff(self.delay_sum_ms, prepend=0) / np.where(packets > 0, packets, np.nan))


@dataclass(frozen=True)
class Outcome:
    """What a run measured of the scheme under test; or, with another `status` than "ok", why it measured nothing.

    Pantheon's three metrics have fields of their own. Any others go in `other_metrics`, each with its unit in its name.
    """

    status: str = OK
    throughput_mbps: float | None = None
    delay_p95_ms: float | None = None
    loss_observed: float | None = None
    detail: str = ""
    timeline: Timeline | None = field(default=None, compare=False, repr=False)
    other_metrics: Mapping[str, float] = field(default_factory=dict)

    @staticmethod
    def of(metrics: Mapping[str, float], timeline: Timeline | None = None) -> "Outcome":
        """A good run with any metrics."""
        return Outcome(
            throughput_mbps=metrics.get("throughput_mbps"),
            delay_p95_ms=metrics.get("delay_p95_ms"),
            loss_observed=metrics.get("loss_observed"),
            timeline=timeline,
            other_metrics={name: value for name, value in metrics.items() if name not in METRICS},
        )

    def with_metrics(self, measured: Mapping[str, float], names: Iterable[str]) -> "Outcome":
        """The same outcome with these of the `measured` metrics added, if it is a good one."""
        if self.status != OK:
            return self
        return replace(self, other_metrics={**self.other_metrics, **{name: measured[name] for name in names}})

    @property
    def metrics(self) -> dict[str, float]:
        """All that was measured, by name."""
        pantheons = {name: getattr(self, name) for name in METRICS}
        return {name: value for name, value in pantheons.items() if value is not None} | dict(self.other_metrics)


class RunError(Exception):
    """A run that must not count. The arguments are the outcome's `status` and `detail`."""

    @property
    def outcome(self) -> Outcome:
        status, detail = self.args
        return Outcome(status, detail=detail)


class Cost(NamedTuple):
    cores: float  # busy while the run lasts
    seconds: float  # of wall time, generously
    deadline_s: float | None = None  # after which an attempt is ended, if it has a deadline


class Emulator(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Results of different versions are never pooled."""

    @property
    def is_real_time(self) -> bool:
        """Whether runs take their `duration_s` on the clock, and are falsified by a busy host."""

    def check(self) -> None:
        """Get ready to run, or raise an InputError that says what is missing."""

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        """What a run needs. Raises an InputError if this emulator cannot make it."""

    def run(self, scenario: Scenario, scheme: str, seed: int) -> Outcome:
        """Measure. A run that fails returns its cause; it does not raise."""


@runtime_checkable
class Fingerprinting(Protocol):
    """An emulator that can see its schemes' code. Any other tells schemes apart by their parameters alone."""

    def fingerprint(self, scheme: str, workload: str = BULK) -> str:
        """A digest of the scheme's code and parameters, which changes when its results may."""
