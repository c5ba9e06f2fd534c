"""Finds the place in a study of each result that was measured elsewhere, and tells it to the loop."""

from collections import defaultdict
from collections.abc import Sequence

from emulators.base import OK, Outcome
from loop.core.states import LABEL_ONLY, Role, RunState
from loop.engine.closed_loop import Loop, RunResult
from loop.engine.told_checks import all_within, asked_scenario, check_run, refuse_misnamed_schemes
from loop.engine.told_tables import Told
from loop.engine.wanted import open_scenarios
from loop.storage.ledger import Ledger, RunKey
from loop.storage.rows import conditions_text
from scenarios.errors import InputError, located
from scenarios.network import Scenario


def take(loop: Loop, told: Sequence[Told]) -> int:
    """Store all of it or, after an InputError, none. Returns how many runs and labels were new."""
    ledger = loop.ledger
    refuse_misnamed_schemes(ledger.rule.schemes, told)
    placement = Placement(ledger)
    spelt = all_within(ledger.space, told)
    # Good results go first, so that a failure never takes a place that one of them could fill.
    for item in sorted(told, key=lambda item: item.outcome.status != OK):
        with located(item.place):
            if item.scenario_id is None:
                scenario = spelt[item.conditions]
            else:
                scenario = asked_scenario(ledger, item.scenario_id, item.scenario)
            check_run(ledger.settings, item, scenario)
            placement.place(item, scenario)

    is_between_rounds = bool(ledger.store.rounds()) and not open_scenarios(ledger)
    round_number = max((row.round for row in ledger.rows), default=0) + is_between_rounds
    origins = placement.new_origins
    roles = [Role.TRAINING if origin is None else Role.REPEAT for origin in origins]
    results = [_result(ledger, key, outcome) for key, outcome in placement.outcomes.items()]
    with ledger.store.transaction():
        plans = [LABEL_ONLY] * len(origins)
        ledger.add(placement.new_scenarios, Role.TRAINING, round_number, role=roles, repeat_of=origins, plan=plans)
        loop.tell(results, placement.labels)
    return len(results) + len(placement.labels)


def _result(ledger: Ledger, key: RunKey, outcome: Outcome) -> RunResult:
    """A run that only gains metrics keeps its origin."""
    if ledger.state(*key) == RunState.OK:
        stored = ledger.runs[key]
        return RunResult(*key, outcome, stored.emulator, stored.version, stored.seed)
    return RunResult(*key, outcome, ledger.settings.emulator)


class Placement:
    """Where told results are to go. A scenario and its repeats are its *copies*, and each has a place for each scheme.

    A result that is there already counts once, and gains any new metrics. A good one replaces a failed or an
    interrupted one. A second good one goes to a repeat, which is added if need be. A failure only fills an empty place.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.outcomes: dict[RunKey, Outcome] = {}
        self.labels: dict[int, int] = {}
        self.new_scenarios: list[Scenario] = []
        self.new_origins: list[int | None] = []  # the scenario that each repeats
        self._ledger = ledger
        self._labelled_now: set[int] = set()
        self._copies: dict[str, list[int]] = defaultdict(list)
        for row in ledger.rows:
            self._copies[row.conditions].append(row.id)

    def place(self, item: Told, scenario: Scenario) -> None:
        copies = self._copies[conditions_text(scenario)]
        if not copies:
            self._add_copy(scenario, copies)
        own = copies[0] if item.scenario_id is None else item.scenario_id
        if item.scheme is None:
            self._place_label(own, item.label or 0)
            return
        is_asked = item.scenario_id is not None and self._may_fill(own, item.scheme, item.outcome)
        holders = [] if is_asked else [copy for copy in (own, *copies) if self._holds(copy, item.scheme, item.outcome)]
        if holders:
            _, known = self._occupant(holders[0], item.scheme)
            if item.outcome.metrics.keys() - known.keys():
                self.outcomes[holders[0], item.scheme] = Outcome.of(known | item.outcome.metrics)
            return
        free = [copy for copy in (own, *copies) if self._may_fill(copy, item.scheme, item.outcome)]
        if free:
            self.outcomes[free[0], item.scheme] = item.outcome
        elif item.outcome.status == OK:
            self.outcomes[self._add_copy(scenario, copies), item.scheme] = item.outcome

    def _place_label(self, scenario: int, label: int) -> None:
        if scenario in self._labelled_now and self._label_of(scenario) != label:
            raise InputError("label: an earlier row gives this scenario the other label")
        self._labelled_now.add(scenario)
        if self._label_of(scenario) != label:
            self.labels[scenario] = label

    def _label_of(self, scenario: int) -> int | None:
        if scenario in self.labels or scenario >= len(self._ledger):
            return self.labels.get(scenario)
        row = self._ledger.rows[scenario]
        return row.told_label if row.told_candidate == self._ledger.rule.candidate else None

    def _add_copy(self, scenario: Scenario, copies: list[int]) -> int:
        self.new_origins.append(copies[0] if copies else None)
        copies.append(len(self._ledger) + len(self.new_scenarios))
        self.new_scenarios.append(scenario)
        return copies[-1]

    def _occupant(self, scenario: int, scheme: str) -> tuple[str, dict[str, float]]:
        """The status and the metrics of what is in a place."""
        found = self.outcomes.get((scenario, scheme)) or self._ledger.runs.get((scenario, scheme))
        return (found.status, dict(found.metrics)) if found else (RunState.SKIPPED, {})

    def _holds(self, scenario: int, scheme: str, outcome: Outcome) -> bool:
        """The same run may be told again with more columns, or with fewer."""
        status, metrics = self._occupant(scenario, scheme)
        shared = metrics.keys() & outcome.metrics.keys()
        return status == outcome.status and all(metrics[name] == outcome.metrics[name] for name in shared)

    def _may_fill(self, scenario: int, scheme: str, outcome: Outcome) -> bool:
        status, _ = self._occupant(scenario, scheme)
        if outcome.status == OK:
            return status != OK
        return status != outcome.status and not RunState.of(status).is_finished
