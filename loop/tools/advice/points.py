"""The points that `advise` proposes for labelling. None stands twice."""

from typing import NamedTuple

import numpy as np

from loop.core.rounds import Region
from loop.learning.strategies.base import Situation, empty_proposal
from loop.tools.advice.dataset import Dataset
from scenarios.features import Floats
from scenarios.rows import Rows
from scenarios.tables import Table


class Points(NamedTuple):
    rows: Rows
    shortfall: str | None  # why there are fewer than were asked for
    are_labelled: bool = False  # the table has them already

    @property
    def size(self) -> int:
        return len(next(iter(self.rows.columns.values())))


def drawn_points(dataset: Dataset, situation: Situation, regions: list[Region], count: int) -> Points:
    """Drawn uniformly from the regions. A new point has no identifier yet."""
    codes = empty_proposal(situation).with_sample(situation, regions, count).codes
    columns = dataset.columns_of(codes) | {title: [None] * len(codes) for title in dataset.identifiers}
    every = "every other" if len(codes) else "every"
    used_up = f"the table already holds {every} combination of values in the regions; --domain allows more values"
    return Points(Rows(columns), used_up if len(codes) < count else None)


def picked_points(situation: Situation, regions: list[Region], pool: Table, codes: Floats, count: int) -> Points:
    """Rows of the pool that lie in a region, whole and as they were given.

    Points that the table has labelled are picked only if there are no others.
    """
    inside = np.flatnonzero(situation.union(regions).membership(codes).any(axis=1))
    first_rows: dict[bytes, int] = {}
    for row in inside.tolist():
        first_rows.setdefault(_key(codes[row]), row)
    labelled = set(map(_key, situation.taken))
    unlabelled = [row for key, row in first_rows.items() if key not in labelled]
    candidates = unlabelled or list(first_rows.values())
    rows = sorted(situation.rng.permutation(candidates)[:count].tolist())
    columns = {name: [cells[row] for row in rows] for name, cells in pool.columns().items()}
    shortfall = f"the pool holds no {'further ' if rows else ''}point in the regions" if len(rows) < count else None
    return Points(Rows(columns), shortfall, are_labelled=bool(rows) and not unlabelled)


def _key(point: Floats) -> bytes:
    """Unlike a tuple, it is equal for two points with the same empty cell. Adding 0 turns -0 into 0."""
    return (point + 0.0).tobytes()
