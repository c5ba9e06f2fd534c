"""Runs strategies side by side: the same seeds, the same start and the same test sets."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from loop import resuming, store
from loop.advice.advise import TABLE_BINS, table_settings
from loop.advice.dataset import Dataset
from loop.automl.choice import make_automl
from loop.automl.committee import AutoML, Committee
from loop.automl.upsampling import Upsampled
from loop.evaluation.accuracy import balanced_accuracy
from loop.evaluation.arena import Arena, Emulated, Split, Tabled
from loop.evaluation.comparison import START, Attempt, Comparison, summarise
from loop.evaluation.protocol import SMOTE, Plan, preset_plan
from loop.examples import Examples
from loop.labelling import make_launcher
from loop.ledger import Ledger
from loop.models.distil import distil
from loop.progress import QUIET, Progress
from loop.reporting.curves import learning_figure
from loop.reporting.figures import save_figure
from loop.results import Rows
from loop.rounds import Trial
from loop.settings import Settings, load_settings
from loop.strategies.base import Fit, Situation, Strategy
from loop.strategies.catalog import STRATEGIES
from loop.strategies.focused import run_orders
from loop.strategies.paper import uniform
from scenarios.checked import fold
from scenarios.errors import InputError, unknown
from scenarios.files import replacing


def compare(
    out: str | Path,
    source: Any = None,
    label: str | None = None,
    preset: str = "quick",
    strategies: str | Sequence[str] | Mapping[str, Strategy] | None = None,
    accuracy: float | None = None,
    progress: Progress = QUIET,
    **options: Any,
) -> Comparison:
    """`source` is a study's settings or, with `label`, a table. `options` are the Plan's sizes and those of `run`.

    Writes comparison.json, curves.csv and curves.svg to `out`. Runs and finished attempts are kept, so the same call
    resumes, and one with more repeats, other strategies or other sizes reuses what it can.
    """
    if label is None and str(source).lower().endswith(".csv"):
        raise InputError(f"{source}: name the table's classes with --label")
    dataset = None if label is None else Dataset.read(source, label)
    plan, usual = preset_plan(preset, dataset is not None, {key: options.pop(key, None) for key in Plan.model_fields})
    settings = table_settings(dataset, **options) if dataset else load_settings(source).changed(**options)
    arms = _arms(strategies or usual, dataset is not None)
    automl = make_automl(settings.automl, settings.search, progress)
    if SMOTE in arms:
        Upsampled(automl)  # says so now if its library is missing
    launcher = None if dataset else make_launcher(settings)
    if launcher:
        launcher.check()

    # What the runs depend on must stay. An attempt is kept under a digest of all else that it depends on.
    terms = settings.model_dump(mode="json", include={"emulator", "seed", "space", "schemes"})
    variant = plan.model_dump_json(exclude={"repeats"}) + settings.model_dump_json(
        exclude={"stop", "strategy", "rounds"}
    )
    variant = hashlib.sha256(variant.encode()).hexdigest()[:16]
    if dataset:
        terms["table"] = hashlib.sha256(
            dataset.examples.codes.tobytes() + dataset.examples.labels.tobytes()
        ).hexdigest()
    with store.writing(Path(out) / "cache", terms=terms) as cache, threadpool_limits(1):
        for name in (name for name, term in terms.items() if cache.fact("terms").get(name) != term):
            raise InputError(f"{out}: holds a comparison with another {name}; use a new --out")
        arena: Arena
        if launcher:
            resuming.refuse_other_version(Path(out), cache, launcher.emulator.name, launcher.emulator.version)
            arena = Emulated(Ledger(cache, settings), launcher, settings, plan, progress)
        elif dataset:
            arena = Tabled(dataset, settings.seed)
        for repeat in range(plan.repeats):
            missing = [name for name in arms if cache.fact(f"{variant}/{name}/{repeat}") is None]
            if not missing:
                continue
            contest = _Contest(arena, arena.split(repeat), settings, automl, plan, dataset, repeat)
            for name in missing:
                progress.begin(f"repeat {repeat + 1} of {plan.repeats}: {name}")
                attempt = contest.attempt(name, arms[name])
                cache.set_facts(**{f"{variant}/{name}/{repeat}": attempt.model_dump()})
                progress.say(
                    f"Repeat {repeat + 1}, {name}: {attempt.accuracies[-1]:.4f} after {attempt.runs[-1]:,} runs."
                )
        attempts = {
            name: [Attempt(**cache.fact(f"{variant}/{name}/{repeat}")) for repeat in range(plan.repeats)]
            for name in arms
        }
    comparison = summarise(attempts, accuracy)
    _write(Path(out), comparison, attempts)
    return comparison


def _arms(strategies: str | Sequence[str] | Mapping[str, Strategy], is_table: bool) -> dict[str, Strategy]:
    passive = Strategy(uniform)
    if isinstance(strategies, Mapping):
        return {START: passive, **strategies}
    known = STRATEGIES | {SMOTE: passive}
    if is_table:  # only its own rows have labels
        known = {
            name: known.get(f"{name}-pool", strategy) for name, strategy in known.items() if not strategy.is_thrifty
        }
    names = [*map(fold, strategies.replace(",", " ").split() if isinstance(strategies, str) else strategies)]
    for name in set(names) - known.keys():
        raise unknown("strategy for a table" if is_table else "strategy", name, known)
    return {START: passive} | {name: known[name] for name in names}


@dataclass
class _Contest:
    """One repeat."""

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


def _write(out: Path, comparison: Comparison, attempts: Mapping[str, Sequence[Attempt]]) -> None:
    with replacing(out / "comparison.json") as scratch:
        scratch.write_text(comparison.model_dump_json(indent=2))
    names = ("strategy", "repeat", "scenarios", "runs", "balanced_accuracy")
    records = [
        dict(zip(names, (name, repeat, *point), strict=True))
        for name, own in attempts.items()
        for repeat, attempt in enumerate(own, 1)
        for point in zip(attempt.scenarios, attempt.runs, attempt.accuracies, strict=True)
    ]
    Rows.of_records(names, records).write(out / "curves.csv")
    save_figure(learning_figure(comparison), out / "curves.svg")
