"""The controllers in `emulators.congestion`, and hooks that dispatch to them on an integer."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from emulators import congestion
from emulators.compiled import inlined
from emulators.transport.flow import Controller

Hook = Callable[[Any, Any], None]


_NAMES = sorted(module.name for module in pkgutil.iter_modules(congestion.__path__))
_MODULES = [importlib.import_module(f"{congestion.__name__}.{name}") for name in _NAMES]
_WITH_CONTROLLER = [module for module in _MODULES if hasattr(module, "CONTROLLER")]

CONTROLLERS: dict[str, Controller] = {module.CONTROLLER.name: module.CONTROLLER for module in _WITH_CONTROLLER}
MODULE_OF: dict[str, str] = {module.CONTROLLER.name: module.__name__ for module in _WITH_CONTROLLER}

SOURCES = {module.__name__: Path(inspect.getfile(module)).read_bytes() for module in _MODULES}
"""Each module's text. It is read now, since a later edit is not in the code that this process runs."""

States = type("States", (), {"__annotations__": {name: c.state for name, c in CONTROLLERS.items()}})
"""A record with room for the state of any controller, under its name."""


@inlined
def _ignore(sender: Any, event: Any) -> None:
    pass


def _try_first(kind: int, name: str, hook: Callable[..., None], otherwise: Hook) -> Hook:
    @inlined
    def call(sender: Any, event: Any) -> None:
        if sender.kind == kind:
            hook(sender.states[name], sender.flow, event)
        else:
            otherwise(sender, event)

    return call


def _dispatcher(event: str) -> Hook:
    """An if-else chain over the controllers. Numba could not cache a table of functions."""
    chain: Hook = _ignore
    for kind, (name, controller) in enumerate(CONTROLLERS.items()):
        if hook := getattr(controller, event):
            chain = _try_first(kind, name, hook, chain)
    return chain


on_start = _dispatcher("on_start")
on_ack = _dispatcher("on_ack")
on_loss = _dispatcher("on_loss")
on_timeout = _dispatcher("on_timeout")
on_sent = _dispatcher("on_sent")
on_wake = _dispatcher("on_wake")
