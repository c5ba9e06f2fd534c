"""Where compared strategies get their labels: an emulator, or a table's held-back rows."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from emulators.launch import Launcher
from loop.core.examples import Examples
from loop.core.progress import Progress
from loop.core.settings import Settings
from loop.engine.launching import label_pending
from loop.storage.ledger import TRAINING, Ledger, key_of
from loop.tools.advice.dataset import Dataset
from loop.tools.compare.plan import Plan
from scenarios.features import Floats
from scenarios.sampling import sample

TABLE_SHARES = (0.4, 0.2)  # to start with and to test on; the rest is the pool


class Split(NamedTuple):
    start: Examples
    start_runs: int
    pool: Floats
    test: Examples


class Arena(Protocol):
    def split(self, repeat: int) -> Split: ...

    def label(self, codes: Floats, orders: Sequence[str | None] | None = None) -> tuple[Examples, int]:
        """The examples, and the runs that they would cost a study. `orders` lets needless runs be skipped."""


class Emulated:
    """Each scenario is emulated once, whichever strategies and repeats ask for it."""

    def __init__(self, ledger: Ledger, launcher: Launcher, settings: Settings, plan: Plan, progress: Progress) -> None:
        self._ledger, self._launcher, self._progress = ledger, launcher, progress
        self._settings, self._plan = settings, plan
        self._ids = {(row.conditions, row.run_order): row.id for row in ledger.rows}

    def split(self, repeat: int) -> Split:
        domain, seed, plan = self._settings.domain, self._settings.seed, self._plan
        test = sample(domain, plan.test, np.random.default_rng([seed, 0]))
        own = sample(domain, plan.start + plan.pool, np.random.default_rng([seed, 1, repeat]), test)
        return Split(*self.label(own[: plan.start]), own[plan.start :], self.label(test)[0])

    def label(self, codes: Floats, orders: Sequence[str | None] | None = None) -> tuple[Examples, int]:
        ledger = self._ledger
        scenarios = ledger.space.scenarios(codes)
        keys = [(key_of(s), order) for s, order in zip(scenarios, orders or [None] * len(codes), strict=True)]
        new = [index for index, key in enumerate(keys) if key not in self._ids]
        ids = ledger.add([scenarios[index] for index in new], TRAINING, 0, run_order=[keys[index][1] for index in new])
        self._ids |= zip((keys[index] for index in new), ids, strict=True)
        label_pending(ledger, self._launcher, self._settings.seed, self._progress)
        rows = [self._ids[key] for key in keys]
        return ledger.examples(np.array(rows, int)), int(ledger.run_counts[rows].sum())


class Tabled:
    """A label counts as one run."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self._examples, self._seed = dataset.examples, seed
        self._rows: dict[bytes, int] = {}

    def split(self, repeat: int) -> Split:
        """Every class is split in the same shares, and has a row in the start."""
        labels = self._examples.labels
        shuffled = np.random.default_rng([self._seed, repeat]).permutation(len(labels))
        positions = np.empty(len(labels))
        for label in np.unique(labels):
            rows = shuffled[labels[shuffled] == label]
            positions[rows] = np.arange(len(rows)) / len(rows)
        parts = np.searchsorted(np.cumsum(TABLE_SHARES), positions[shuffled], side="right")
        start, test, pool = (shuffled[parts == part] for part in range(3))
        self._rows = {bytes(self._examples.codes[row]): row for row in pool}
        return Split(self._examples[start], len(start), self._examples.codes[pool], self._examples[test])

    def label(self, codes: Floats, orders: Sequence[str | None] | None = None) -> tuple[Examples, int]:
        return self._examples[np.array([self._rows[bytes(row)] for row in codes], int)], len(codes)
