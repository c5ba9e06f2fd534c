"""Accumulated local effects (Apley and Zhu, 2020), for many models at once."""

from collections.abc import Callable

import numpy as np

from scenarios.features import Floats

ROWS_PER_BIN = 50
MIN_ROWS_PER_BIN = 5


def accumulated_local_effects(
    predict: Callable[[Floats], Floats],
    rows: Floats,
    column: int,
    grid: Floats,
    rows_per_bin: int | None = ROWS_PER_BIN,
) -> Floats:
    """The centred effect of one feature at each point of `grid`.

    predict: (n, features) → (models, n, classes). rows: (n, features), with NaN for an empty cell.
    grid: (bins + 1,), rising. Returns (models, bins + 1, classes).
    """
    rows = rows[~np.isnan(rows[:, column])]
    values = rows[:, column]
    order = np.argsort(values, kind="stable")
    # A bin holds its upper edge, and the first holds both.
    ends = np.concatenate([[0], np.searchsorted(values[order], grid[1:-1], side="right"), [len(rows)]])
    chosen = [order[_rows_for_bin(ends[b], ends[b + 1], len(rows), rows_per_bin)] for b in range(len(grid) - 1)]
    sizes = np.array([len(members) for members in chosen])

    lower = rows[np.concatenate(chosen)]
    upper = lower.copy()
    lower[:, column], upper[:, column] = np.repeat(grid[:-1], sizes), np.repeat(grid[1:], sizes)
    at_lower, at_upper = np.split(predict(np.concatenate([lower, upper])), 2, axis=1)
    steps = np.add.reduceat(at_upper - at_lower, np.cumsum(sizes) - sizes, axis=1) / sizes[:, None]

    effects = np.concatenate([np.zeros_like(steps[:, :1]), steps.cumsum(axis=1)], axis=1)
    middles = (effects[:, :-1] + effects[:, 1:]) / 2
    return np.asarray(effects - np.average(middles, axis=1, weights=np.diff(ends))[:, None])


def _rows_for_bin(start: int, end: int, total: int, most: int | None) -> "np.typing.NDArray[np.intp]":
    """Places in the sorted rows. An empty or thin bin borrows its neighbours; a crowded one is thinned."""
    least = min(MIN_ROWS_PER_BIN, total)
    if end - start < least:
        start = min(max((start + end - least) // 2, 0), total - least)
        end = start + least
    return np.linspace(start, end - 1, min(end - start, most or total)).round().astype(np.intp)
