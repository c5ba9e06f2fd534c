"""A study's scenarios and runs in memory, written through to the store, and what is still to be run."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from emulators.base import OK
from loop.core.examples import Examples
from loop.core.score import UNKNOWN, Labels
from loop.core.settings import Settings
from loop.storage.store import RunRow, ScenarioRow, Store
from scenarios.features import Floats, Mask
from scenarios.network import Scenario

TRAINING, VALIDATION, REPEAT = "training", "validation", "repeat"
SKIPPED = "skipped"
ELSEWHERE = "elsewhere"  # the version of runs that were told or imported


def key_of(scenario: Scenario) -> str:
    """The stored form of a scenario, equal for equal scenarios."""
    plain = {name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in scenario.items()}
    return json.dumps(plain, sort_keys=True)


class Ledger:
    """A scenario's id is its index here. Measurements are (scenarios, the label rule's schemes)."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.space, self.rule = store, settings.space, settings.label
        self.rows: list[ScenarioRow] = []
        self.scenarios: list[Scenario] = []
        self.runs: dict[tuple[int, str], RunRow] = {}
        self.codes: Floats = np.empty((0, len(self.space.varying)))
        self.throughput_mbps: Floats = np.empty((0, len(self.rule.schemes)))
        self.delay_ms = self.throughput_mbps.copy()
        self.has_failed: Mask = np.empty(0, bool)
        self.run_counts: Labels = np.empty(0, int)
        self._take_scenarios(store.scenarios())
        self._take_runs(store.runs())

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, scenarios: Sequence[Scenario], role: str, round_number: int, /, **columns: Sequence[Any]) -> range:
        """Store new scenarios, with a value each for any other `columns` of ScenarioRow. Returns their ids."""
        ids = range(len(self), len(self) + len(scenarios))
        rows = [
            ScenarioRow(ids[i], role, round_number, key_of(scenario))._replace(**{k: v[i] for k, v in columns.items()})
            for i, scenario in enumerate(scenarios)
        ]
        self.store.put_scenarios(rows)
        self._take_scenarios(rows)
        return ids

    def record(self, runs: Sequence[RunRow]) -> None:
        self.store.put_runs(runs)
        self._take_runs(runs)

    def tell_label(self, scenario: int, label: int) -> None:
        self.rows[scenario] = self.rows[scenario]._replace(told_label=label)
        self.store.put_scenarios([self.rows[scenario]])

    def in_role(self, *roles: str) -> Mask:
        return np.array([row.role in roles for row in self.rows], dtype=bool)

    def runs_spent(self, *roles: str) -> int:
        return int(self.run_counts[self.in_role(*roles)].sum())

    def labels(self) -> Labels:
        """Derived afresh, so a changed rule relabels everything. A scenario with a failed run has none."""
        derived = self.rule.labels(self.throughput_mbps, self.delay_ms, self.space.column("flows", self.codes, 1))
        told = np.array([UNKNOWN if row.told_label is None else row.told_label for row in self.rows], dtype=int)
        return np.where((derived == UNKNOWN) | self.has_failed, told, derived)

    def winners(self) -> Labels:
        """The best scheme's index; UNKNOWN where a scheme that was not run might have been better."""
        winners = self.rule.winners(self.throughput_mbps, self.delay_ms, self.space.column("flows", self.codes, 1))
        return np.where(np.isnan(self.throughput_mbps).any(axis=1), np.where(self.labels() == 1, 0, UNKNOWN), winners)

    def examples(self, rows: Any = slice(None)) -> Examples:
        """Those of `rows` that have a label."""
        weights = np.array([row.weight for row in self.rows])
        chosen = Examples(self.codes, self.labels(), self.throughput_mbps, self.delay_ms, weights)[rows]
        return chosen[chosen.labels != UNKNOWN]

    def unfinished(self) -> list[int]:
        """The scenarios that need more runs."""
        is_unsettled = self.labels() == UNKNOWN
        is_incomplete = np.isnan(self.throughput_mbps).any(axis=1) & ~self.has_failed
        return [
            row.id
            for row in (self.rows[index] for index in np.flatnonzero(is_incomplete))
            if is_unsettled[row.id] or (row.run_order is None and row.told_label is None)
        ]

    def missing_schemes(self, scenario: int) -> list[str]:
        order = json.loads(self.rows[scenario].run_order or "[]")
        schemes = dict.fromkeys([self.rule.candidate, *(s for s in order if s in self.rule.rivals), *self.rule.rivals])
        return [s for s in schemes if (scenario, s) not in self.runs or self.runs[scenario, s].status == SKIPPED]

    def next_runs(self, max_runs: float = math.inf, max_training: float = math.inf) -> list[tuple[int, str]]:
        """The runs to make now. A scenario is begun only if the budget could pay for all of its runs."""
        runs_left = max_runs - int(self.run_counts.sum())
        is_over_budget = self.in_role(TRAINING) & (np.cumsum(self.in_role(TRAINING)) > max_training)
        wanted = []
        for scenario in self.unfinished():
            if is_over_budget[scenario]:
                continue
            schemes = self.missing_schemes(scenario)
            runs_left -= len(schemes)
            if runs_left < 0:
                break
            if self.rows[scenario].run_order is not None:
                # The candidate alone never settles a label, so a rival goes with it.
                schemes = schemes[: 2 if schemes[0] == self.rule.candidate else 1]
            wanted += [(scenario, scheme) for scheme in schemes]
        return wanted

    def note_skipped(self, emulator: str) -> None:
        """Record the runs that settled labels have made needless."""
        is_settled = (self.labels() != UNKNOWN) & np.isnan(self.throughput_mbps).any(axis=1)
        self.record([
            RunRow(scenario, scheme, emulator, "", None, SKIPPED)
            for scenario in np.flatnonzero(is_settled).tolist()
            if self.rows[scenario].run_order is not None
            for scheme in self.rule.schemes
            if (scenario, scheme) not in self.runs
        ])  # fmt: skip

    def failures(self) -> list[RunRow]:
        return [run for _, run in sorted(self.runs.items()) if run.status not in (OK, SKIPPED)]

    def _take_scenarios(self, rows: Sequence[ScenarioRow]) -> None:
        scenarios = json.loads(f"[{','.join(row.conditions for row in rows)}]")
        self.rows += rows
        self.scenarios += scenarios
        self.codes = np.concatenate([self.codes, self.space.codes(scenarios)])
        unmeasured = np.full((len(rows), len(self.rule.schemes)), np.nan)
        self.throughput_mbps = np.concatenate([self.throughput_mbps, unmeasured])
        self.delay_ms = np.concatenate([self.delay_ms, unmeasured])
        self.has_failed = np.concatenate([self.has_failed, np.zeros(len(rows), bool)])
        self.run_counts = np.concatenate([self.run_counts, np.zeros(len(rows), int)])

    def _take_runs(self, runs: Iterable[RunRow]) -> None:
        columns = {scheme: column for column, scheme in enumerate(self.rule.schemes)}
        for run in runs:
            self.runs[run.scenario, run.scheme] = run
            if run.status == SKIPPED:
                continue
            self.run_counts[run.scenario] += 1
            if run.scheme in columns and run.status == OK:
                self.throughput_mbps[run.scenario, columns[run.scheme]] = run.throughput_mbps
                self.delay_ms[run.scenario, columns[run.scheme]] = run.delay_p95_ms
            elif run.scheme in columns:
                self.has_failed[run.scenario] = True
