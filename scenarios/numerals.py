"""Numbers as people write them: decimal commas and grouped thousands."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from scenarios.errors import InputError

EMPTY_CELLS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?"})

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_PLAIN = re.compile(r"-?\d{1,20}(\.(\d{1,2}|\d{4,20}))?(e-\d\d)?")  # most cells; none that may group thousands
_PLAIN_AMONG_COMMAS = re.compile(r"-?\d{1,20}(\.\d{1,20})?(e-\d\d)?")  # there, a point never groups
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u202f])\d{3}(\1\d{3})*(?:(?!\1)[.,]\d+)?")


def is_number(text: str) -> bool:
    return bool(NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """Those of "." and "," that some cell can only mean as its decimal mark."""
    texts = {cell.strip(" %") for cell in cells if isinstance(cell, str)}
    clear = (text for text in texts if NUMBER.fullmatch(text) and not _GROUPED.fullmatch(text))
    return {mark for text in clear for mark in ".," if mark in text}


def plain_numbers(cells: Iterable[Any], separator: str) -> dict[Any, float]:
    """What `parse_number` gives for the cells that leave no doubt, which are most, in a fraction of its time."""
    is_plain = (_PLAIN_AMONG_COMMAS if separator == "," else _PLAIN).fullmatch
    return {cell: float(text) for cell in cells if is_plain(text := str(cell))}


def parse_number(cell: Any, separator: str, marks: Callable[[], set[str]]) -> float | None:
    """None for an empty cell. `marks` is asked for the table's decimal marks only if the cell is ambiguous."""
    text = "" if cell is None else str(cell).strip()
    if _PLAIN.fullmatch(text):
        return float(text)
    if text.lower() in EMPTY_CELLS:
        return None
    if (grouped := _GROUPED.fullmatch(text)) and _groups_thousands(text, grouped[1], separator, marks):
        text = text.replace(grouped[1], "")
    if not NUMBER.fullmatch(text) or not math.isfinite(number := float(text.replace(",", "."))):
        raise InputError(f"{text[:40]!r} is not a number")
    return number


def _groups_thousands(text: str, mark: str, separator: str, marks: Callable[[], set[str]]) -> bool:
    if not NUMBER.fullmatch(text):
        return True
    # 1,000 and 1.000: other cells must show which mark is the decimal one.
    if (separator == "," and mark == ".") or marks() == {mark}:
        return False
    if marks() == {"." if mark == "," else ","}:
        return True
    raise InputError(f"{text!r} may be {text.replace(mark, '')} or a decimal; write it without ambiguity")
