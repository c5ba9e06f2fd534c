"""Spreads NumPy's work over the cores. Each call stays single-threaded, so results do not depend on their number."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

Result = TypeVar("Result")
CORES = joblib.cpu_count()


def in_threads(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """Like `map`. Joblib's own threads poll for results, which costs more than these short calls do."""
    threads = ThreadPoolExecutor(CORES)
    try:
        return list(threads.map(function, *arguments))
    finally:
        threads.shutdown(cancel_futures=True)


@contextlib.contextmanager
def single_threaded_algebra() -> Iterator[None]:
    """Threads inside BLAS would fight with ours, and change the order in which sums are made."""
    with threadpool_limits(1):
        yield
