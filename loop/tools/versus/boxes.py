"""The box around a point that holds the most gain, by peeling and pasting (PRIM; Friedman and Fisher, 1999)."""

import numpy as np
from numpy.typing import NDArray

from scenarios.features import Floats, Mask, Range
from scenarios.region import Box
from scenarios.space import Space
from scenarios.wording import round_code

STEPS = 16  # into which a feature's range is cut
PASTING_PASSES = 2
LEAST_CONDITION_GAIN = 0.12  # the share of a box's gain that a condition must earn to be worth its words

Cells = NDArray[np.intp]
"""(networks, features): the step of each range that a network lies on."""
Ends = NDArray[np.intp]
"""(features, 2): the first and last step of a box."""


class Grid:
    """Steps that begin at round numbers, so that a box is exactly what its words say."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._starts = [_starts(axis) for axis in space.axes.values()]
        self.whole: Ends = np.array([(0, len(starts) - 1) for starts in self._starts])

    def cells(self, codes: Floats) -> Cells:
        steps = [np.searchsorted(starts, column, "right") for starts, column in zip(self._starts, codes.T, strict=True)]
        return np.asarray(np.maximum(np.column_stack(steps) - 1, 0))

    def box(self, ends: Ends) -> Box:
        box = {}
        for (name, axis), starts, (first, last) in zip(self._space.axes.items(), self._starts, ends, strict=True):
            is_open_above = last == len(starts) - 1
            if first > 0 or not is_open_above:
                box[name] = (starts[first], axis.high if is_open_above else starts[last + 1] - axis.integer)
        return box

    def widened(self, ends: Ends) -> Ends:
        """By one step to either side, in the features that have many."""
        has_many_steps = self.whole[:, 1:] > STEPS // 2
        return np.asarray(ends + has_many_steps * np.array([-1, 1]))

    def best_box(self, cells: Cells, gains: Floats, centre: Cells) -> Ends:
        """It holds the cell `centre`, and has a high sum of gains with few conditions."""
        ends = self._peeled(cells, gains, centre)
        ends = self._pasted(cells, gains, centre, ends)
        return self.without_weak_conditions(cells, gains, ends)

    def _peeled(self, cells: Cells, gains: Floats, centre: Cells) -> Ends:
        """Take off the outer step that leaves the highest mean, again and again. The best sum on the way wins."""
        ends = self.whole.copy()
        best_ends, best_sum = ends.copy(), gains.sum()
        while peels := np.argwhere(ends != centre[:, None]).tolist():
            kept = [cells[:, feature] != ends[feature, side] for feature, side in peels]
            chosen = int(np.argmax([gains[rows].mean() for rows in kept]))
            feature, side = peels[chosen]
            ends[feature, side] += -1 if side else 1
            cells, gains = cells[kept[chosen]], gains[kept[chosen]]
            if gains.sum() > best_sum:
                best_ends, best_sum = ends.copy(), gains.sum()
        return best_ends

    def _pasted(self, cells: Cells, gains: Floats, centre: Cells, ends: Ends) -> Ends:
        """Give each feature in turn its best ends, with the others as they are. A tie goes to the wider."""
        for feature in list(range(len(ends))) * PASTING_PASSES:
            rows = holds(self._freed(ends, feature), cells)
            sums = np.bincount(cells[rows, feature], gains[rows], minlength=self.whole[feature, 1] + 1)
            middle = centre[feature]
            from_each_first = np.cumsum(sums[middle::-1])[::-1]
            to_each_last = np.cumsum(sums[middle:])[::-1]
            ends[feature] = from_each_first.argmax(), len(sums) - 1 - to_each_last.argmax()
        return ends

    def without_weak_conditions(self, cells: Cells, gains: Floats, ends: Ends) -> Ends:
        best_sum = gains[holds(ends, cells)].sum()
        while bounds := np.argwhere(ends != self.whole).tolist():
            wider = [self._freed(ends, feature, side) for feature, side in bounds]
            sums = [gains[holds(box, cells)].sum() for box in wider]
            if max(sums) < best_sum - LEAST_CONDITION_GAIN * abs(best_sum):
                break
            ends = wider[int(np.argmax(sums))]
        return ends

    def _freed(self, ends: Ends, feature: int, side: int | slice = slice(None)) -> Ends:
        freed = ends.copy()
        freed[feature, side] = self.whole[feature, side]
        return freed


def holds(ends: Ends, cells: Cells) -> Mask:
    return np.asarray(((ends[:, 0] <= cells) & (cells <= ends[:, 1])).all(axis=1))


def _starts(axis: Range) -> list[float]:
    codes = axis.grid(STEPS).tolist()
    if axis.integer and axis.high - axis.low <= STEPS:
        return list(codes)
    return sorted({axis.low, *(round_code(axis, code) for code in codes[1:-1])} - {axis.high})
