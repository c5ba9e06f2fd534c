"""The one reader of tables: CSV as people and spreadsheets save it."""

import csv
import difflib
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import filterfalse, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from scenarios.errors import InputError
from scenarios.files import read_text
from scenarios.numerals import EMPTY_CELLS, decimal_marks, is_number, parse_number, plain_numbers
from scenarios.units import FRACTION, PERCENT, Unit, spelt_out, split_amount, unit_named

MAX_ROWS = 2_000_000
MAX_COLUMNS = 1000
SEPARATORS = ",;\t|"
VALUE_SEPARATORS = "\t;|, "
HEADER_SEARCH_LINES = 50
MAX_SHARED_TEXTS = 200_000
FRACTIONS = frozenset({"loss_rate", "loss_observed"})

IN_MEMORY = "the table"
OPTIONS = "the options"

FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_DATE_BEFORE_TIME = re.compile(r"\b(\d{1,4}[-./]\d\d?[-./]\d{1,4}) (?=\d\d?:\d\d)")


Row = Mapping[str, Any]


@runtime_checkable
class Frame(Protocol):
    """A pandas DataFrame, without the cost of importing pandas."""

    def to_dict(self, orient: Any) -> Any: ...


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The spelling by which columns are matched: `Rate (Mbps)` is `rate_mbps`, but `Rate (MBps)` is not."""
    return re.sub(r"\W+", "_", spelt_out(str(name)).lower()).strip("_")


@dataclass(frozen=True)
class Table:
    """Cells as they were given. Columns are looked up by their `column_key`."""

    source: str
    names: list[str]
    cells: list[list[Any]]
    lines: Sequence[int]
    separator: str = ","
    path: Path | None = None

    @staticmethod
    def load(
        source: "TableSource", expected: Collection[str], is_header: Callable[[str], bool] = lambda _: False
    ) -> "Table":
        """A file, a DataFrame or rows.

        A file's header is the line with most cells that are in `expected`, or that `is_header` recognises.
        """
        if isinstance(source, Table):
            return source
        if isinstance(source, str | Path):
            return _read(Path(source), {column_key(name) for name in expected}, is_header)
        rows = source.to_dict("records") if isinstance(source, Frame) else list(source)
        names = list(dict.fromkeys(name for row in rows for name in row))
        return Table(
            IN_MEMORY, [str(n) for n in names], [[row.get(n) for n in names] for row in rows], range(1, len(rows) + 1)
        )

    @staticmethod
    def of_values(path: Path, is_value: Callable[[str], bool], separators: str = VALUE_SEPARATORS) -> "Table | None":
        """A file whose cells are all values, such as numbers, which spaces may part too. None if it is not one.

        It needs no header. The columns are then named 1, 2 and so on.
        """
        text = _text_of(path)
        is_value = cache(is_value)  # each separator finds much the same cells
        lines = text.split("\n", HEADER_SEARCH_LINES)[:HEADER_SEARCH_LINES]
        # Those that no line holds all give one column, so the first stands for the others. A space also parts at tabs.
        absent = [separator for separator in separators if separator not in "".join([" ", *lines])]
        layouts = (_find_values(lines, separator, is_value) for separator in separators if separator not in absent[1:])
        layout = max(filter(None, layouts), key=lambda found: (len(found.names) > 1, found.clean_rows), default=None)
        return layout and _read_rows(path, text, layout)

    def rows(self, rows: Sequence[int]) -> "Table":
        """The table of only these."""
        return replace(self, cells=[self.cells[row] for row in rows], lines=[self.lines[row] for row in rows])

    @staticmethod
    def of_options(given: Mapping[str, Any]) -> "Table":
        """One network, given as options or keyword arguments. Unlike a table's columns, each must be a condition."""
        return Table(OPTIONS, list(given), [list(given.values())], [1])

    @property
    def is_options(self) -> bool:
        return self.path is None and self.source == OPTIONS

    @property
    def folder(self) -> Path:
        """Where the files that the table names are looked for."""
        return self.path.parent if self.path else Path()

    def __post_init__(self) -> None:
        if not self.cells:
            raise InputError(f"{self.source}: there are no rows")
        if len(self.names) > MAX_COLUMNS:
            raise InputError(f"{self.source}: more than the limit of {MAX_COLUMNS:,} columns")
        for index, name in enumerate(self.names):
            if column_key(name) and self._indices[column_key(name)] != index:
                raise InputError(f"{self.source}: the column {name!r} stands twice")

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._indices

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {column_key(name): index for index, name in enumerate(self.names)}

    def place(self, row: int) -> str:
        return self.source if self.is_options else f"{self.source}, {'line' if self.path else 'row'} {self.lines[row]}"

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                close = difflib.get_close_matches(column_key(name), self._indices, n=1)
                hint = f"; is it {self.names[self._indices[close[0]]]!r}?" if close else ""
                raise InputError(f"{self.source}: the column {name!r} is missing{hint}")

    def header(self, name: str) -> str:
        """A column's name as the table spells it."""
        self.require(name)
        return self.names[self._indices[column_key(name)]]

    def raw(self, name: str) -> list[Any]:
        self.require(name)
        index = self._indices[column_key(name)]
        return list(map(itemgetter(index), self.cells))

    def texts(self, name: str) -> list[str | None]:
        """None for an empty cell."""
        cells = self.raw(name)
        if set(map(type, cells)) == {str} and "'" not in "".join(cells):  # as in most files, and much quicker
            return [text or None for text in map(str.strip, cells)]
        return list(map(_text, cells))

    def distinct_texts(self, name: str) -> set[str]:
        """Without that of an empty cell."""
        cells = self.raw(name)
        return set(filter(None, map(_text, set(cells) if self.path else cells)))  # in memory, True would pass for 1

    def numbers(self, name: str, unit: Unit | None = None, written_in: Unit | None = None) -> list[float | None]:
        """In `unit`, with None for an empty cell. A cell that names no unit of its own is `written_in` that one."""
        cells = self.raw(name)
        unit = unit or (FRACTION if column_key(name) in FRACTIONS else None)

        @cache
        def marks() -> set[str]:
            """The column shows them, or else the rest of the file."""
            return decimal_marks(cells) or self._decimal_marks

        def value_of(cell: Any) -> float | None:
            text, own_unit = split_amount(cell) if isinstance(cell, str) else (cell, None)
            if own_unit and (unit is None or own_unit.dimension != unit.dimension):
                if own_unit == PERCENT:
                    raise InputError(f"{cell!r} is a percentage, but this is not a fraction")
                raise InputError(f"{cell!r} is not a number{f' of {unit.symbol}' if unit else ''}")
            number = parse_number(text, self.separator, marks)
            given_unit = own_unit or written_in
            return given_unit.convert(number, unit) if number and given_unit and unit else number

        distinct = dict.fromkeys(cells)
        plain = plain_numbers(distinct, self.separator)
        if unit and written_in and written_in != unit:
            plain = {cell: written_in.convert(number, unit) for cell, number in plain.items()}
        known: dict[Any, float | None] = dict(plain)
        for cell in filterfalse(plain.__contains__, distinct):
            try:
                known[cell] = value_of(cell)
            except InputError as error:
                raise InputError(f"{self.place(cells.index(cell))}: {name}: {error}") from None
        return list(map(known.__getitem__, cells))

    def is_numeric(self, name: str, *, with_units: bool = False) -> bool:
        """Whether most different cells are written as numbers. The rest are then mistakes, not categories."""
        cells = {text for text in self.distinct_texts(name) if text.lower() not in EMPTY_CELLS}
        if with_units:
            cells = {split_amount(text)[0] for text in cells}
        return sum(map(is_number, cells)) > len(cells) / 2

    def columns(self) -> dict[str, list[Any]]:
        """The cells as they were given, for output. A column with neither a name nor a value is left out."""
        columns = {}
        for index, name in enumerate(self.names):
            cells = [row[index] for row in self.cells]
            if column_key(name) or any(cells):
                columns[name or f"column_{index + 1}"] = cells
        return columns

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(cell for row in self.cells for cell in row)


TableSource = str | Path | Frame | Iterable[Row] | Table


def _text(cell: Any) -> str | None:
    """The writer guards a formula with an apostrophe, which is no part of the text."""
    text = "" if cell is None or cell != cell else str(cell).strip()
    return text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text or None


class _Layout(NamedTuple):
    separator: str
    names: list[str]
    lines_above: int  # the first row
    clean_rows: int = 0  # how many of the first rows it makes sense of


def _text_of(path: Path) -> str:
    text = read_text(path)
    if text.count("\n") > MAX_ROWS + HEADER_SEARCH_LINES:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    return text


@contextmanager
def _as_csv(path: Path) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file: {error}") from None


def _reader(text: str, separator: str, lines_above: int = 0) -> Any:
    """Where spaces part the cells, any number of them do, and so do tabs. A date and its time stay one cell."""
    lines: Iterator[str] = islice(io.StringIO(text), lines_above, None)
    if separator == " ":
        lines = (_DATE_BEFORE_TIME.sub(r"\1T", " ".join(line.split())) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)


def _read(path: Path, expected: set[str], is_header: Callable[[str], bool]) -> Table:
    text = _text_of(path)
    with _as_csv(path):
        separator, header_line = _find_header(path, text, expected, is_header)
        reader = _reader(text, separator, header_line)
        names = [name.strip() for name in next(reader)]
    return _read_rows(path, text, _Layout(separator, names, header_line + reader.line_num))


def _read_rows(path: Path, text: str, layout: _Layout) -> Table:
    separator, names, lines_above, _ = layout
    reader = _reader(text, separator, lines_above)
    width = max(index for index, name in enumerate(names) if name) + 1
    model = "first row" if "".join(names).isdigit() else "header"
    header = names if model == "header" else None
    cells, lines = [], []
    shared: dict[str, str] = {}  # equal cells become one object, which for many tables is a third of the memory
    with _as_csv(path):
        for row in reader:
            line = lines_above + reader.line_num
            may_be_no_row = not row or row[0].lstrip()[:1] in ("", "#")
            if row == header or (may_be_no_row and _is_blank_or_comment(row, separator)):
                continue
            if len(row) != len(names):
                if len(row) < width or any(cell.strip() for cell in row[len(names) :]):
                    raise InputError(f"{path}, line {line}: {len(row)} cells, but the {model} has {width}")
                row = (row + [""] * len(names))[: len(names)]
            if len(shared) > MAX_SHARED_TEXTS:
                shared.clear()
            row[:] = map(shared.setdefault, row, row)
            cells.append(row)
            lines.append(line)
    return Table(str(path), names, cells, lines, separator, path)


def _is_blank_or_comment(row: list[str], separator: str) -> bool:
    if not "".join(row).strip():
        return True
    return row[0].startswith("#") and (separator == " " or not any(row[1:]))


def _find_values(lines: list[str], separator: str, is_value: Callable[[str], bool]) -> _Layout | None:
    """Where the rows of values begin, if most of the file's first lines from there on are such, and their header."""
    rows = {number: cells for number, line in enumerate(lines) if any(cells := _cells(line, separator))}
    of_values = [number for number, cells in rows.items() if all(is_value(cell) for cell in cells if cell)]
    if not of_values:
        return None
    width = Counter(len(rows[number]) for number in reversed(of_values)).most_common(1)[0][0]
    # A row with a mistake in it is still a row, and must not pass for a title.
    alike = [number for number, cells in rows.items() if len(cells) == width and not cells[0].startswith("#")]
    first = next(number for number in alike if any(map(is_value, rows[number])))
    below = [number for number in rows if number >= first]
    clean_rows = len(set(alike) & set(of_values))
    if clean_rows < len(below) / 2:
        return None

    is_filled = [any(rows[number][place] for number in alike if number >= first) for place in range(width)]
    numbered = [str(place + 1) if is_filled[place] else "" for place in range(width)]
    header = _header_among([lines[number] for number in rows if number < first], separator, width)
    if any(header[1:]):
        header[0] = header[0] or numbered[0]  # pandas and R give their index no name
    is_named = header and all(name for name, has_values in zip(header, is_filled, strict=True) if has_values)
    return _Layout(separator, header if is_named else numbered, first, clean_rows)


def _header_among(lines: list[str], separator: str, width: int) -> list[str]:
    """The last of the lines above the values, which may be a comment. If it holds units, the names are above it."""
    # A unit in brackets belongs to the name before it.
    lines = [re.sub(r" +(?=[(\[])", "", line) if separator == " " else line for line in lines]
    above, last = [[], [], *(_cells(line.lstrip("#% "), separator) for line in lines)][-2:]
    if len(last) != width:
        return []
    if len(above) == width and all(unit_named(cell) for cell in last if cell not in EMPTY_CELLS):
        return [f"{name} {unit}".strip() for name, unit in zip(above, last, strict=True)]
    return last


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(_reader(line, separator), [])]
    except csv.Error:
        return [line]


def _find_header(path: Path, text: str, expected: set[str], is_header: Callable[[str], bool]) -> tuple[str, int]:
    """The separator and line that name most of the expected columns; among equals, that with most columns."""
    best, found = (0, 0), None
    for number, line in enumerate(text.split("\n", HEADER_SEARCH_LINES)[:HEADER_SEARCH_LINES]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])[: MAX_COLUMNS + 1]
            names = {key: name for name in cells if (key := column_key(name))}
            recognised = sum(is_header(name) for name in names.values() if not is_number(name))
            score = (len(names.keys() & expected) + recognised, len(names))
            if score[0] and score > best:
                best, found = score, (separator, number)
    if found is None:
        raise InputError(f"{path}: no header line names any of the columns {', '.join(sorted(expected))}")
    return found
