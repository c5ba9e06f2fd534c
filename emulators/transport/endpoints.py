"""Senders and receivers, ready to run, for a scheme and its parameters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from emulators.compiled import records
from emulators.transport.catalog import CONTROLLERS
from emulators.transport.flow import NEVER_MS
from emulators.transport.receiver import Receiver
from emulators.transport.sender import Sender
from scenarios.errors import InputError, located, unknown


class Endpoints(NamedTuple):
    """One-element arrays to copy for each flow. A sender starts at its `flow.wake_ms`."""

    sender: Any
    receiver: Any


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


def make_endpoints(scheme: str, parameters: Mapping[str, Any]) -> Endpoints:
    resolved = resolved_parameters(scheme, parameters)
    controller = CONTROLLERS[scheme]
    sender, receiver = records(Sender, 1), records(Receiver, 1)
    sender["kind"] = list(CONTROLLERS).index(scheme)
    sender["flow"]["wire"] = receiver["wire"] = controller.wire
    receiver["ack_due_ms"] = NEVER_MS
    receiver["last_ack_ms"] = -NEVER_MS
    if resolved:
        sender["states"][scheme]["parameters"] = tuple(resolved.values())
    return Endpoints(sender, receiver)
