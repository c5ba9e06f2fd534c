"""The leaves of a scikit-learn tree that was fitted to codes, as boxes."""

import math
from collections.abc import Iterator
from typing import Any

from scenarios.features import Floats, Mask
from scenarios.region import Box, BoxUnion
from scenarios.space import Space
from scenarios.wording import round_code

CUT_TOLERANCE = 0.005  # of a feature's range

Bounds = dict[str, tuple[float, float]]


def holds(space: Space, box: Box, codes: Floats) -> Mask:
    """Whether the box holds each scenario. A session without any loss counts as having the least."""
    return BoxUnion(space, [box]).may_hold(codes)


def leaf_boxes(model: Any, space: Space) -> Iterator[tuple[Bounds, int]]:
    """Each leaf's box and node. Cuts are rounded as they will be printed."""
    tree, names = model.tree_, list(space.varying)

    def walk(node: int, box: Bounds) -> Iterator[tuple[Bounds, int]]:
        if tree.children_left[node] < 0:
            yield box, node
            return
        name = names[tree.feature[node]]
        axis, cut = space.axes[name], tree.threshold[node]
        low, high = box.get(name, (axis.low, axis.high))
        cut = math.floor(cut) if axis.integer else cut
        rounded = round_code(axis, cut, CUT_TOLERANCE)
        cut = rounded if low < rounded < high else cut
        # The rounding of an earlier cut may have left nothing on one side of this one.
        if cut + axis.integer > low:
            yield from walk(tree.children_left[node], box | {name: (low, min(cut, high))})
        if cut < high:
            yield from walk(tree.children_right[node], box | {name: (max(cut + axis.integer, low), high)})

    return walk(0, {})
