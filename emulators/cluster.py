"""Sends runs to a Dask cluster. Its workers only emulate; results come back to the one process that stores them."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import joblib

from emulators.base import Emulator
from scenarios.errors import InputError, located

CONNECT_TIMEOUT_S = 10
WORKER_WAIT_S = 60


class _Backend(joblib.ParallelBackendBase):  # type: ignore[misc]
    """Joblib's own Dask backend works locally if the cluster has one thread, and hangs if a task is lost."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(int(sum(self._client.nthreads().values())), 2)

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        future = self._client.submit(_on_worker, func, _code_digest(), pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()


@contextlib.contextmanager
def dask_backend(address: str) -> Iterator[None]:
    with _connected(address) as client, joblib.parallel_config(_Backend(client), n_jobs=-1):
        yield


def check_workers(address: str, emulator: Emulator) -> None:
    with _connected(address) as client:
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_S)
        except TimeoutError:
            raise InputError(f"no worker joined in {WORKER_WAIT_S} s") from None
        for worker, answer in client.run(_on_worker, emulator.check, _code_digest(), on_error="return").items():
            if isinstance(answer, Exception):
                raise InputError(f"worker {worker}: {answer}")


def _on_worker(task: Callable[[], Any], digest: str) -> Any:
    """Every task checks the code, since a worker may join at any time."""
    if digest != _code_digest():
        raise InputError("a worker has other emulator code; install the same aleloop everywhere")
    return task()


def _code_digest() -> str:
    from emulators.compiled import sources_digest
    from emulators.transport.catalog import SOURCES_DIGEST

    return sources_digest() + SOURCES_DIGEST


@contextlib.contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask: in the clone, run `pip install ".[cluster]"`') from None
    with located(f"--scheduler {address}"):
        try:
            client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot connect: {error}") from None
        with client:
            try:
                yield client
            except (CancelledError, KilledWorker, OSError):
                raise InputError("the cluster lost the runs in flight; the same command resumes") from None
