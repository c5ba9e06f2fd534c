"""Columns that name a table's rows, and say nothing about them."""

import numpy as np

from scenarios.features import Floats
from scenarios.units import Heading

MAX_GROUPS = 40  # a `site_id` with no more values than this groups the rows, and may well matter
IDENTIFYING_WORDS = frozenset({"id", "uid", "uuid", "guid"})
NUMBERING_WORDS = frozenset(
    {"index", "idx", "no", "nr", "number", "row", "key", "serial", "unnamed", "ticket", "timestamp", "date"}
)


def is_identifier(name: str, numbers: Floats) -> bool:
    """Whether a numeric column counts the rows, or has many values and a header that calls them identifiers."""
    heading = Heading.of(name)
    words = heading.subject.split()
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(values) < 2 or heading.unit is not None:
        return False
    if not IDENTIFYING_WORDS.isdisjoint(words):
        return len(values) > min(len(numbers) / 2, MAX_GROUPS)
    is_whole = bool((values % 1 == 0).all())
    counts_rows = bool((np.diff(values) == 1).all())
    return is_whole and len(values) == len(numbers) and (counts_rows or not NUMBERING_WORDS.isdisjoint(words))
