"""Text that both experiments write: sentences, and parts of study files."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from loop.core.meaning import meaning_of_best
from loop.core.score import LabelRule
from loop.core.settings import Settings
from loop.results.decision.text import TEXT_WIDTH


def paragraph(sentences: Iterable[str], indent: str = "", *, is_hanging: bool = False) -> str:
    """A hanging paragraph leaves its first line at the margin."""
    text = " ".join(filter(None, sentences))
    return textwrap.fill(
        text,
        TEXT_WIDTH,
        initial_indent="" if is_hanging else indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def subject_of(settings: Settings) -> str:
    return settings.sessions.subject if settings.population else "the space"


def score_words(rule: LabelRule) -> str:
    marks = "A scheme that misses a limit scores at most half of the other, and one that fails a tenth."
    return f"{meaning_of_best(rule.model_copy(update={'tie_margin': 0.0}))} {marks}"


def toml_table(path: Iterable[str], entries: Mapping[str, Any]) -> str:
    header = f"[{'.'.join(map(_toml_key, path))}]"
    return "\n".join([header, *(f"{_toml_key(key)} = {_toml_value(value)}" for key, value in entries.items())])


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml_value(key)


def _toml_value(value: Any) -> str:
    """JSON writes numbers, booleans, strings and lists of them as TOML does."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_toml_key(key)} = {_toml_value(own)}' for key, own in value.items())} }}"
    return json.dumps(value, ensure_ascii=False)
