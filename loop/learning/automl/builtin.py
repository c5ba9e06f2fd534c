"""The built-in AutoML: a portfolio, a short warm-started search, and greedy ensemble selection."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from loop.core.accuracy import balanced_accuracy
from loop.core.rounds import Trial
from loop.core.score import Labels
from loop.core.threads import in_threads
from loop.learning.automl.committee import Committee, Hints, as_if_balanced
from loop.learning.automl.families import FAMILIES, Task
from loop.learning.automl.scikit_learn import unchecked_in_one_thread
from loop.learning.automl.search import Recipe, incumbents, propose
from loop.learning.automl.selection import balanced_log_loss, select_weights
from scenarios.features import Floats, Mask

FOLDS = 3
TRIALS_PER_STEP = 2
MAX_SCORED_ROWS = 20_000
MIN_FAMILIES = 4
REFITTED_MEMBERS = 3
MAX_ACCURACY_GAP = 0.1  # a family further behind would only add noise to the disagreement


@dataclass(frozen=True)
class Bagged:
    """A recipe fitted once for each fold. The folds' models vote together, so nothing is fitted twice."""

    trial: Trial
    models: list[tuple[Any, Labels]]
    held_out: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return np.asarray(np.mean([_predict(*model, inputs) for model in self.models], axis=0))


@dataclass(frozen=True)
class Builtin:
    trials: int = 2  # beyond one for each family

    def fit(self, inputs: Floats, labels: Labels, seed: int, hints: Hints) -> Committee:
        problem = _Problem(inputs, labels, seed, hints)
        # A small iteration limit is part of each recipe, so warnings that it was reached say nothing.
        with warnings.catch_warnings(action="ignore"):
            return problem.refit(hints.recent_search) if hints.recent_search else self._search(problem)

    def _search(self, problem: "_Problem") -> Committee:
        hints, labels, seed = problem.hints, problem.labels, problem.seed
        tried = problem.evaluate(incumbents(hints.history))
        for done in range(0, self.trials, TRIALS_PER_STEP):
            history = [*hints.history, *_ranked(tried)]
            tried += problem.evaluate(propose(history, min(TRIALS_PER_STEP, self.trials - done), seed + done))

        trials = _ranked(tried)
        held_out = np.stack([bagged.held_out for bagged in tried])
        weights = select_weights(labels[problem.scored], held_out)
        leaders = sorted(
            (i for i, t in enumerate(trials) if t.leads_family), key=lambda i: -trials[i].balanced_accuracy
        )
        least_accuracy = trials[leaders[0]].balanced_accuracy - MAX_ACCURACY_GAP
        seated = {*np.flatnonzero(weights).tolist(), *leaders[:MIN_FAMILIES]}
        seated |= {index for index in leaders if trials[index].balanced_accuracy >= least_accuracy}
        for index in seated:
            trials[index] = trials[index].model_copy(update={"vote": float(weights[index])})
        members = {_name(trials, index): tried[index] for index in sorted(seated)}
        return replace(Committee.of(members, weights[sorted(seated)]), trials=trials)


class _Problem:
    def __init__(self, inputs: Floats, labels: Labels, seed: int, hints: Hints) -> None:
        self.inputs, self.labels, self.seed, self.hints = inputs, labels, seed, hints
        # Each row's place in a shuffle of its own class gives both the folds and the samples.
        self.places = np.empty(len(labels), int)
        shuffled = np.random.default_rng(seed).permutation(len(labels))
        for label in range(labels.max() + 1):
            rows = shuffled[labels[shuffled] == label]
            self.places[rows] = np.arange(len(rows))
        self.folds = (self.places + labels) % FOLDS
        self.scored = self._sample(np.arange(len(labels)), MAX_SCORED_ROWS)

    def refit(self, search: Sequence[Trial]) -> Committee:
        """The members to which a search gave the most votes, each fitted once to all the rows."""
        voters = sorted((i for i, trial in enumerate(search) if trial.vote), key=lambda i: -(search[i].vote or 0))
        seated = {_name(search, index): search[index] for index in sorted(voters[:REFITTED_MEMBERS])}
        everything = np.ones(len(self.labels), bool)
        models = in_threads(lambda t: self._fit_to((t.family, t.parameters), everything, self.seed), seated.values())
        members = {name: partial(_predict, *model) for name, model in zip(seated, models, strict=True)}
        return Committee.of(members, [trial.vote or 0.0 for trial in seated.values()])

    def evaluate(self, recipes: list[Recipe]) -> list[Bagged]:
        fitted = in_threads(lambda job: self._fit(*job), product(recipes, range(FOLDS)))
        truth, results = self.labels[self.scored], []
        for index, (family, parameters) in enumerate(recipes):
            folds = fitted[index * FOLDS : (index + 1) * FOLDS]
            held_out = np.empty((len(truth), self.labels.max() + 1))
            for fold, (_, predicted) in enumerate(folds):
                held_out[self.folds[self.scored] == fold] = predicted
            trial = Trial(
                family=family,
                parameters=parameters,
                loss=balanced_log_loss(truth, held_out),
                balanced_accuracy=balanced_accuracy(truth, held_out.argmax(axis=1)),
            )
            results.append(Bagged(trial, [model for model, _ in folds], held_out))
        return results

    def _fit(self, recipe: Recipe, fold: int) -> tuple[tuple[Any, Labels], Floats]:
        is_only_example = np.bincount(self.labels)[self.labels] == 1
        model = self._fit_to(recipe, (self.folds != fold) | is_only_example, self.seed + fold)
        unseen = self.inputs[self.scored[self.folds[self.scored] == fold]]
        return model, _predict(*model, unseen) if len(unseen) else np.empty((0, self.labels.max() + 1))

    def _fit_to(self, recipe: Recipe, is_allowed: Mask, seed: int) -> tuple[Any, Labels]:
        """The estimator, and the labels that it was fitted to."""
        family = FAMILIES[recipe[0]]
        rows = self._sample(np.flatnonzero(is_allowed), family.max_rows)
        task = Task(len(rows), self.inputs.shape[1], int(self.labels.max()) + 1, seed, self.hints)
        with unchecked_in_one_thread():
            return family.build(recipe[1], task).fit(self.inputs[rows], self.labels[rows]), self.labels[rows]

    def _sample(self, rows: Labels, limit: int) -> Labels:
        """At most `limit` of the rows, taken evenly from the classes for as long as each lasts."""
        return np.sort(rows[np.argsort(self.places[rows], kind="stable")[:limit]])


def _name(trials: Sequence[Trial], index: int) -> str:
    return f"{trials[index].family} {index + 1}"


def _predict(estimator: Any, fitted_labels: Labels, inputs: Floats) -> Floats:
    with unchecked_in_one_thread():
        return as_if_balanced(estimator.predict_proba(inputs), fitted_labels)


def _ranked(tried: list[Bagged]) -> list[Trial]:
    trials = [bagged.trial for bagged in tried]
    best = min(trial.loss for trial in trials)
    leaders = {trial.family: trial for trial in sorted(trials, key=lambda trial: -trial.loss)}
    return [t.model_copy(update={"regret": t.loss - best, "leads_family": leaders[t.family] is t}) for t in trials]
