"""Says where a table needs more labelled rows, by the paper's method."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loop.core.progress import QUIET, Progress
from loop.core.settings import Settings
from loop.core.threads import single_threaded_algebra
from loop.learning.automl.choice import make_automl
from loop.learning.automl.committee import Committee
from loop.learning.automl.estimators import committee_of, is_fitted
from loop.learning.feedback.disagreement import regions_of
from loop.learning.strategies.base import Situation
from loop.learning.strategies.catalog import STRATEGIES
from loop.results.report.figures import require_figure_path
from loop.tools.advice.advice import NO_REGIONS, Advice
from loop.tools.advice.dataset import Dataset
from loop.tools.advice.points import drawn_points, picked_points
from scenarios.errors import InputError, unknown
from scenarios.features import Floats
from scenarios.files import is_same_file, require_writable
from scenarios.tables import Table, TableSource

ADVISING_STRATEGIES = ("ale", "cross-ale")


def advise(
    data: TableSource,
    label: str,
    domains: Mapping[str, Sequence[Any]] | None = None,
    drop: Sequence[str] = (),
    count: int = 100,
    pool: TableSource | None = None,
    out: str | Path | None = None,
    plot: str | Path | None = None,
    strategy: str = "ale",
    automl: Any = None,
    progress: Progress = QUIET,
    **options: Any,
) -> Advice:
    """`options` are `seed` and `threshold`. `automl` may be scikit-learn classifiers, or an ensemble; fitted
    ones are used as they are, and get the table's own columns."""
    if strategy not in ADVISING_STRATEGIES:
        raise unknown("strategy", strategy, ADVISING_STRATEGIES)
    if plot:
        require_figure_path(Path(plot))
    if out and plot and is_same_file(out, plot):
        raise InputError("--out and --plot name the same file")
    for path in filter(None, (out, plot)):
        require_writable(Path(path), inputs=[data, pool])
    progress.begin("reading the table")
    dataset = Dataset.read(data, label, domains)
    pool_table = None if pool is None else Table.load(pool, dataset.titles.values())
    pool_codes = None if pool_table is None else dataset.codes_of(pool_table)
    if isinstance(options.get("threshold"), Mapping):
        options["threshold"] = {dataset.feature_named(title): level for title, level in options["threshold"].items()}
    settings = table_settings(
        dataset, knowledge={"ignore": [dataset.feature_named(title) for title in drop]}, **options
    )
    situation = Situation(
        settings,
        make_automl("builtin" if automl is None else automl, settings.search, progress),
        dataset.examples,
        dataset.examples.codes,
        np.random.default_rng(settings.seed),
        table=dataset.view(),
    )

    progress.say(f"Columns used: {dataset.label} as the label; {', '.join(dataset.titles.values())} as features.")
    progress.begin("training the models")
    with single_threaded_algebra():
        committee = _given_committee(automl, dataset) if is_fitted(automl) else STRATEGIES[strategy].fit(situation)
        progress.begin("comparing their ALE curves")
        curves = situation.curves(committee, count)
    regions = regions_of(curves, dataset.space)
    if pool_table is None or pool_codes is None:
        points = drawn_points(dataset, situation, regions, count)
    else:
        points = picked_points(situation, regions, pool_table, pool_codes, count)
    notes = list(dataset.notes)
    if regions and points.shortfall and (out or pool is not None or points.size == 0):
        notes.append(f"There are {points.size:,} new points of the {count:,} asked for: {points.shortfall}.")
    if points.are_labelled:
        notes.append("The table has labelled all of the pool's points in these regions, so these are repeats.")
    advice = Advice(dataset, curves, regions, situation.union(regions).share, points.rows, notes)
    if plot:
        advice.save_plot(plot)
    if out and points.size == 0:
        raise InputError(f"{out}: not written, as there is no new point: {points.shortfall if regions else NO_REGIONS}")
    if out:
        advice.new_rows.write(out)
    return advice


def table_settings(dataset: Dataset, **options: Any) -> Settings:
    return Settings.parse({"space": dataset.space}).changed(**options)


def _given_committee(estimators: Any, dataset: Dataset) -> Committee:
    """Fitted models get the columns that they were fitted on, which need not be all."""
    import pandas as pd

    members = estimators if isinstance(estimators, list | tuple) else [estimators]
    fitted_on = {tuple(getattr(member, "feature_names_in_", ())) for member in members}
    widths = {getattr(member, "n_features_in_", None) for member in members}
    titles = list(dataset.columns_of(dataset.examples.codes[:0]))
    without_identifiers = [title for title in titles if title not in dataset.identifiers]
    names = list(fitted_on.pop()) if len(fitted_on) == 1 else []
    if names and set(names) <= set(titles):
        titles = names
    elif widths == {len(without_identifiers)}:
        titles = without_identifiers

    def as_frame(codes: Floats) -> Any:
        columns = dataset.columns_of(codes)
        return pd.DataFrame({title: [np.nan if cell is None else cell for cell in columns[title]] for title in titles})

    return committee_of(estimators, dataset.classes).after(as_frame)
