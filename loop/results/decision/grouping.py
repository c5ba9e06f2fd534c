"""The groups that a column of the user's divides the sessions into."""

import unicodedata

import numpy as np

from loop.core.sessions import Grouping
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.population import Indices
from scenarios.tables import Table
from scenarios.wording import number

MAX_GROUPS = 30
MIN_SHARE = 0.002  # for a group to be named, when there are too many
BANDS = 5
EMPTY = "(empty)"


def grouping_by(table: Table, header: str, weights: Floats) -> Grouping:
    """The heaviest come first. If there are too many, numbers are put in bands, and the lightest texts are joined."""
    texts = [EMPTY if text is None else text for text in table.texts(header)]
    names, of_row = _indexed(texts)
    totals = np.bincount(of_row, weights)
    if np.count_nonzero(totals) > MAX_GROUPS and (numbers := _numbers(table, header)) is not None:
        return _in_bands(numbers, weights)

    heaviest = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    kept = heaviest
    if len(heaviest) > MAX_GROUPS:
        kept = heaviest[totals[heaviest] >= MIN_SHARE * totals.sum()][: MAX_GROUPS - 1]
    others = [f"({len(heaviest) - len(kept):,} small groups)"] if len(kept) < len(heaviest) else []
    places = np.full(len(names), len(kept) + len(others) - 1)
    places[kept] = np.arange(len(kept))
    return Grouping([*(names[index] for index in kept), *others], places[of_row])


def _indexed(texts: list[str]) -> tuple[list[str], Indices]:
    """Texts that differ only in letter case or in their Unicode form are one group, under its first spelling."""
    names: list[str] = []
    index_of_key: dict[str, int] = {}
    index_of = {}
    for text in dict.fromkeys(texts):
        index_of[text] = index_of_key.setdefault(unicodedata.normalize("NFKC", text).casefold(), len(names))
        if index_of[text] == len(names):
            names.append(text)
    return names, np.array([index_of[text] for text in texts])


def _numbers(table: Table, header: str) -> Floats | None:
    try:
        return np.array(table.numbers(header), float)
    except InputError:
        return None


def _in_bands(numbers: Floats, weights: Floats) -> Grouping:
    """Of about equal weight, from the lowest up."""
    is_counted = ~np.isnan(numbers) & (weights > 0)
    levels = np.arange(1, BANDS) / BANDS
    cuts = np.quantile(numbers[is_counted], levels, weights=weights[is_counted], method="inverted_cdf")
    band_of = np.where(np.isnan(numbers), BANDS, np.searchsorted(cuts, numbers))
    bands = np.unique(band_of[weights > 0])
    names = []
    for band in bands.tolist():
        inside = numbers[is_counted & (band_of == band)]
        names.append(f"{number(inside.min())} to {number(inside.max())}" if len(inside) else EMPTY)
    return Grouping(names, np.minimum(np.searchsorted(bands, band_of), len(bands) - 1))
