"""auto-sklearn as an AutoML. Its ensemble's members are the committee, and stay in the worker."""

import contextlib
import json
import os
import select
import subprocess
import tempfile
import weakref
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from emulators.processes import last_line, owned_process
from loop.core.progress import Progress
from loop.core.score import Labels
from loop.learning.automl.autosklearn import environment
from loop.learning.automl.builtin import Builtin
from loop.learning.automl.committee import Committee, Hints
from scenarios.features import Floats

MIN_MEMBERS = 3
GRACE_S = 120
WORKER = Path(__file__).with_name("worker.py")


class WorkerError(Exception):
    """The worker died or hung."""


class AutoSklearn:
    def __init__(self, seconds: int, progress: Progress) -> None:
        self._python = environment.interpreter()
        self._seconds = seconds
        self._progress = progress

    def fit(self, inputs: Floats, labels: Labels, seed: int, hints: Hints) -> Committee:
        """Whatever befalls the worker, there is a committee: the built-in one stands in."""

        @cache
        def stand_in(cause: str) -> Committee:
            self._progress.say(f"auto-sklearn {cause}; the built-in AutoML takes its place in this round.")
            return Builtin().fit(inputs, labels, seed, hints)

        try:
            worker = _Worker(self._python)
            found = worker.ask(
                {"seconds": self._seconds, "seed": seed}, 2 * self._seconds + GRACE_S, inputs=inputs, labels=labels
            )
        except WorkerError as error:
            return stand_in(str(error))
        names = [f"{name} {index + 1}" for index, name in enumerate(found["names"])]
        if not names:
            return stand_in("found nothing better than a dummy in its time")

        def by_member(rows: Floats) -> Floats:
            try:
                return worker.predict(rows)
            except WorkerError as error:
                spare = stand_in(str(error)).by_member(rows)
                return np.asarray(spare[np.arange(len(names)) % len(spare)])

        weights = np.array(found["weights"]) / sum(found["weights"])
        if len(names) >= MIN_MEMBERS:
            return Committee(names, weights, by_member)
        self._progress.say(
            f"auto-sklearn kept only {len(names)} model(s); built-in ones join, without a vote, to disagree."
        )
        extra = Builtin().fit(inputs, labels, seed, hints)
        return Committee(
            [*names, *(f"built-in {name}" for name in extra.names)],
            np.concatenate([weights, np.zeros(len(extra.names))]),
            lambda rows: np.concatenate([by_member(rows), extra.by_member(rows)]),
        )


class _Worker:
    """Ends, and takes its files along, when the last committee that uses it is gone."""

    def __init__(self, python: Path) -> None:
        stack = contextlib.ExitStack()
        self._close = weakref.finalize(self, stack.close)
        self._folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="aleloop-", ignore_cleanup_errors=True))
        )
        self._process = stack.enter_context(
            owned_process(
                [str(python), "-I", str(WORKER)],
                deadline_s=365 * 86_400,  # each request has its own
                cwd=self._folder,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context((self._folder / "log").open("w")),
            )
        )
        self._failure: WorkerError | None = None

    def predict(self, inputs: Floats) -> Floats:
        self.ask({}, GRACE_S + len(inputs) / 100, inputs=inputs)
        return np.asarray(np.load(self._folder / "probabilities.npy"), dtype=float)

    def ask(self, request: dict[str, Any], timeout_s: float, **arrays: Any) -> Any:
        if self._failure is None:
            assert self._process.stdin and self._process.stdout
            for name, array in arrays.items():
                np.save(self._folder / f"{name}.npy", array)
            with contextlib.suppress(BrokenPipeError):
                print(json.dumps(request), file=self._process.stdin, flush=True)
            if not select.select([self._process.stdout], [], [], timeout_s)[0]:
                self._failure = WorkerError(f"gave no answer in {timeout_s:.0f} s")
            elif answer := self._process.stdout.readline():
                return json.loads(answer)
            else:
                self._failure = WorkerError(f"died ({last_line((self._folder / 'log').read_text()) or 'killed'})")
            self._close()
        raise self._failure
