"""Says where a table needs more labelled rows, by the paper's method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from loop.advice.dataset import Dataset
from loop.automl.choice import make_automl
from loop.automl.committee import Committee
from loop.automl.estimators import committee_of, is_fitted
from loop.feedback.disagreement import regions_of
from loop.progress import QUIET, Progress
from loop.reporting.curves import ale_panel
from loop.reporting.figures import panels, require_figure_path, save_figure
from loop.results import Rows
from loop.rounds import Curve, Region
from loop.settings import Settings
from loop.strategies.base import Situation, nothing
from loop.strategies.catalog import STRATEGIES
from scenarios.errors import InputError, unknown
from scenarios.features import Floats
from scenarios.files import require_writable
from scenarios.tables import Table, TableSource
from scenarios.wording import condition, percent

if TYPE_CHECKING:
    import pandas as pd

TABLE_BINS = 32
SHOWN_REGIONS = 20
ADVISING_STRATEGIES = ("ale", "cross-ale")


@dataclass(frozen=True)
class Advice:
    dataset: Dataset
    curves: list[Curve]
    found: list[Region]
    share: float
    new_rows: Rows

    @property
    def regions(self) -> list[dict[str, Any]]:
        """Strongest first."""
        regions = []
        for region in self.found:
            ((name, (low, high)),) = region.box.items()
            feature, title = self.dataset.space.varying[name], self.dataset.titles[name]
            ends = feature.values(np.array([low, high]))
            column = self.dataset.examples.codes[:, list(self.dataset.titles).index(name)]
            regions.append({
                "feature": title,
                "low": ends[0],
                "high": ends[1],
                "disagreement": region.disagreement,
                "rows": int(np.count_nonzero((low <= column) & (column <= high))),
                "words": condition(title, feature, low, high),
            })  # fmt: skip
        return regions

    @property
    def points(self) -> "pd.DataFrame":
        """The new rows to label."""
        return self.new_rows.frame()

    def summary(self) -> dict[str, Any]:
        curves = [
            curve.model_dump()
            | {"feature": self.dataset.titles[curve.feature], "label": self.dataset.classes[curve.label]}
            for curve in self.curves
        ]
        dataset = self.dataset
        return {
            "regions": self.regions,
            "share": self.share,
            "classes": dataset.classes,
            "notes": dataset.notes,
            "curves": curves,
        }

    def text(self) -> str:
        regions = self.regions
        if not regions:
            return "\n".join([*self.dataset.notes, "The models' curves disagree nowhere by more than the threshold."])
        lines = [
            f"{number:>3}. {region['words']}  (disagreement {region['disagreement']:.3f}; {region['rows']:,} rows)"
            for number, region in enumerate(regions[:SHOWN_REGIONS], 1)
        ]
        more = [f"     and {len(regions) - SHOWN_REGIONS} weaker ones, which --json lists"] * (
            len(regions) > SHOWN_REGIONS
        )
        opening = f"The models disagree about {self.dataset.label} in these regions, so label more rows there:"
        return "\n".join(
            [
                *self.dataset.notes,
                opening,
                *lines,
                *more,
                f"Together they cover {percent(self.share)} of the space.",
            ]
        )

    def save_plot(self, path: str | Path) -> None:
        dataset = self.dataset
        figures = [
            ale_panel(
                dataset.titles[curve.feature],
                dataset.space.varying[curve.feature],
                [(0, curve, self.found)],
                f"effect on the chance of {dataset.classes[curve.label]}",
            )
            for curve in self.curves
        ]
        save_figure(panels(figures), Path(path))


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
    with threadpool_limits(1):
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
