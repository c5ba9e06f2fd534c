"""The rows of a store, as the rest of the code sees them. docs/store.md describes the format."""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

from emulators.base import Outcome
from loop.core.states import EVERY_SCHEME, Role, RunPlan, RunState
from scenarios.network import Scenario

ELSEWHERE = "elsewhere"  # the emulator's version for runs that were told or imported


class ScenarioRow(NamedTuple):
    id: int
    role: Role
    round: int  # the round that chose it; 0 for the first batch
    conditions: str  # as `conditions_text` writes them
    region: int | None = None  # an index into that round's regions
    weight: float = 1.0
    repeat_of: int | None = None
    plan: RunPlan = EVERY_SCHEME
    told_label: int | None = None
    told_candidate: str | None = None  # the scheme that the told label is about


class RunRow(NamedTuple):
    scenario: int
    scheme: str
    fingerprint: str
    emulator: str
    version: str
    seed: int | None
    state: RunState
    cause: str = ""  # why there is no result
    metrics: Mapping[str, float] = {}
    detail: str = ""

    @property
    def status(self) -> str:
        """As tables give it: "ok", "skipped", "interrupted", or the cause of a failure."""
        return self.cause or self.state.value

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.metrics) if self.state == RunState.OK else Outcome(self.status, detail=self.detail)


def conditions_text(scenario: Scenario) -> str:
    """The stored form of a scenario, equal for equal scenarios."""
    plain = {name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in scenario.items()}
    return json.dumps(plain, sort_keys=True)


def parameters_fingerprint(parameters: Mapping[str, float | str]) -> str:
    """The fingerprint of a scheme whose code cannot be seen."""
    plain = {name: value if isinstance(value, str) else float(value) for name, value in parameters.items()}
    text = json.dumps(plain, sort_keys=True)
    return f"parameters-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
