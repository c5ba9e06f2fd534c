"""A controller's hooks as C functions. Each controller is compiled and cached by itself, when it is first wanted."""

import hashlib
import inspect
from functools import cache
from pathlib import Path
from typing import Any

from emulators import compiled
from emulators.transport import flow
from emulators.transport.catalog import CONTROLLERS, MODULE_OF
from emulators.transport.fingerprint import code_digest
from emulators.transport.flow import Ack, Flow, Loss, Report

EVENTS: dict[str, type] = {
    "on_start": float,
    "on_ack": Ack,
    "on_loss": Loss,
    "on_timeout": float,
    "on_sent": float,
    "on_wake": float,
    "on_report": Report,
    "on_feedback": float,
}
"""What each hook is given after the state and the flow. A float is the time, in milliseconds."""

_INTERFACE = b"".join(Path(inspect.getfile(module)).read_bytes() for module in (flow, compiled))


@cache
def compiled_hooks(scheme: str) -> dict[str, Any]:
    """The hooks that the scheme has, by name. The cache keeps them alive, and so their addresses good."""
    controller = CONTROLLERS[scheme]
    digest = hashlib.sha256(code_digest(MODULE_OF[scheme]).encode() + _INTERFACE).hexdigest()[:12]
    return {
        name: compiled.c_function(hook, (controller.state, Flow, event), digest)
        for name, event in EVENTS.items()
        if (hook := getattr(controller, name))
    }
