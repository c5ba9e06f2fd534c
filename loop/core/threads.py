"""Spreads NumPy's work over the cores. Each call stays single-threaded, so results do not depend on their number."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from scenarios.features import Floats

Result = TypeVar("Result")
BLOCK_ROWS = 1024

_most_threads: ContextVar[int | None] = ContextVar("most_threads", default=None)
_is_worker = ContextVar("is_worker", default=False)


def in_threads(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """Like `map`. Joblib's own threads poll for results, which costs more than these short calls do.

    A call from within such a thread starts no more, since the cores are taken.
    """
    if _is_worker.get():
        return list(map(function, *arguments))
    threads = ThreadPoolExecutor(_most_threads.get() or _cores(), initializer=_is_worker.set, initargs=(True,))
    try:
        # scikit-learn resets the process's warning filters in each call. In threads, that makes it warn of nothing.
        with warnings.catch_warnings(record=True):
            return list(threads.map(function, *arguments))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, nobody wants the rest


def in_blocks(function: Callable[..., Floats], *arrays: Floats) -> Floats:
    """`function(*arrays)`, for one that treats each row on its own."""
    count = -(-len(arrays[0]) // BLOCK_ROWS)
    if count < 2:
        return function(*arrays)
    return np.concatenate(in_threads(function, *(np.array_split(array, count) for array in arrays)))


@contextlib.contextmanager
def single_threaded_algebra() -> Iterator[None]:
    """Threads inside BLAS would fight with ours, and change the order in which sums are made."""
    with threadpool_limits(1):
        yield


@contextlib.contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Leave the other cores alone during the block."""
    token = _most_threads.set(count)
    try:
        yield
    finally:
        _most_threads.reset(token)


@cache
def _cores() -> int:
    import joblib  # it heeds a container's limits, but is slow to load for commands that need no thread

    return int(joblib.cpu_count())
