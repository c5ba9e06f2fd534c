"""A selector as Python, C or JSON."""

import json
import re
import textwrap
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from scenarios.network import Network


def source(description: dict[str, Any], summary: str, suffix: str) -> str:
    if suffix == ".json":
        return json.dumps(description) + "\n"
    templates = Environment(
        loader=PackageLoader("loop.results.selector"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"literal": ascii, "c_string": _c_string, "c_name": _c_name}
    return templates.get_template(f"selector{suffix}.jinja").render(description, summary=_comment_lines(summary))


def _comment_lines(text: str) -> list[str]:
    """It holds the names of metrics and schemes, so whatever could end a comment or a docstring is dropped."""
    plain = re.sub(r"[^A-Za-z0-9 _.,:()%^/-]", "", text.replace("×", "x"))
    return textwrap.wrap(plain, 110)


def _c_string(text: object) -> str:
    """Only letters and digits stand as they are, so no name can end the string or a comment."""
    return '"' + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in str(text).encode()) + '"'


def _c_name(name: str) -> str:
    return (
        name
        if name in Network.model_fields
        else "in_" + name.encode("ascii", "backslashreplace").decode().replace("\\", "_")
    )
