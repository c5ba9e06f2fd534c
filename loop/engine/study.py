"""A study in a folder: run it, or ask it for runs and tell it their outcomes."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emulators.base import Emulator
from emulators.launch import Launcher
from emulators.registry import SIMULATOR, USERS_OWN
from loop.core.garbage import rare_collections
from loop.core.progress import QUIET, Progress
from loop.core.settings import Settings, SettingsSource, load_settings
from loop.engine.closed_loop import Loop
from loop.engine.forecast import Forecast
from loop.engine.launching import drive, make_launcher
from loop.engine.method import Method, pop_object
from loop.engine.population_words import population_lines, trace_lines
from loop.engine.status import Status, status
from loop.engine.telling import take
from loop.engine.told_tables import ID_COLUMN, Told, read_told
from loop.storage import database, resuming
from loop.storage.ledger import Ledger
from loop.storage.snapshot import Snapshot, has_only_told_runs, how_to_learn, stored_model
from loop.storage.store import Store
from scenarios.conditions import ColumnMeanings
from scenarios.errors import InputError
from scenarios.rows import Rows
from scenarios.tables import TableSource

if TYPE_CHECKING:
    import pandas as pd

    from loop.learning.strategies.review import Reviewer

OLD_MEANING = (
    "The study was made by aleloop 0.1, so its file keeps the defaults, the Copa and the PIE of that version. "
    'For today\'s defaults and Copa, add failures = "lose" under [label].'
)


class Study:
    """Without `settings`, an existing study keeps its own. `options` are those of `aleloop run`.

    `automl` may also be scikit-learn classifiers, `strategy` a Strategy, and `emulator` any object with the Emulator
    protocol.
    """

    def __init__(
        self, folder: str | Path, settings: SettingsSource | None = None, progress: Progress = QUIET, **options: Any
    ) -> None:
        self.folder, self._progress = Path(folder), progress
        self._method = Method(automl=pop_object(options, "automl"), strategy=pop_object(options, "strategy"))
        self._emulator: Emulator | None = pop_object(options, "emulator")
        if self._emulator:
            options["emulator"] = SIMULATOR if self._emulator.name == SIMULATOR else USERS_OWN
        self.settings = self._settings_from(settings).changed(**options)
        self._has_introduced_population = False

    def ask(self) -> "pd.DataFrame":
        """The runs that wait for outcomes, one in each row. Empty once the study has stopped."""
        return self.wanted_rows().frame()

    @rare_collections()
    def wanted_rows(self) -> Rows:
        with self._loop(self._method) as loop:
            wanted = loop.ask()
        records = [
            {
                ID_COLUMN: run.scenario_id,
                **run.scenario,
                "scheme": run.scheme,
                "parameters": json.dumps(self.settings.schemes.get(run.scheme, {})),
                "run_seed": run.seed,
            }
            for run in wanted
        ]
        return Rows.of_records([ID_COLUMN, *self.settings.run_conditions, "scheme", "parameters", "run_seed"], records)

    @rare_collections()
    def tell(self, results: TableSource, columns: ColumnMeanings | None = None) -> int:
        """Take in runs with their metrics, or scenarios with a `label`. Returns how many were new."""
        return self.take(read_told(results, self.settings, columns, self._progress))

    def take(self, told: Sequence[Told]) -> int:
        with self._loop(self._method) as loop:
            return take(loop, told)

    @rare_collections()
    def run(self, review: "Reviewer | None" = None, on_round: Callable[[], None] = lambda: None) -> Status:
        """`ask` and `tell` around the study's emulator, until it stops. `review` is asked about the regions."""
        launcher = self._ready_launcher()
        method = replace(self._method, reviewer=review, on_round=lambda _: on_round())
        with self._loop(method, launcher.emulator) as loop:
            if not loop.store.stopped():
                forecast = Forecast(loop.schedule, launcher, self._progress)
                forecast.announce()
                loop.prepare()
                drive(loop, launcher, forecast.see_runs)
        return self.status()

    def status(self) -> Status:
        return status(self.folder)

    def _ready_launcher(self) -> Launcher:
        try:
            launcher = make_launcher(self.settings, self._emulator)
            self._progress.begin("getting the emulator ready")
            launcher.check()
        except InputError as error:
            if not self._has_only_told_runs():
                raise
            raise InputError(f"{str(error).rstrip('.')}. Or else: {how_to_learn(self.folder)}") from None
        return launcher

    def _has_only_told_runs(self) -> bool:
        if not database.holds_study(self.folder):
            return False
        with database.reading(self.folder) as store:
            return has_only_told_runs(store)

    def _settings_from(self, source: SettingsSource | None) -> Settings:
        if not database.holds_study(self.folder):
            return load_settings(source)
        with database.reading(self.folder) as store:
            if source is None:
                return resuming.stored_settings(store)
            given = load_settings(source, resuming.stored_settings(store))
            meant = resuming.as_the_study_means(store, given)
        if meant is not given:
            self._progress.say(OLD_MEANING)
        return meant

    @contextlib.contextmanager
    def _loop(self, method: Method, emulator: Emulator | None = None) -> Iterator[Loop]:
        """The study's loop, as its one writer."""

        def vet(store: Store) -> None:
            stored = Snapshot.read(self.folder, store)  # whatever is damaged shows now, before anything is written
            if stored.last_round:
                stored_model(store, stored.settings, stored.last_round)
            resuming.refuse_unlike_settings(self.folder, store, self.settings)
            _refuse_unmeasured_metrics(stored, self.settings)
            if emulator:
                resuming.refuse_other_version(self.folder, store, emulator.name, emulator.version)

        if not self._has_introduced_population:
            is_new = not database.holds_study(self.folder)
            for line in [
                *population_lines(self.settings, is_new=is_new),
                *(trace_lines(self.settings) if is_new else []),
            ]:
                self._progress.say(line)
            self._has_introduced_population = True
        facts = {"settings": self.settings.model_dump(mode="json"), "traces": resuming.trace_digests(self.settings)}
        with database.writing(self.folder, vet, **facts) as store:
            resuming.go_on_with(store, self.settings, emulator)
            yield Loop(Ledger(store, self.settings), method, self._progress)


def _refuse_unmeasured_metrics(stored: Snapshot, settings: Settings) -> None:
    """Runs that lack a metric of the score would drop out of the study unseen."""
    results = [
        run for run in stored.ledger.runs.values() if run.metrics and run.scheme in stored.settings.label.schemes
    ]
    for name in settings.label.needed_metrics:
        if lacking := sum(name not in run.metrics for run in results):
            raise InputError(
                f"{stored.folder}: the score needs {name}, which {lacking:,} of the study's {len(results):,} results "
                "lack; first tell them again with that column, or use a new --out"
            )
