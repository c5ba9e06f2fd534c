"""Runs strategies side by side: the same seeds, the same start and the same test sets."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from loop.core.progress import QUIET, Progress
from loop.core.settings import load_settings
from loop.core.threads import single_threaded_algebra
from loop.engine.launching import make_launcher
from loop.learning.automl.choice import make_automl
from loop.learning.automl.upsampling import Upsampled
from loop.learning.strategies.base import Strategy
from loop.learning.strategies.catalog import STRATEGIES
from loop.learning.strategies.paper import uniform
from loop.results.report.curves import learning_figure
from loop.results.report.figures import save_figure
from loop.storage import resuming, store
from loop.storage.ledger import Ledger
from loop.tools.advice.advise import table_settings
from loop.tools.advice.dataset import Dataset
from loop.tools.compare.arena import Arena, Emulated, Tabled
from loop.tools.compare.contest import Contest
from loop.tools.compare.plan import SMOTE, Plan, preset_plan
from loop.tools.compare.statistics import START, Attempt, Comparison, summarise
from scenarios.checked import listed
from scenarios.errors import InputError, unknown
from scenarios.files import replacing
from scenarios.rows import Rows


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
    with store.writing(Path(out) / "cache", terms=terms) as cache, single_threaded_algebra():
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
            contest = Contest(arena, arena.split(repeat), settings, automl, plan, dataset, repeat)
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
    names = listed(strategies)
    for name in set(names) - known.keys():
        raise unknown("strategy for a table" if is_table else "strategy", name, known)
    return {START: passive} | {name: known[name] for name in names}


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
