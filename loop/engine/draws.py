"""What the loops share that measure given scenarios instead of training a model."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from emulators.launch import Launcher
from loop.core.measurements import Measurements
from loop.core.progress import Progress
from loop.core.states import LABEL_ONLY, Role, RunState
from loop.engine.closed_loop import Loop
from loop.engine.wanted import WantedRun
from loop.storage.ledger import Ledger
from loop.storage.rows import RunRow, conditions_text
from scenarios.features import Floats
from scenarios.network import Scenario


class Drawn(Protocol):
    @property
    def draw(self) -> int: ...

    @property
    def scenario(self) -> Scenario: ...


class DrawLoop(Loop):
    """A scenario is stored under the number of its draw, as its round, so one network may be drawn many times."""

    def __init__(self, ledger: Ledger, launcher: Launcher, progress: Progress) -> None:
        super().__init__(ledger, progress=progress)
        self.launcher = launcher
        self._ids = {(row.round, row.conditions): row.id for row in ledger.rows}

    def follow_ups(self, scenarios: Sequence[int]) -> list[WantedRun]:
        return []

    def run_differences(self, new: Sequence[RunRow], old: Sequence[RunRow]) -> Floats:
        """Each new run's score less that of the old one, as if there were no others. NaN if the runs cannot tell."""
        rule, every = self.ledger.rule, self.ledger.measurements
        pairs = list(zip(new, old, strict=True))
        rows = np.array([[run.scenario for run in pair] for pair in pairs], int).reshape(-1, 2)
        columns = np.array([[rule.schemes.index(run.scheme) for run in pair] for pair in pairs], int).reshape(-1, 2)

        # A pair is scored as a scenario of three schemes, one of which was not run. The first gets the tie margin,
        # so that place is for the candidate, unless it meets itself.
        is_candidate = columns == 0
        places = np.where(is_candidate & ~is_candidate[:, ::-1], 0, [1, 2])

        def placed(values: NDArray[Any], filler: Any) -> NDArray[Any]:
            cells = np.full((len(pairs), 3), filler)
            np.put_along_axis(cells, places, values[rows, columns], axis=1)
            return cells

        paired = Measurements(
            metrics={name: placed(values, np.nan) for name, values in every.metrics.items()},
            has_result=placed(every.has_result, False),
            has_failed=placed(every.has_failed, False),
            flows=every.flows[rows[:, 0]],
        )
        new_scores, old_scores = np.take_along_axis(rule.scores(paired), places, axis=1).T
        return np.asarray(new_scores - old_scores)

    def _enter(self, draws: Iterable[Drawn]) -> None:
        """Store those that are new."""
        if fresh := {key: drawn for drawn in draws if (key := _key(drawn)) not in self._ids}:
            scenarios, numbers = [drawn.scenario for drawn in fresh.values()], [drawn.draw for drawn in fresh.values()]
            ids = self.ledger.add(scenarios, Role.VALIDATION, 0, round=numbers, plan=[LABEL_ONLY] * len(fresh))
            self._ids |= dict(zip(fresh, ids, strict=True))

    def _is_entered(self, drawn: Drawn) -> bool:
        return _key(drawn) in self._ids

    def _id_of(self, drawn: Drawn) -> int:
        return self._ids[_key(drawn)]

    def _ask_again(self, runs: Iterable[RunRow]) -> list[RunRow]:
        """Mark the failures among these runs as interrupted, and return them as they were."""
        failed = [run for run in runs if run.state.is_failure]
        self.ledger.record([run._replace(state=RunState.INTERRUPTED) for run in failed])
        return failed


def _key(drawn: Drawn) -> tuple[int, str]:
    return drawn.draw, conditions_text(drawn.scenario)
