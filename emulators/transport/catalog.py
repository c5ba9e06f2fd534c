"""The controllers in `emulators.congestion`: every module there that has a `CONTROLLER`."""

import importlib
import inspect
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emulators import congestion
from emulators.transport.flow import Controller
from scenarios.errors import InputError, located, unknown

_NAMES = sorted(module.name for module in pkgutil.walk_packages(congestion.__path__, f"{congestion.__name__}."))
_MODULES = [importlib.import_module(name) for name in _NAMES]
_WITH_CONTROLLER = [module for module in _MODULES if hasattr(module, "CONTROLLER")]

CONTROLLERS: dict[str, Controller] = {module.CONTROLLER.name: module.CONTROLLER for module in _WITH_CONTROLLER}
MODULE_OF: dict[str, str] = {module.CONTROLLER.name: module.__name__ for module in _WITH_CONTROLLER}

SOURCES = {module.__name__: Path(inspect.getfile(module)).read_bytes() for module in _MODULES}
"""Each module's text. It is read now, since a later edit is not in the code that this process runs."""


def resolved_parameters(scheme: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter of the scheme, checked, with its default where none is given."""
    if scheme not in CONTROLLERS:
        raise unknown("scheme", scheme, CONTROLLERS)
    with located(f"schemes.{scheme}"):
        if defaults := CONTROLLERS[scheme].parameters:
            return defaults.parse(defaults.model_dump() | dict(given)).model_dump()
        if given:
            raise InputError("this scheme has no parameters")
    return {}
