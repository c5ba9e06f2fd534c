"""Senders and receivers, ready to run, for a scheme and its parameters."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from emulators.compiled import records
from emulators.transport.catalog import CONTROLLERS, resolved_parameters
from emulators.transport.flow import NEVER_MS
from emulators.transport.hooks import compiled_hooks
from emulators.transport.receiver import Receiver
from emulators.transport.sender import Sender


class Endpoints(NamedTuple):
    """Arrays with a record for each flow. A sender starts at its `flow.wake_ms`.

    Senders hold addresses in this process, of their hooks and of `states`, so the three must stay together.
    """

    senders: Any
    receivers: Any
    states: list[Any]


def make_endpoints(scheme: str, parameters: Mapping[str, Any]) -> Endpoints:
    """One flow's, to be copied by `copy_endpoints`. The first call for a scheme compiles it, or loads it."""
    return _template(scheme, tuple(parameters.items()))


def copy_endpoints(flows: Sequence[Endpoints]) -> Endpoints:
    """Fresh copies of these flows, in one set of arrays."""
    states = [_joined([state]) for flow in flows for state in flow.states]
    senders = _joined([flow.senders for flow in flows])
    senders["state_address"] = [state.ctypes.data for state in states]
    return Endpoints(senders, _joined([flow.receivers for flow in flows]), states)


@lru_cache(maxsize=256)
def _template(scheme: str, parameters: tuple[tuple[str, Any], ...]) -> Endpoints:
    resolved = resolved_parameters(scheme, dict(parameters))
    controller = CONTROLLERS[scheme]
    sender, receiver, state = records(Sender, 1), records(Receiver, 1), records(controller.state, 1)
    for name, hook in compiled_hooks(scheme).items():
        sender["hooks"][name] = hook.address
    sender["flow"]["wire"] = receiver["wire"] = controller.wire
    receiver["ack_due_ms"] = NEVER_MS
    receiver["last_ack_ms"] = -NEVER_MS
    if resolved:
        state["parameters"] = tuple(resolved.values())
    return Endpoints(sender, receiver, [state])


def _joined(arrays: Sequence[Any]) -> Any:
    """One array of these records. Joining their bytes is a hundred times faster than `np.concatenate`."""
    return np.frombuffer(bytearray().join(array.tobytes() for array in arrays), arrays[0].dtype)
