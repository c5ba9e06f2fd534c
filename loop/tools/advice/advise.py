"""Says where a table needs more labelled rows, by the paper's method."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loop.core.progress import QUIET, Progress
from loop.core.rounds import Region
from loop.core.settings import Settings
from loop.core.threads import single_threaded_algebra
from loop.learning.automl.choice import make_automl
from loop.learning.automl.committee import Committee
from loop.learning.automl.estimators import committee_of, is_fitted
from loop.learning.feedback.disagreement import regions_of
from loop.learning.strategies.base import Situation, nothing
from loop.learning.strategies.catalog import STRATEGIES
from loop.results.report.figures import require_figure_path
from loop.tools.advice.advice import Advice
from loop.tools.advice.dataset import Dataset
from scenarios.errors import InputError, unknown
from scenarios.features import Floats
from scenarios.files import require_writable
from scenarios.rows import Rows
from scenarios.tables import Table, TableSource

TABLE_BINS = 32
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
    for path, check in ((out, require_writable), (plot, require_figure_path)):
        if path:
            check(Path(path))
    if out and any(
        isinstance(given, str | Path) and Path(given).resolve() == Path(out).resolve() for given in (data, pool)
    ):
        raise InputError(f"{out}: is an input; name another file for the new points")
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
        encode=dataset.encode,
        grids=dataset.grids(TABLE_BINS),
    )

    progress.begin("training the models")
    with single_threaded_algebra():
        committee = _given_committee(automl, dataset) if is_fitted(automl) else STRATEGIES[strategy].fit(situation)
        progress.begin("comparing their ALE curves")
        curves = situation.curves(committee, count)
    regions = regions_of(curves, dataset.space)
    if pool_table is None or pool_codes is None:
        new_rows = dataset.columns_of(nothing(situation).with_sample(situation, regions, count).codes)
    else:
        new_rows = _picked(situation, regions, pool_table, pool_codes, count)
    advice = Advice(dataset, curves, regions, situation.union(regions).share, Rows(new_rows))
    if out:
        advice.new_rows.write(out)
    if plot:
        advice.save_plot(plot)
    return advice


def table_settings(dataset: Dataset, **options: Any) -> Settings:
    return Settings.parse({"space": dataset.space}).changed(**options)


def _given_committee(estimators: Any, dataset: Dataset) -> Committee:
    import pandas as pd

    def as_frame(codes: Floats) -> Any:
        columns = dataset.columns_of(codes)
        return pd.DataFrame(
            {title: [np.nan if cell is None else cell for cell in cells] for title, cells in columns.items()}
        )

    return committee_of(estimators, dataset.classes).after(as_frame)


def _picked(
    situation: Situation, regions: list[Region], pool: Table, codes: Floats, count: int
) -> dict[str, list[Any]]:
    """Rows of the pool that lie in a region, whole and as they were given."""
    is_inside = situation.union(regions).membership(codes).any(axis=1)
    rows = np.sort(situation.rng.permutation(np.flatnonzero(is_inside))[:count])
    return {name: [cells[row] for row in rows] for name, cells in pool.columns({}).items()}
