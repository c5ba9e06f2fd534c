"""What `advise` found: as data, as text and as a figure."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from loop.core.rounds import Curve, Region
from loop.results.report.curves import ale_panel
from loop.results.report.figures import panels, save_figure
from loop.tools.advice.dataset import Dataset
from scenarios.rows import Rows
from scenarios.wording import condition, percent

if TYPE_CHECKING:
    import pandas as pd

SHOWN_REGIONS = 20
NO_REGIONS = "the models' curves disagree nowhere by more than the threshold"


@dataclass(frozen=True)
class Advice:
    dataset: Dataset
    curves: list[Curve]
    found: list[Region]
    share: float
    new_rows: Rows
    notes: list[str]

    @property
    def regions(self) -> list[dict[str, Any]]:
        """Strongest first."""
        regions = []
        for region in self.found:
            ((name, (low, high)),) = region.box.items()
            feature, title = self.dataset.space.varying[name], self.dataset.titles[name]
            ends = self.dataset.values_of(name, np.array([low, high]))
            column = self.dataset.examples.codes[:, list(self.dataset.titles).index(name)]
            is_boolean = title in self.dataset.booleans
            truths = " or ".join(dict.fromkeys(map(str, ends)))
            regions.append({
                "feature": title,
                "low": ends[0],
                "high": ends[1],
                "disagreement": region.disagreement,
                "rows": int(np.count_nonzero((low <= column) & (column <= high))),
                "words": f"{title} {truths}" if is_boolean else condition(title, feature, low, high),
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
            "notes": self.notes,
            "curves": curves,
        }

    def text(self) -> str:
        regions = self.regions
        if not regions:
            return "\n".join([*self.notes, f"{NO_REGIONS.capitalize()}."])
        lines = [
            f"{number:>3}. {region['words']}  (disagreement {region['disagreement']:.3f}; {region['rows']:,} rows)"
            for number, region in enumerate(regions[:SHOWN_REGIONS], 1)
        ]
        if len(regions) > SHOWN_REGIONS:
            lines.append(f"     and {len(regions) - SHOWN_REGIONS} weaker ones, which --json lists")
        opening = f"The models disagree about {self.dataset.label} in these regions, so label more rows there:"
        return "\n".join([*self.notes, opening, *lines, f"Together they cover {percent(self.share)} of the space."])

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
