"""Result tables, and the one writer of CSV."""

import csv
import functools
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from scenarios.files import replacing
from scenarios.numerals import NUMBER
from scenarios.tables import FORMULA, column_key

if TYPE_CHECKING:
    import pandas as pd

KEPT_PREFIX = "input_"


class Rows(NamedTuple):
    """A result table. Commands write it as it is, which spares them pandas; the Python API makes a DataFrame."""

    columns: dict[str, list[Any]]

    @staticmethod
    def of_records(names: Sequence[str], records: Sequence[Mapping[str, Any]]) -> "Rows":
        return Rows({name: [record.get(name) for record in records] for name in names})

    def joined(self, added: Mapping[str, list[Any]]) -> "Rows":
        """These columns, then `added`, whose names keep their meaning.

        A column that already has such a name is kept with `input_` in front: `label` becomes `input_label`.
        """
        added_keys = set(map(column_key, added))
        taken = added_keys | set(map(column_key, self.columns))
        columns = {}
        for name, cells in self.columns.items():
            kept_name = name
            if column_key(name) in added_keys:
                while column_key(kept_name) in taken:
                    kept_name = KEPT_PREFIX + kept_name
                taken.add(column_key(kept_name))
            columns[kept_name] = cells
        return Rows(columns | dict(added))

    def records(self) -> list[dict[str, Any]]:
        """With None for an empty cell."""
        rows = zip(*self.columns.values(), strict=True)
        return [
            {name: cell if cell == cell else None for name, cell in zip(self.columns, row, strict=True)} for row in rows
        ]

    def write(self, out: str | Path | None) -> None:
        """As CSV, whole or not at all; with no path, to standard output."""
        if not out:
            self._write(sys.stdout)
            return
        with replacing(Path(out)) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
            self._write(stream)

    def frame(self, out: str | Path | None = None) -> "pd.DataFrame":
        import pandas as pd

        if out:
            self.write(out)
        return pd.DataFrame(self.columns)

    def _write(self, stream: TextIO) -> None:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_safe, self.columns))
        writer.writerows(zip(*map(_safe_column, self.columns.values()), strict=True))


def _safe_column(cells: list[Any]) -> Iterable[Any]:
    """Most columns hold only numbers, or a few different texts, so each value is looked at once."""
    kinds = set(map(type, cells))
    if kinds <= {int, float} and not math.isnan(sum(cells)):
        return cells
    return map(functools.cache(_safe) if kinds <= {str, type(None)} else _safe, cells)


def _safe(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe in front keeps it text."""
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell.strip()):
        return f"'{cell}"
    return None if cell != cell else cell
