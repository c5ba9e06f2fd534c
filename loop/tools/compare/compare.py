"""Runs strategies side by side: the same seeds, the same start and the same test sets."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from emulators.launch import Launcher
from loop.core.progress import QUIET, Progress
from loop.core.settings import Settings, load_settings
from loop.engine.closed_loop import Loop
from loop.engine.launching import make_launcher
from loop.engine.method import Method, pop_object
from loop.learning.automl.choice import make_automl
from loop.learning.automl.upsampling import Upsampled
from loop.learning.strategies.base import Strategy
from loop.learning.strategies.catalog import STRATEGIES
from loop.results.report.figures import save_figure
from loop.storage import database, resuming
from loop.storage.ledger import Ledger
from loop.storage.store import Store
from loop.tools.advice.advise import table_settings
from loop.tools.advice.dataset import Dataset
from loop.tools.compare.arena import Arena, Emulated, Tabled
from loop.tools.compare.contest import attempt
from loop.tools.compare.figure import learning_figure
from loop.tools.compare.plan import SMOTE, Plan, preset_plan
from loop.tools.compare.statistics import START, Attempt, Comparison, summarise
from scenarios.checked import listed
from scenarios.errors import InputError, require_known
from scenarios.files import replacing, require_writable
from scenarios.rows import Rows

OUTPUTS = ("comparison.json", "curves.csv", "curves.svg")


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

    Writes OUTPUTS to `out`. Runs and finished attempts are kept, so the same call resumes, and one with more repeats,
    other strategies or other sizes reuses what it can.
    """
    out = Path(out)
    if label is None and str(source).lower().endswith(".csv"):
        raise InputError(f"{source}: name the table's classes with --label")
    for name in OUTPUTS if out.is_dir() else ():
        require_writable(out / name, [source])
    dataset = None if label is None else Dataset.read(source, label)
    plan, usual = preset_plan(preset, dataset is not None, {key: options.pop(key, None) for key in Plan.model_fields})
    own_automl = pop_object(options, "automl")
    settings = table_settings(dataset, **options) if dataset else load_settings(source).changed(**options)
    automl = make_automl(settings.automl if own_automl is None else own_automl, settings.search, progress)
    methods = {
        name: Method(automl=Upsampled(automl) if name == SMOTE else automl, strategy=strategy)
        for name, strategy in _arms(strategies or usual, dataset is not None).items()
    }
    labeller = dataset or make_launcher(settings)
    if isinstance(labeller, Launcher):
        labeller.check()

    terms = _terms(settings, dataset)
    with database.writing(out / "cache", lambda cache: _refuse_other_terms(out, cache, terms), terms=terms) as cache:
        arena = _arena(out, cache, settings, plan, labeller, progress)
        variant = _variant(cache, settings, plan, own_automl)
        attempts: dict[str, list[Attempt]] = {name: [] for name in methods}
        for repeat in range(plan.repeats):
            split = arena.split(repeat)
            for name, method in methods.items():
                key = f"{variant}/{name}/{repeat}"
                if cache.fact(key) is None:
                    progress.begin(f"repeat {repeat + 1} of {plan.repeats}: {name}")
                    batches = [] if name in (START, SMOTE) else plan.batches(len(split.start))
                    made = attempt(arena, split, settings, replace(method, stream=(2, repeat)), batches, plan.test_sets)
                    cache.set_facts(**{key: made.model_dump()})
                    progress.say(
                        f"Repeat {repeat + 1}, {name}: {made.accuracies[-1]:.4f} after {made.runs[-1]:,} runs."
                    )
                attempts[name].append(Attempt(**cache.fact(key)))
    comparison = summarise(attempts, accuracy)
    _write(out, comparison, attempts)
    return comparison


def _arms(strategies: str | Sequence[str] | Mapping[str, Strategy], is_table: bool) -> dict[str, Strategy]:
    passive = STRATEGIES["uniform"]
    if isinstance(strategies, Mapping):
        return {START: passive, **strategies}
    known = STRATEGIES | {SMOTE: passive}
    if is_table:  # it has no measurements, and only its own rows have labels
        known = {name: known.get(f"{name}-pool", known[name]) for name in known if not known[name].learns_margins}
    names = listed(strategies)
    require_known("strategy for a table" if is_table else "strategy", names, known)
    return {START: passive} | {name: known[name] for name in names}


def _terms(settings: Settings, dataset: Dataset | None) -> dict[str, Any]:
    """What the cached runs depend on, which must therefore stay."""
    terms = settings.model_dump(mode="json", include={"emulator", "seed", "space", "schemes"})
    if dataset:
        content = dataset.examples.codes.tobytes() + dataset.examples.labels.tobytes()
        terms["table"] = hashlib.sha256(content).hexdigest()
    return terms


def _refuse_other_terms(out: Path, cache: Store, terms: dict[str, Any]) -> None:
    for name, term in terms.items():
        if cache.fact("terms").get(name) != term:
            raise InputError(f"{out}: holds a comparison with another {name}; use a new --out")


def _variant(cache: Store, settings: Settings, plan: Plan, own_automl: Any) -> str:
    """A digest of all else that an attempt depends on."""
    fingerprints = cache.fact("fingerprints", {})
    parts = [
        plan.model_dump(exclude={"repeats"}),
        settings.model_dump(mode="json", exclude={"stop", "strategy", "rounds"}),
        [fingerprints.get(scheme) for scheme in settings.label.schemes],
        repr(own_automl),
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _arena(
    out: Path, cache: Store, settings: Settings, plan: Plan, labeller: Dataset | Launcher, progress: Progress
) -> Arena:
    if isinstance(labeller, Dataset):
        return Tabled(labeller, settings.seed)
    resuming.refuse_other_version(out, cache, labeller.emulator.name, labeller.emulator.version)
    resuming.update_fingerprints(cache, settings, labeller.emulator)
    return Emulated(Loop(Ledger(cache, settings), progress=progress), labeller, plan)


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
