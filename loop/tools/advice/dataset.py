"""Any labelled table as a space, codes and model inputs."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loop.core.examples import Examples
from loop.learning.strategies.base import TableView
from loop.tools.advice.identifiers import is_identifier
from scenarios.errors import InputError, located, unknown
from scenarios.features import Choice, Floats, Range, Varying
from scenarios.numerals import EMPTY_CELLS
from scenarios.space import MAX_FEATURES, Space
from scenarios.tables import Table, TableSource, column_key
from scenarios.units import FRACTION, Heading, split_amount

ALE_BINS = 32
MAX_CLASSES = 50
MAX_CATEGORIES = 40
MIN_ROWS = 10
OTHER = "(other)"
TRUTHS = {"false": 0.0, "true": 1.0}
FIRST_ROWS = 100  # which mostly show that a column holds no truths
RANK_KNOTS = 500
LOG_RATIO = 100  # a positive column that spans this factor, and is skewed, gets a log scale


@dataclass(frozen=True)
class Dataset:
    """The space's features are named c0, c1, ..., since a column's own name may be any text."""

    table: Table
    label: str
    classes: list[str]
    space: Space
    titles: dict[str, str]
    examples: Examples
    constants: dict[str, Any]  # a value for each column that was left out
    identifiers: list[str]  # those of them that name the rows
    booleans: list[str]  # features that hold true and false, as 1 and 0
    notes: list[str]

    @staticmethod
    def read(source: TableSource, label: str, domains: Mapping[str, Sequence[Any]] | None = None) -> "Dataset":
        table = Table.load(source, [label])
        classes, labels = _categories(table.texts(label))
        is_labelled = ~np.isnan(labels)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"{table.source}: {label} has {len(classes):,} different values; it needs 2 to {MAX_CLASSES}"
            )
        if is_labelled.sum() < MIN_ROWS:
            raise InputError(f"{table.source}: only {is_labelled.sum()} rows have a label; it takes {MIN_ROWS}")
        notes = [] if is_labelled.all() else [f"{np.count_nonzero(~is_labelled):,} rows without a label were left out."]
        names = [name for name in table.names if column_key(name) not in ("", column_key(label))]
        if len(names) > MAX_FEATURES:
            raise InputError(f"{table.source}: more than the limit of {MAX_FEATURES} features")
        domains = {title_of(name, names): ends for name, ends in (domains or {}).items()}

        booleans = [name for name in names if _is_boolean(table, name)]
        features, columns, constants, identifiers = {}, [], {}, []
        for name in names:
            is_numeric = name in booleans or table.is_numeric(name, with_units=True)
            feature, codes = (_numeric if is_numeric else _categorical)(table, name, domains.get(name))
            present = codes[is_labelled & ~np.isnan(codes)]
            if len(present) == 0 or (np.ptp(present) == 0 and name not in domains):
                notes.append(f"{name} was left out: it is constant or empty.")
            elif feature is None or (is_numeric and name not in domains and is_identifier(name, codes)):
                way_on = " If it is a feature, give it a --domain." if is_numeric else ""
                notes.append(f"{name} was left out: it looks like an identifier.{way_on}")
                identifiers.append(name)
            else:
                features[name] = feature
                columns.append(codes[is_labelled])
                continue
            constants[name] = _first_value(table, name, codes, is_boolean=name in booleans)
        if not features:
            raise InputError(f"{table.source}: no column but {label} is a feature. {' '.join(notes)}".strip())
        space = Space({f"c{index}": feature for index, feature in enumerate(features.values())})
        examples = Examples.of_labels(np.column_stack(columns), labels[is_labelled].astype(int))
        return Dataset(
            table=table,
            label=label,
            classes=classes,
            space=space,
            titles=dict(zip(space.features, features, strict=True)),
            examples=examples,
            constants=constants,
            identifiers=identifiers,
            booleans=booleans,
            notes=notes,
        )

    def feature_named(self, title: str) -> str:
        own = title_of(title, list(self.titles.values()))
        return next(name for name, known in self.titles.items() if known == own)

    def codes_of(self, table: Table) -> Floats:
        """Another table's rows, such as a pool's."""
        columns = []
        for name, feature in self.space.varying.items():
            if isinstance(feature, Range):
                columns.append(_numbers(table, self.titles[name]))
            else:
                index = {_category_key(str(choice)): code for code, choice in enumerate(feature.choices)}
                texts = table.texts(self.titles[name])
                columns.append(
                    np.array([index.get(_category_key(t), index.get(OTHER)) if t else None for t in texts], float)
                )
        return np.column_stack(columns)

    def values_of(self, name: str, codes: Floats) -> list[Any]:
        """A feature's values, as the table has them."""
        values = self.space.varying[name].values(codes)
        return list(map(bool, values)) if self.titles[name] in self.booleans else values

    def columns_of(self, codes: Floats) -> dict[str, list[Any]]:
        """The table's own columns, less the label, for these codes."""
        columns = {title: [value] * len(codes) for title, value in self.constants.items()}
        for name, column in zip(self.space.varying, codes.T, strict=True):
            values = self.values_of(name, np.nan_to_num(column))
            columns[self.titles[name]] = [
                None if empty else v for v, empty in zip(values, np.isnan(column), strict=True)
            ]
        return {title: columns[title] for title in self.table.names if title in columns}

    def encode(self, codes: Floats) -> Floats:
        """Numbers become ranks, which tames any skew. A column with empty cells gets an indicator."""
        inputs = []
        for index, (feature, column) in enumerate(zip(self.space.varying.values(), codes.T, strict=True)):
            if isinstance(feature, Choice):
                inputs.append(column[:, None] == np.arange(len(feature.choices)))
                continue
            knots, ranks, has_gaps = self._ranks[index]
            inputs.append(np.nan_to_num(np.interp(column, knots, ranks), nan=0.5)[:, None])
            if has_gaps:
                inputs.append(np.isnan(column)[:, None])
        return np.hstack(inputs, dtype=float)

    def view(self) -> TableView:
        return TableView(self.encode, self.grids(ALE_BINS))

    def grids(self, bins: int) -> dict[str, Floats]:
        """Quantiles, so that the grid is fine where the rows are, and some even steps to cover the whole domain."""
        grids = {}
        for (name, axis), column in zip(self.space.axes.items(), self.examples.codes.T, strict=True):
            quantiles = np.nanquantile(column, np.linspace(0, 1, bins + 1), method="inverted_cdf")
            is_few = axis.integer and axis.high - axis.low <= max(bins, MAX_CATEGORIES)
            even = axis.grid(max(bins, MAX_CATEGORIES) if is_few else max(bins // 4, 1))
            grids[name] = np.union1d(np.clip(quantiles, axis.low, axis.high), even)
        return grids

    @cached_property
    def _ranks(self) -> list[tuple[Floats, Floats, bool]]:
        ranks = []
        for column in self.examples.codes.T:
            present = np.sort(column[~np.isnan(column)])
            knots = np.unique(present[np.linspace(0, len(present) - 1, RANK_KNOTS).astype(int)])
            middles = np.searchsorted(present, knots) + np.searchsorted(present, knots, side="right")
            ranks.append((knots, middles / (2 * len(present)), len(present) < len(column)))
        return ranks


def title_of(given: str, titles: Sequence[str]) -> str:
    for title in titles:
        if column_key(title) == column_key(given):
            return title
    raise unknown("feature", given, titles)


def _is_boolean(table: Table, name: str) -> bool:
    """In a file, the words true and false. In a DataFrame they would be text, which the user's models may expect."""
    if table.path is None and any(isinstance(cell, str) for cell in table.raw(name)):
        return False
    if _words(table.rows(range(min(len(table), FIRST_ROWS))), name) - TRUTHS.keys():
        return False
    words = _words(table, name)
    return bool(words) and words <= TRUTHS.keys()


def _words(table: Table, name: str) -> set[str]:
    return {text.lower() for text in table.distinct_texts(name)} - EMPTY_CELLS


def _numbers(table: Table, name: str) -> Floats:
    """NaN for an empty cell. Cells that name a unit are read in the header's, or else in the commonest."""
    if _is_boolean(table, name):
        return np.array([TRUTHS.get((text or "").lower()) for text in table.texts(name)], dtype=float)
    unit = Heading.of(name).unit
    if unit is None and any(split_amount(text)[1] for text in table.distinct_texts(name)):
        cell_units = Counter(own for text in table.texts(name) if text and (own := split_amount(text)[1]))
        commonest = cell_units.most_common(1)[0][0]
        unit = FRACTION if commonest.dimension == FRACTION.dimension else commonest
    return np.array(table.numbers(name, unit), dtype=float)


def _first_value(table: Table, name: str, codes: Floats, *, is_boolean: bool) -> Any:
    rows = np.flatnonzero(~np.isnan(codes))
    if len(rows) == 0:
        return None
    return bool(codes[rows[0]]) if is_boolean else table.raw(name)[rows[0]]


def _numeric(table: Table, name: str, ends: Sequence[Any] | None) -> tuple[Varying | None, Floats]:
    codes = _numbers(table, name)
    present = codes[~np.isnan(codes)]
    with located(f"the domain of {name}"):
        if ends is not None and len(ends) != 2:
            raise InputError("give LOW..HIGH")
        low, high = ends or (present.min(), present.max())
        if ends is None and low == high:
            return None, codes
        domain = Range.parse({"low": low, "high": high})
    is_whole = bool((present % 1 == 0).all()) and domain.low.is_integer() and domain.high.is_integer()
    is_log = 0 < domain.low * LOG_RATIO < domain.high and np.median(present) < domain.high / 10
    return Range(low=domain.low, high=domain.high, integer=is_whole, scale="log" if is_log else "linear"), codes


def _categorical(table: Table, name: str, ends: Sequence[Any] | None) -> tuple[Varying | None, Floats]:
    if ends is not None:
        raise InputError(f"the domain of {name}: only a numeric column takes one")
    choices, codes = _categories(table.texts(name))
    if len(choices) < 2 or len(choices) > max(len(codes) / 2, MIN_ROWS - 1):
        return None, codes
    if len(choices) > MAX_CATEGORIES:
        counts = np.bincount(codes[~np.isnan(codes)].astype(int))
        kept = np.sort(np.argsort(-counts, kind="stable")[: MAX_CATEGORIES - 1])
        codes = np.where(
            np.isnan(codes), np.nan, np.where(np.isin(codes, kept), np.searchsorted(kept, codes), len(kept))
        )
        choices = [*(choices[index] for index in kept), OTHER]
    return Choice(choices=tuple(choices)), codes


def _categories(texts: Sequence[str | None]) -> tuple[list[str], Floats]:
    """Values with the same `_category_key` are one, spelt as most rows spell it. "None" can be a category."""
    empty = EMPTY_CELLS - {"none"}
    counts = Counter(text for text in texts if text and text.lower() not in empty)
    spellings = {_category_key(text): text for text, _ in reversed(counts.most_common())}
    index = {key: code for code, key in enumerate(sorted(spellings))}
    codes = {text: index[_category_key(text)] for text in counts}
    return [spellings[key] for key in index], np.array([codes.get(text or "") for text in texts], dtype=float)


def _category_key(text: str) -> str:
    """Without what typing adds: letter case, a closing period, and Unicode's other forms of the same letters."""
    return unicodedata.normalize("NFKC", text).lower().removesuffix(".")
