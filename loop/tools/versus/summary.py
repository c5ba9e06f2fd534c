"""What `versus` has found. Differences are the new scheme's score less the old one's, in natural logarithms."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from loop.core.settings import Settings
from loop.storage.rows import RunRow
from loop.tools.experiment.intervals import Difference
from scenarios.features import Choice, Varying
from scenarios.network import Scenario, Value
from scenarios.region import Box
from scenarios.space import Space
from scenarios.wording import describe


class Region(NamedTuple):
    box: Box
    share: float  # of the space or the sessions
    difference: Difference  # the mean over fresh networks in it


class Finding(NamedTuple):
    """A network in which the new scheme does worse, or fails."""

    scenario: Scenario
    difference: Difference  # on fresh seeds
    emulator: str  # that measured it
    example: tuple[RunRow, RunRow]  # the new scheme's run and the old one's: a failure if there is one, else typical
    failure: str | None
    region: Region | None = None  # None if none around it is confirmed
    simulated: Difference | None = None  # if another emulator has measured it since
    command: str = ""
    plot: Path | None = None


@dataclass(frozen=True)
class Verdict:
    new: str
    old: str
    settings: Settings
    searched_on: str
    confirmed_on: str
    difference: Difference
    better_share: float  # of the random networks, by more than a near tie
    worse_share: float
    findings: list[Finding]  # failures first, and then the worst
    unconfirmed: list[Finding]  # confirmed on the simulator, but not on the other emulator
    tried_networks: int
    new_failures: int  # runs
    old_failures: int
    unmeasured_pairs: int  # both schemes failed, or the rig did
    has_ended_early: bool  # because the new scheme kept failing
    runs: int
    fail_above_percent: float | None

    @property
    def breaches(self) -> list[Finding]:
        """The findings that fail the gate: a failure, or a loss whose whole interval is past the limit."""
        if self.fail_above_percent is None:
            return []
        limit = loss_of_percent(self.fail_above_percent)
        return [finding for finding in self.findings if finding.failure or finding.difference.high < -limit]


def loss_of_percent(percent: float) -> float:
    """How far a score's logarithm falls if the score falls by so many per cent."""
    return -math.log1p(-percent / 100) if percent < 100 else math.inf


def finding_data(finding: Finding, space: Space) -> dict[str, Any]:
    region, (new_run, old_run) = finding.region, finding.example
    region_data = region and {
        "words": describe(space, region.box),
        "bounds": {name: _bounds(space.varying[name], *ends) for name, ends in region.box.items()},
        "share": region.share,
        **region.difference.as_data(),
    }
    return {
        "scenario": dict(finding.scenario),
        **finding.difference.as_data(),
        "emulator": finding.emulator,
        "failure": finding.failure,
        "region": region_data,
        "simulated": finding.simulated and finding.simulated.as_data(),
        "example": {"seed": new_run.seed, "new": dict(new_run.metrics), "old": dict(old_run.metrics)},
        "command": finding.command,
        "plot": finding.plot and str(finding.plot),
    }


def _bounds(feature: Varying, low: float, high: float) -> list[Value]:
    """A range's two ends, or the choices that are inside."""
    return list(feature.choices[int(low) : int(high) + 1]) if isinstance(feature, Choice) else [low, high]
