"""Where runs fail: which schemes fail in what part of the space, and what part the accuracy cannot speak for."""

from typing import TypedDict

import numpy as np

from loop.core.score import UNKNOWN
from loop.core.states import Role
from loop.storage.ledger import Ledger
from scenarios.features import Floats, Mask
from scenarios.space import Space
from scenarios.wording import describe

CHANCE_OF_A_FALSE_BOUND = 0.002


class Part(TypedDict):
    share: float | None  # of the space, by the validation scenarios; None if there are none to go by
    where: str


def failing_parts(ledger: Ledger) -> dict[str, Part]:
    """For each scheme that has failed where another worked."""
    measured = ledger.measurements
    has_failed = measured.has_failed & measured.has_result.any(axis=1, keepdims=True)
    is_fair_sample = ledger.in_role(Role.VALIDATION) & ledger.runs_all
    return {
        scheme: _part(ledger, has_failed[:, column], is_fair_sample & ledger.is_finished[:, column])
        for column, scheme in enumerate(ledger.rule.schemes)
        if has_failed[:, column].any()
    }


def uncovered_part(ledger: Ledger) -> Part | None:
    """The scenarios that failures left without a label."""
    has_failure = np.zeros(len(ledger), bool)
    has_failure[[run.scenario for run in ledger.failures() if run.state.is_finished]] = True
    is_labelled = ledger.labels() != UNKNOWN
    is_uncovered = has_failure & ~is_labelled
    if not is_uncovered.any():
        return None
    return _part(ledger, is_uncovered, ledger.in_role(Role.VALIDATION) & (is_labelled | is_uncovered))


def _part(ledger: Ledger, is_inside: Mask, is_sample: Mask) -> Part:
    weights = np.array([row.weight for row in ledger.rows])
    share = float(np.average(is_inside[is_sample], weights=weights[is_sample])) if is_sample.any() else None
    box = _bounding_box(ledger.space, ledger.codes[is_inside])
    return Part(share=share, where=f"with {describe(ledger.space, box)}" if box else "in no one region")


def _bounding_box(space: Space, codes: Floats) -> dict[str, tuple[float, float]]:
    """Only the sides that so many uniform scenarios would hardly leave by chance."""
    widest_by_chance = max(1 - CHANCE_OF_A_FALSE_BOUND ** (1 / len(codes)), 0.05)
    box = {}
    for (name, axis), column in zip(space.axes.items(), codes.T, strict=True):
        start, end = axis.span(column.min(), column.max())
        low = column.min() if start > widest_by_chance else axis.low
        high = column.max() if 1 - end > widest_by_chance else axis.high
        if (low, high) != (axis.low, axis.high):
            box[name] = (float(low), float(high))
    return box
