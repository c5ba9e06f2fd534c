"""Progress on standard error: a bar on a terminal, and plain lines anywhere else."""

import contextlib
from collections.abc import Iterator

from rich import progress as bars
from rich.console import Console

from loop.core.progress import Progress


class Terminal(Progress):
    def __init__(self) -> None:
        # Users' names must not be read as markup.
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=None)

    def __enter__(self) -> "Terminal":
        self._show(True)
        return self

    def __exit__(self, *_: object) -> None:
        self._show(False)

    def say(self, message: str) -> None:
        self._console.print(message)

    def begin(self, activity: str, total: int | None = None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(activity, total=total)

    def advance(self, steps: int) -> None:
        self._bar.advance(self._task, steps)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._show(False)
        yield
        self._show(True)

    def _show(self, is_shown: bool) -> None:
        if self._console.is_terminal:
            (self._bar.start if is_shown else self._bar.stop)()
