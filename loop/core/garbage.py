"""Keeps Python's garbage collector from going over the same objects again and again.

By default it runs after every 700 new objects. Libraries, ledgers and tables make objects by the hundred thousand and
keep them all, so that took a fifth of the time to load them, and freed nothing.
"""

import contextlib
import gc
from collections.abc import Iterator

OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """For a block or a function. The caller's program gets its own setting back."""
    threshold, *for_older_objects = gc.get_threshold()
    if not 0 < threshold < OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS, *for_older_objects)
    try:
        yield
    finally:
        gc.set_threshold(threshold, *for_older_objects)
