"""A study's scenarios and runs in memory, written through to the store."""

import copy
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from loop.core.examples import Examples
from loop.core.measurements import Measurements
from loop.core.score import UNKNOWN, Labels
from loop.core.settings import Settings
from loop.core.states import Role, RunState
from loop.storage.rows import RunRow, ScenarioRow, conditions_text, parameters_fingerprint
from loop.storage.store import Store
from scenarios.features import Floats, Mask
from scenarios.network import Scenario

RunKey = tuple[int, str]
"""A scenario's id, and a scheme."""

ROLE_CODES = {role: code for code, role in enumerate(Role)}
# Of two current runs of one scheme in one scenario, the higher counts.
PRECEDENCE = {state: (state == RunState.OK, state.is_finished) for state in RunState}


class Ledger:
    """A scenario's id is its index here. Arrays over schemes have the label rule's, in its order.

    `runs` holds those of each scheme as it is now. The runs of its earlier code or parameters stay in the store,
    and come back if the edit is undone.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.space, self.rule = settings.space, settings.label
        self.rows: list[ScenarioRow] = []
        self.scenarios: list[Scenario] = []
        self.codes: Floats = np.empty((0, len(self.space.varying)))
        self.runs: dict[RunKey, RunRow] = {}
        self.run_counts: Labels = np.empty(0, int)
        self.is_finished: Mask = np.empty((0, len(self.rule.schemes)), bool)
        self._has_result, self._has_failed = self.is_finished.copy(), self.is_finished.copy()
        self._metrics: dict[str, Floats] = {}
        # What the rows say, in forms that a round need not go through them for.
        self._role_codes: Labels = np.empty(0, int)
        self._weights: Floats = np.empty(0)
        self._runs_all: Mask = np.empty(0, bool)
        self._told_rows: dict[int, ScenarioRow] = {}
        self._known_fingerprints: dict[str, dict[str, str]] = store.fact("fingerprints", {})
        self._parameters_fingerprints: dict[str, str] = {}

        self._take_scenarios(store.scenarios())
        current, outdated = self._split_by_fingerprint(store.runs())
        self._take_runs(sorted(current, key=lambda run: PRECEDENCE[run.state]))
        self.outdated: set[RunKey] = {(run.scenario, run.scheme) for run in outdated if run.state.is_finished}

    def __len__(self) -> int:
        return len(self.rows)

    def copy_without_results(self, ids: range) -> "Ledger":
        """As it would be if these scenarios had not been run or labelled. Later runs do not change the copy."""
        is_kept = ~np.isin(np.arange(len(self)), ids)
        known = copy.copy(self)
        known.rows = self.rows.copy()
        known._told_rows = {number: row for number, row in self._told_rows.items() if number not in ids}
        for number in self._told_rows.keys() - known._told_rows.keys():
            known.rows[number] = self.rows[number]._replace(told_label=None, told_candidate=None)
        known.runs = {key: run for key, run in self.runs.items() if key[0] not in ids}
        known.run_counts = self.run_counts * is_kept
        known.is_finished = self.is_finished & is_kept[:, None]
        known._has_result = self._has_result & is_kept[:, None]
        known._has_failed = self._has_failed & is_kept[:, None]
        metrics = {name: np.where(is_kept[:, None], values, np.nan) for name, values in self._metrics.items()}
        known._metrics = {name: values for name, values in metrics.items() if not np.isnan(values).all()}
        return known

    def add(self, scenarios: Sequence[Scenario], role: Role, round_number: int, /, **columns: Sequence[Any]) -> range:
        """Store new scenarios, with a value each for any other `columns` of ScenarioRow. Returns their ids."""
        ids = range(len(self), len(self) + len(scenarios))
        rows = []
        for index, scenario in enumerate(scenarios):
            row = ScenarioRow(ids[index], role, round_number, conditions_text(scenario))
            rows.append(row._replace(**{name: values[index] for name, values in columns.items()}))
        self.store.put_scenarios(rows)
        self._take_scenarios(rows)
        return ids

    def record(self, runs: Sequence[RunRow]) -> None:
        """Each run takes the place of any that its scenario had of its scheme."""
        replaced = [self.runs[key] for run in runs if (key := (run.scenario, run.scheme)) in self.runs]
        with self.store.transaction():
            self.store.delete_runs(replaced)
            self.store.put_runs(runs)
        self._take_runs(runs)

    def record_labels(self, labels: dict[int, int]) -> None:
        """Labels that were told without measurements, by scenario. They are about the present candidate."""
        for scenario, label in labels.items():
            self.rows[scenario] = self.rows[scenario]._replace(told_label=label, told_candidate=self.rule.candidate)
            self._told_rows[scenario] = self.rows[scenario]
        self.store.put_scenarios([self.rows[scenario] for scenario in labels])

    def fingerprint(self, scheme: str, is_own_run: bool) -> str:
        """Of a run that is made now. One made elsewhere did not run this machine's code, so no edit outdates it."""
        if scheme not in self._parameters_fingerprints:
            self._parameters_fingerprints[scheme] = parameters_fingerprint(self.settings.schemes.get(scheme, {}))
        of_parameters = self._parameters_fingerprints[scheme]
        with_code = self._known_fingerprints.get(scheme, {}).get(of_parameters, of_parameters)
        return with_code if is_own_run else of_parameters

    def state(self, scenario: int, scheme: str) -> RunState:
        run = self.runs.get((scenario, scheme))
        return run.state if run else RunState.PENDING

    def in_role(self, *roles: Role) -> Mask:
        return np.array([role in roles for role in ROLE_CODES])[self._role_codes]

    def runs_spent(self, *roles: Role) -> int:
        return int(self.run_counts[self.in_role(*roles)].sum())

    def failures(self) -> list[RunRow]:
        """The runs that gave no result, through the fault of the scheme or of the rig."""
        return sorted(run for run in self.runs.values() if run.cause)

    @property
    def runs_all(self) -> Mask:
        """Whether a scenario was to run every scheme whatever the results, which makes it a fair sample of them all."""
        return self._runs_all.copy()

    @property
    def measurements(self) -> Measurements:
        flows = self.space.column("flows", self.codes, 1)
        metrics = dict(sorted(self._metrics.items()))  # in an order that does not depend on which run finished first
        return Measurements(metrics, self._has_result, self._has_failed, flows)

    def told_labels(self) -> Labels:
        """A label that was told of another candidate still says this much: where that one won, this one did not."""
        labels = np.full(len(self), UNKNOWN)
        for row in self._told_rows.values():
            if row.told_candidate == self.rule.candidate:
                labels[row.id] = row.told_label
            elif row.told_label == 1 and row.told_candidate in self.rule.rivals:
                labels[row.id] = 0
        return labels

    def labels(self) -> Labels:
        """Derived afresh, so a changed rule relabels everything."""
        derived = self.rule.labels(self.measurements)
        return np.where(derived == UNKNOWN, self.told_labels(), derived)

    def winners(self) -> Labels:
        """The best scheme's index; UNKNOWN where a scheme that was not run might have been better."""
        measured = self.measurements
        is_complete = measured.is_complete
        winners = np.where(is_complete, self.rule.winners(measured), UNKNOWN)
        for row in self._told_rows.values():
            if row.told_label == 1 and row.told_candidate in self.rule.schemes and not is_complete[row.id]:
                winners[row.id] = self.rule.schemes.index(row.told_candidate)
        return winners

    def everything(self) -> Examples:
        """Every scenario, with UNKNOWN where it has no label."""
        return Examples(self.codes, self.labels(), self.measurements, self._weights.copy())

    def examples(self, *roles: Role) -> Examples:
        """The labelled scenarios of these roles, or of any."""
        everything = self.everything()
        return everything[(everything.labels != UNKNOWN) & self.in_role(*(roles or Role))]

    def for_scheme_model(self) -> Examples:
        """What the final model of the schemes learns from, with a label or without.

        Validation scenarios that may skip runs can only score the label, so this model may learn from them.
        """
        return self.everything()[self.in_role(Role.TRAINING) | (self.in_role(Role.VALIDATION) & ~self.runs_all)]

    def held_out(self) -> Examples:
        """The labelled validation scenarios whose runs no model has learned from."""
        everything = self.everything()
        is_unlearned = self.runs_all | ~self._has_result.any(axis=1)
        return everything[self.in_role(Role.VALIDATION) & (everything.labels != UNKNOWN) & is_unlearned]

    def complete_validation(self) -> Examples:
        """The validation scenarios on which a choice among all the schemes can be scored."""
        return self.everything()[self.in_role(Role.VALIDATION) & self.runs_all & self.measurements.is_complete]

    def _split_by_fingerprint(self, runs: list[RunRow]) -> tuple[list[RunRow], list[RunRow]]:
        schemes = {run.scheme for run in runs}
        accepted = {(scheme, self.fingerprint(scheme, is_own)) for scheme in schemes for is_own in (True, False)}
        current = [run for run in runs if (run.scheme, run.fingerprint) in accepted]
        outdated = [run for run in runs if (run.scheme, run.fingerprint) not in accepted]
        return current, outdated

    def _take_scenarios(self, rows: Sequence[ScenarioRow]) -> None:
        def grown(array: Any, filler: Any) -> Any:
            return np.concatenate([array, np.full((len(rows), *array.shape[1:]), filler, array.dtype)])

        scenarios = json.loads(f"[{','.join(row.conditions for row in rows)}]")
        self.rows += rows
        self.scenarios += scenarios
        self.codes = np.concatenate([self.codes, self.space.codes(scenarios)])
        self._role_codes = np.append(self._role_codes, np.array([ROLE_CODES[row.role] for row in rows], int))
        self._weights = np.append(self._weights, np.array([row.weight for row in rows], float))
        self._runs_all = np.append(self._runs_all, np.array([row.plan.runs_all for row in rows], bool))
        self._told_rows |= {row.id: row for row in rows if row.told_candidate is not None}
        self.run_counts = grown(self.run_counts, 0)
        self.is_finished = grown(self.is_finished, False)
        self._has_result = grown(self._has_result, False)
        self._has_failed = grown(self._has_failed, False)
        self._metrics = {name: grown(values, np.nan) for name, values in self._metrics.items()}

    def _take_runs(self, runs: Iterable[RunRow]) -> None:
        columns = {scheme: column for column, scheme in enumerate(self.rule.schemes)}
        for run in runs:
            key, is_finished = (run.scenario, run.scheme), run.state.is_finished
            was_finished = key in self.runs and self.runs[key].state.is_finished
            self.runs[key] = run
            if not (is_finished or was_finished):  # such as a skipped run, which leaves the arrays as they are
                continue
            self.run_counts[run.scenario] += is_finished - was_finished
            if run.scheme not in columns:
                continue
            cell = run.scenario, columns[run.scheme]
            has_result = run.state == RunState.OK and not self.rule.why_unscorable(run.metrics)
            self.is_finished[cell] = is_finished
            self._has_failed[cell] = run.state == RunState.FAILED
            self._has_result[cell] = has_result
            for name in run.metrics if has_result else ():
                if name not in self._metrics:
                    self._metrics[name] = np.full(self.is_finished.shape, np.nan)
                self._metrics[name][cell] = run.metrics[name]
