"""Digests that tell one version of a scheme from another: its code, as a syntax tree, and its parameters."""

import ast
import hashlib
import importlib.util
import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from emulators.transport.catalog import SOURCES


def controller_fingerprint(digest_of_code: str, parameters: Mapping[str, Any]) -> str:
    return _digest([digest_of_code, parameters])


def program_fingerprint(scheme: str) -> str:
    """For a scheme of the kernel or of Pantheon, which no edit here can change."""
    return _digest(["program", scheme])


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


@cache
def code_digest(module: str) -> str:
    """Of a module of `emulators.congestion`, and all that it builds on there."""
    return _digest_with_imports({}, [module])


def source_digest(source: bytes) -> str:
    """The same for a user's file."""
    tree = ast.parse(source)
    return _digest_with_imports({"": tree}, list(_imported_names(tree, package="")))


def _digest_with_imports(trees: dict[str, ast.Module], waiting: list[str]) -> str:
    while waiting:
        name = waiting.pop()
        if name in SOURCES and name not in trees:
            trees[name] = ast.parse(SOURCES[name])
            waiting.extend(_imported_names(trees[name], package=name.rpartition(".")[0]))
    return _digest(sorted(_digest(_plain(tree)) for tree in trees.values()))


def _imported_names(tree: ast.Module, package: str) -> Iterator[str]:
    """Every dotted name that an import mentions, whether it turns out to be a module or something in one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield origin
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def _plain(node: Any) -> Any:
    """A syntax tree as lists and dictionaries, without docstrings.

    `ast.dump` would not do: each version of Python adds fields that are empty in older code, and prints them or not.
    """
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _plain(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value}]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
