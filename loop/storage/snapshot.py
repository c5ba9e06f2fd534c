"""A stored study as it stands at one moment. It can be taken while the study runs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from loop.core.rounds import Round, Stopped
from loop.core.settings import Settings
from loop.core.threads import single_threaded_algebra
from loop.learning.surrogates.label_model import LabelModel
from loop.learning.surrogates.model import Model
from loop.storage import database
from loop.storage.ledger import Ledger
from loop.storage.resuming import stored_settings
from loop.storage.rows import ELSEWHERE
from loop.storage.store import Store
from scenarios.errors import InputError


@dataclass(frozen=True)
class Findings:
    """What a study has learned, without the runs, which take longer to read."""

    folder: Path
    settings: Settings
    last_round: Round | None  # None until one has been scored under the present rule, and on the present runs
    model: Model | None
    stopped: Stopped | None
    is_told: bool = False  # all its runs were made elsewhere; only found out while it has no model

    @staticmethod
    def of(folder: str | Path) -> "Findings":
        with database.reading(Path(folder)) as store:
            return Findings.read(Path(folder), store)

    @staticmethod
    def read(folder: Path, store: Store) -> "Findings":
        settings, rounds = stored_settings(store), store.rounds()
        last = current_round(store, settings, rounds)
        model = stored_model(store, settings, last) if last else None
        if isinstance(model, LabelModel):
            model = _completed(model, Ledger(store, settings))
        return Findings(
            folder, settings, last, model, store.stopped(), is_told=model is None and has_only_told_runs(store)
        )

    def required_model(self) -> Model:
        if self.model is None:
            way_on = how_to_learn(self.folder) if self.is_told else f"Go on with `aleloop run --out {self.folder}`."
            why = self.stopped.message if self.stopped else way_on
            raise InputError(f"{self.folder}: the study has no model yet. {why}")
        return self.model


@dataclass(frozen=True)
class Snapshot:
    """A study's scenarios, runs and rounds, without the model."""

    folder: Path
    settings: Settings
    ledger: Ledger
    rounds: list[Round]
    last_round: Round | None
    stopped: Stopped | None
    spent_s: float

    @staticmethod
    def of(folder: str | Path) -> "Snapshot":
        with database.reading(Path(folder)) as store:
            return Snapshot.read(Path(folder), store)

    @staticmethod
    def read(folder: Path, store: Store) -> "Snapshot":
        settings, rounds = stored_settings(store), store.rounds()
        last = current_round(store, settings, rounds)
        return Snapshot(
            folder, settings, Ledger(store, settings), rounds, last, store.stopped(), store.fact("spent_s", 0)
        )


def read_whole(folder: str | Path) -> tuple[Snapshot, Findings]:
    """Both, from the same moment."""
    with database.reading(Path(folder)) as store:
        return Snapshot.read(Path(folder), store), Findings.read(Path(folder), store)


def has_only_told_runs(store: Store) -> bool:
    return store.versions() - {""} == {ELSEWHERE}  # a skipped run has no version


def how_to_learn(folder: Path) -> str:
    """For a study whose emulator this machine may lack."""
    return (
        f"`aleloop ask {folder}` learns from its results without an emulator, and lists any runs that it still needs."
    )


def current_round(store: Store, settings: Settings, rounds: list[Round]) -> Round | None:
    is_current = rounds and rounds[-1].rule == settings.label and rounds[-1].revision == store.fact("revision", 0)
    return rounds[-1] if is_current else None


def stored_model(store: Store, settings: Settings, last: Round) -> Model | LabelModel | None:
    """A round of format 1 kept only its label model."""
    label_text, schemes_text = store.models(last.number)
    if label_text is None:
        return None
    label = LabelModel.load(settings.space, label_text)
    return label if schemes_text is None else Model.load(settings.label, label, schemes_text)


def _completed(label: LabelModel, ledger: Ledger) -> Model:
    from loop.learning.surrogates.scheme_training import fit_scheme_model  # Numba is slow to load

    rng = np.random.default_rng(ledger.settings.seed)
    with single_threaded_algebra():
        schemes = fit_scheme_model(ledger.for_scheme_model(), ledger.settings, rng)
        return Model.calibrated(ledger.rule, label, schemes, ledger.held_out())
