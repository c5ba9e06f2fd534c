"""One repeat of a comparison: each strategy goes on from the same start."""

from dataclasses import dataclass, field, replace

import numpy as np

from loop.core.accuracy import balanced_accuracy
from loop.core.examples import Examples
from loop.core.rounds import Trial
from loop.core.settings import Settings
from loop.engine.batches import run_orders
from loop.learning.automl.committee import AutoML, Committee
from loop.learning.automl.upsampling import Upsampled
from loop.learning.strategies.base import Fit, Situation, Strategy
from loop.learning.surrogates.distillation import distil
from loop.tools.advice.advise import TABLE_BINS
from loop.tools.advice.dataset import Dataset
from loop.tools.compare.arena import Arena, Split
from loop.tools.compare.plan import SMOTE, Plan
from loop.tools.compare.statistics import START, Attempt
from scenarios.errors import InputError


@dataclass
class Contest:
    arena: Arena
    split: Split
    settings: Settings
    automl: AutoML
    plan: Plan
    dataset: Dataset | None
    repeat: int
    _first_fits: dict[Fit, Committee] = field(default_factory=dict)

    def attempt(self, name: str, strategy: Strategy) -> Attempt:
        training, runs, test = self.split.start, self.split.start_runs, self.split.test
        if not training.has_two_classes:
            raise InputError("every scenario of the start has the same label; raise --start, or widen the space")
        history: list[Trial] = []
        points: list[tuple[int, int, float]] = []
        batches = [] if name in (START, SMOTE) else self.plan.batches(len(training))
        for number, batch in enumerate([*batches, 0], 1):
            situation = self._situation(number, training, history)
            if name == SMOTE:
                model = replace(situation, automl=Upsampled(self.automl)).fit_automl()
            else:
                # As in the paper, a strategy that only picks scenarios is judged by one AutoML run on its data.
                model = self._fit(situation, strategy.fit if strategy.has_own_model else Situation.fit_automl)
            answer = None
            if strategy.is_thrifty:
                answer = distil(model, training, training, self.settings.label, self.settings.domain, situation.rng)
            predicted = answer.labels(test.codes) if answer else model.predict(test.codes)
            points.append((len(training), runs, balanced_accuracy(test.labels, predicted)))
            if batch:
                is_same = strategy.has_own_model or strategy.fit == Situation.fit_automl
                committee = model if is_same else self._fit(situation, strategy.fit)
                curves = situation.curves(committee, batch) if strategy.reads_curves else []
                codes = strategy.propose(situation, committee, curves, batch).codes
                orders = run_orders(answer if self.settings.focus.skip_runs else None, codes)
                added, cost = self.arena.label(codes, orders)
                training, runs, history = training + added, runs + cost, [*history, *model.trials]
        sets = np.array_split(np.arange(len(test)), min(self.plan.test_sets, len(test)))
        by_set = [balanced_accuracy(test.labels[rows], predicted[rows]) for rows in sets]
        scenarios, spent, accuracies = map(list, zip(*points, strict=True))
        return Attempt(scenarios=scenarios, runs=spent, accuracies=accuracies, by_test_set=by_set)

    def _situation(self, number: int, training: Examples, history: list[Trial]) -> Situation:
        dataset = self.dataset
        return Situation(
            self.settings,
            self.automl,
            training,
            training.codes if dataset else np.concatenate([training.codes, self.split.test.codes]),
            np.random.default_rng([self.settings.seed, 2, self.repeat, number]),
            number,
            history,
            pool=self.split.pool,
            encode=dataset.encode if dataset else None,
            grids=dataset.grids(TABLE_BINS) if dataset else None,
        )

    def _fit(self, situation: Situation, fit: Fit) -> Committee:
        """Strategies share their fits to the start. Each fit has its own seed, so sharing changes nothing."""
        own = replace(
            situation, rng=np.random.default_rng([self.settings.seed, 3, self.repeat, situation.round_number])
        )
        if situation.round_number > 1:
            return fit(own)
        if fit not in self._first_fits:
            self._first_fits[fit] = fit(own)
        return self._first_fits[fit]
