"""A study in a folder: run it, or ask it for scenarios and tell it their results."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emulators.base import Emulator
from loop.core.progress import QUIET, Progress
from loop.core.settings import SettingsSource, load_settings
from loop.engine.forecast import forecast
from loop.engine.launching import make_launcher
from loop.engine.status import Status, status
from loop.engine.telling import ID_COLUMN, Told, read_told, take
from loop.storage import resuming, store
from loop.storage.ledger import Ledger
from loop.storage.snapshot import Snapshot
from scenarios.tables import TableSource

if TYPE_CHECKING:
    import pandas as pd

    from loop.engine.closed_loop import Controller
    from loop.learning.strategies.review import Reviewer

REPORT_SPACING_S = 120


class Study:
    """Without `settings`, an existing study keeps its own. `options` are those of `aleloop run`.

    `automl` may also be scikit-learn classifiers, and `emulator` any object with the Emulator protocol.
    """

    def __init__(
        self, folder: str | Path, settings: SettingsSource | None = None, progress: Progress = QUIET, **options: Any
    ) -> None:
        self.folder, self._progress = Path(folder), progress
        if settings is None and store.holds_study(self.folder):
            with store.reading(self.folder) as stored:
                settings = resuming.stored_settings(stored)
        objects = {
            key: options.pop(key) for key in ("automl", "emulator") if not isinstance(options.get(key), str | None)
        }
        self._automl: Any = objects.get("automl")
        self._emulator: Emulator | None = objects.get("emulator")
        if self._emulator:
            options["emulator"] = "sim" if self._emulator.name == "sim" else "command"
        self.settings = load_settings(settings).changed(**options)

    def run(self, review: "Reviewer | None" = None, report: bool = True) -> Status:
        """Run or resume the loop until it stops. `review` is asked about each round's regions."""
        launcher = make_launcher(self.settings, self._emulator)
        self._progress.begin("getting the emulator ready")
        launcher.check()
        with self._controlling(launcher.emulator) as controller:
            if not controller.store.fact("stopped"):
                if launcher.emulator.is_real_time:
                    self._progress.say(forecast(self.settings, launcher))
                controller.reviewer = review
                if report:
                    controller.on_round = self._reporter(0 if review else REPORT_SPACING_S)
                controller.run(launcher)
            elif (self.folder / "report.html").exists():
                report = False
        if report:
            self._reporter(0)()
        return self.status()

    def ask(self) -> "pd.DataFrame":
        """The scenarios that wait for results. Empty once the study has stopped."""
        import pandas as pd

        with self._controlling() as controller:
            ledger, limits = controller.ledger, controller.schedule.limits
            controller.open()
            if not (ledger.next_runs(*limits) or controller.store.fact("stopped")):
                ledger.note_skipped(self.settings.emulator)
                controller.step()
            waiting = dict.fromkeys(scenario for scenario, _ in ledger.next_runs(*limits))
            rows = [{ID_COLUMN: scenario, **ledger.scenarios[scenario]} for scenario in waiting]
        return pd.DataFrame(rows, columns=[ID_COLUMN, *self.settings.space.features])

    def tell(self, results: TableSource) -> int:
        """Take in rows with `emulate`'s columns, or with a `label`. Returns how many were new."""
        return self.take(read_told(results, self.settings.space))

    def take(self, told: list[Told]) -> int:
        with self._writing() as stored:
            return take(Ledger(stored, self.settings), told, self.settings.emulator)

    def status(self) -> Status:
        return status(self.folder)

    @contextlib.contextmanager
    def _writing(self, emulator: Emulator | None = None) -> Iterator[store.Store]:
        facts = {"settings": self.settings.model_dump(mode="json"), "traces": resuming.trace_digests(self.settings)}

        def vet(stored: store.Store) -> None:
            Snapshot.read(self.folder, stored)  # whatever is damaged shows now, before anything is written
            resuming.refuse_unlike_settings(self.folder, stored, self.settings)
            if emulator:
                resuming.refuse_other_version(self.folder, stored, emulator.name, emulator.version)

        with store.writing(self.folder, vet, **facts) as stored:
            has_failed = (stored.fact("stopped") or {}).get("reason") == "failures"
            if has_failed or stored.fact("settings") != facts["settings"]:
                stored.set_facts(settings=facts["settings"], stopped=None)
            yield stored

    @contextlib.contextmanager
    def _controlling(self, emulator: Emulator | None = None) -> Iterator["Controller"]:
        began = time.monotonic()  # loading the libraries counts too
        from loop.engine.closed_loop import Controller
        from loop.learning.automl.choice import make_automl

        choice = self.settings.automl if self._automl is None else self._automl
        automl = make_automl(choice, self.settings.search, self._progress)
        with self._writing(emulator) as stored:
            yield Controller(stored, self.settings, automl, self._progress, began)

    def _reporter(self, spacing_s: float) -> Callable[[], None]:
        last = time.monotonic()

        def write_if_due() -> None:
            nonlocal last
            if time.monotonic() - last >= spacing_s:
                from loop.results.report.page import report

                self._progress.begin("writing the report")
                report(self.folder)
                last = time.monotonic()

        return write_if_due


def run(
    out: str | Path,
    settings: SettingsSource | None = None,
    progress: Progress = QUIET,
    review: "Reviewer | None" = None,
    report: bool = True,
    **options: Any,
) -> Status:
    """Run the loop in the folder `out`, or resume it."""
    return Study(out, settings, progress, **options).run(review, report)
