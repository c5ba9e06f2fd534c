"""The controllers in `emulators.congestion`: every module there that has a `CONTROLLER`."""

import hashlib
import importlib
import inspect
import pkgutil
from pathlib import Path

from emulators import congestion
from emulators.transport.flow import Controller

_NAMES = sorted(module.name for module in pkgutil.walk_packages(congestion.__path__, f"{congestion.__name__}."))
_MODULES = [importlib.import_module(name) for name in _NAMES]
_WITH_CONTROLLER = [module for module in _MODULES if hasattr(module, "CONTROLLER")]

CONTROLLERS: dict[str, Controller] = {module.CONTROLLER.name: module.CONTROLLER for module in _WITH_CONTROLLER}
MODULE_OF: dict[str, str] = {module.CONTROLLER.name: module.__name__ for module in _WITH_CONTROLLER}

SOURCES = {module.__name__: Path(inspect.getfile(module)).read_bytes() for module in _MODULES}
"""Each module's text. It is read now, since a later edit is not in the code that this process runs."""
SOURCES_DIGEST = hashlib.sha256(b"".join(SOURCES.values())).hexdigest()[:12]
