"""What answers the loop's `ask` in a comparison: an emulator behind a cache, or a table's held-back rows."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from emulators.launch import Launcher
from loop.core.examples import Examples
from loop.core.score import UNKNOWN, Labels
from loop.core.states import Role
from loop.engine.closed_loop import Loop, RunResult
from loop.engine.failure_watch import FailureWatch
from loop.engine.launching import launch
from loop.engine.wanted import WantedRun, wanted_run
from loop.learning.strategies.base import TableView
from loop.storage.rows import conditions_text
from loop.tools.advice.dataset import Dataset
from loop.tools.compare.plan import Plan
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.network import Scenario
from scenarios.sampling import sample

TABLE_SHARES = (0.4, 0.2)  # to start with and to test on; the rest is the pool


class Split(NamedTuple):
    """One repeat's scenarios, which every strategy gets."""

    start: Floats
    pool: Floats
    test: Examples
    start_labels: Labels | None = None  # a table's, which need no runs
    table: TableView | None = None


class Arena(Protocol):
    def split(self, repeat: int) -> Split: ...

    def answer(self, loop: Loop, wanted: Sequence[WantedRun]) -> None:
        """Tell the loop what came of the runs that it wants."""


class Emulated:
    """Each run is made once, whichever strategies and repeats ask for it. The cache is a loop that is only told."""

    def __init__(self, cache: Loop, launcher: Launcher, plan: Plan) -> None:
        self._cache, self._launcher, self._plan = cache, launcher, plan
        self._ids = {row.conditions: row.id for row in reversed(cache.ledger.rows)}
        self._watch = FailureWatch(cache.ledger, launcher)

    def split(self, repeat: int) -> Split:
        settings, plan = self._cache.ledger.settings, self._plan
        test = sample(settings.domain, plan.test, np.random.default_rng([settings.seed, 0]))
        own = sample(settings.domain, plan.start + plan.pool, np.random.default_rng([settings.seed, 1, repeat]), test)
        test_ids = self._ids_of(settings.space.scenarios(test))
        self._make([(scenario, scheme) for scenario in test_ids for scheme in settings.label.schemes])
        tested = self._cache.ledger.everything()[np.array(test_ids)]
        return Split(own[: plan.start], own[plan.start :], tested[tested.labels != UNKNOWN])

    def answer(self, loop: Loop, wanted: Sequence[WantedRun]) -> None:
        ids = self._ids_of([run.scenario for run in wanted])
        keys = [(scenario, run.scheme) for scenario, run in zip(ids, wanted, strict=True)]
        self._make(keys)
        cached = [self._cache.ledger.runs[key] for key in keys]
        loop.tell(
            [
                RunResult(run.scenario_id, run.scheme, row.outcome, row.emulator, row.version, row.seed)
                for run, row in zip(wanted, cached, strict=True)
            ]
        )

    def _ids_of(self, scenarios: Sequence[Scenario]) -> list[int]:
        texts = [conditions_text(scenario) for scenario in scenarios]
        new = {text: scenario for text, scenario in zip(texts, scenarios, strict=True) if text not in self._ids}
        self._ids |= zip(new, self._cache.ledger.add(list(new.values()), Role.TRAINING, 0), strict=True)
        return [self._ids[text] for text in texts]

    def _make(self, keys: Sequence[tuple[int, str]]) -> None:
        cache = self._cache
        missing = [wanted_run(cache.ledger, *key) for key in keys if not cache.ledger.state(*key).is_finished]
        for results in launch(self._launcher, missing, cache.progress):
            cache.tell(results)
            if message := self._watch.complaint(result.key for result in results):
                raise InputError(message)


def split_rows(labels: Labels, rng: np.random.Generator) -> list[Labels]:
    """The rows of the start, the test set and the pool. Every class is split alike, and has a row in the start."""
    shuffled = rng.permutation(len(labels))
    positions = np.empty(len(labels))
    for label in np.unique(labels):
        rows = shuffled[labels[shuffled] == label]
        positions[rows] = np.arange(len(rows)) / len(rows)
    parts = np.searchsorted(np.cumsum(TABLE_SHARES), positions[shuffled], side="right")
    return [shuffled[parts == part] for part in range(3)]


class Tabled:
    """Only the table's own rows have labels."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self._dataset, self._seed = dataset, seed
        self._pool_labels: dict[str, int] = {}

    def split(self, repeat: int) -> Split:
        examples = self._dataset.examples
        parts = split_rows(examples.labels, np.random.default_rng([self._seed, repeat]))
        start, test, pool = (examples[rows] for rows in parts)
        pool_texts = map(conditions_text, self._dataset.space.scenarios(pool.codes))
        self._pool_labels = dict(zip(pool_texts, pool.labels.tolist(), strict=True))
        return Split(start.codes, pool.codes, test, start.labels, self._dataset.view())

    def answer(self, loop: Loop, wanted: Sequence[WantedRun]) -> None:
        loop.tell(labels={run.scenario_id: self._pool_labels[conditions_text(run.scenario)] for run in wanted})
