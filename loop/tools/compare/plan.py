"""The sizes of a comparison, and its presets."""

from typing import Any

import numpy as np
from pydantic import Field

from loop.core.settings import Count
from scenarios.checked import Checked
from scenarios.errors import unknown

SMOTE = "smote"


class Plan(Checked):
    start: Count = Field(ge=10)
    added: Count
    rounds: int = Field(ge=1, le=100)
    pool: Count
    test: Count = Field(ge=10)
    test_sets: int = Field(ge=1, le=1000)
    repeats: int = Field(ge=1, le=1000)

    def batches(self, start: int) -> list[int]:
        """Each round makes the data larger by the same factor."""
        totals = np.geomspace(start, start + self.added, self.rounds + 1).round().astype(int)
        return [batch for batch in np.diff(totals).tolist() if batch]


PRESETS: dict[str, tuple[dict[str, int], tuple[str, ...]]] = {
    "quick": (
        {"start": 60, "added": 240, "rounds": 4, "pool": 2000, "test": 2000, "test_sets": 20, "repeats": 5},
        ("uniform", "ale", "confidence", "focused"),
    ),
    "paper": (
        {"start": 1161, "added": 280, "rounds": 1, "pool": 2000, "test": 4850, "test_sets": 20, "repeats": 10},
        ("uniform", "confidence", "qbc", SMOTE, "ale", "cross-ale", "ale-pool", "cross-ale-pool"),
    ),
}
TABLE_REPEATS = 5


def preset_plan(preset: str, is_table: bool, sizes: dict[str, Any]) -> tuple[Plan, tuple[str, ...]]:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    usual, strategies = PRESETS[preset]
    if is_table:
        usual = usual | {"repeats": TABLE_REPEATS}
        strategies = tuple(name for name in strategies if name != "focused" and not name.endswith("-pool"))
    return Plan.parse(usual | {name: size for name, size in sizes.items() if size is not None}), strategies
