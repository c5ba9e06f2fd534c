"""Sends runs to a Dask cluster. Its workers only emulate; results come back to the one process that stores them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import joblib

from emulators.base import Emulator
from scenarios.errors import InputError

CONNECT_TIMEOUT_S = 10
WORKER_WAIT_S = 60


@contextlib.contextmanager
def dask_backend(address: str) -> Iterator[None]:
    with _connect(address) as client, joblib.parallel_config("dask", client=client, n_jobs=-1):
        yield


def check_workers(address: str, emulator: Emulator) -> None:
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_S)
        except TimeoutError:
            raise InputError(f"--scheduler {address}: no worker joined in {WORKER_WAIT_S} s") from None
        for worker, answer in client.run(_check_worker, emulator, on_error="return").items():
            if isinstance(answer, Exception):
                raise InputError(f"worker {worker}: {answer}")
            if answer != _code_digest():
                raise InputError(f"worker {worker}: has other emulator code; install the same aleloop everywhere")


def _check_worker(emulator: Emulator) -> str:
    emulator.check()
    return _code_digest()


def _code_digest() -> str:
    from emulators.compiled import sources_digest

    return sources_digest()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: in the clone, run `pip install ".[cluster]"`') from None
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"--scheduler {address}: cannot connect: {error}") from None
