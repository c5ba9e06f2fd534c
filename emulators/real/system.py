"""The Linux calls that a session needs and Python lacks."""

import ctypes
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")
CLONE_NEWNET = 0x40000000
MS_BIND_RECURSIVELY = 0x5000


def mount_memory(target: Path) -> None:
    _call_libc("mount", b"tmpfs", bytes(target), b"tmpfs", ctypes.c_ulong(0), None)


def bind(source: Path, target: Path) -> None:
    _call_libc("mount", bytes(source), bytes(target), None, ctypes.c_ulong(MS_BIND_RECURSIVELY), None)


def in_spare_time(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` at idle priority, so that the packets of other runs never wait for it."""

    def call() -> Result:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        return function(*arguments)

    return _in_own_thread(call)


def beside(pid: int, function: Callable[[], Result]) -> Result:
    """Call `function` in the network namespace of process `pid`. The sockets and processes that it makes stay there."""

    def call() -> Result:
        with Path(f"/proc/{pid}/ns/net").open() as namespace:
            _call_libc("setns", namespace.fileno(), CLONE_NEWNET)
        return function()

    return _in_own_thread(call)


def socket_beside(pid: int, family: int, kind: int, protocol: int = 0) -> socket.socket:
    """A new socket in the network namespace of process `pid`."""
    return beside(pid, lambda: socket.socket(family, kind, protocol))


def _call_libc(name: str, *arguments: Any) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _in_own_thread(call: Callable[[], Result]) -> Result:
    """Priority and network namespace belong to a thread, and neither can be changed back."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()
