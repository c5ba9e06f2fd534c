"""A stored study as it stands at one moment. It can be taken while the study runs."""

from dataclasses import dataclass
from pathlib import Path

from loop.core.rounds import Round
from loop.core.settings import Settings
from loop.engine.stopping import Stopped
from loop.learning.surrogates.model import Answer
from loop.storage import store
from loop.storage.ledger import Ledger
from loop.storage.resuming import stored_settings
from scenarios.errors import InputError


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    settings: Settings
    ledger: Ledger
    rounds: list[Round]
    answer: Answer | None
    stopped: Stopped | None
    spent_s: float

    @staticmethod
    def of(folder: str | Path) -> "Snapshot":
        with store.reading(Path(folder)) as stored:
            return Snapshot.read(Path(folder), stored)

    @staticmethod
    def read(folder: Path, stored: store.Store) -> "Snapshot":
        settings = stored_settings(stored)
        ledger, answer = Ledger(stored, settings), _current_answer(stored, settings)
        return Snapshot(
            folder, settings, ledger, stored.rounds(), answer, _stopped(stored), stored.fact("spent_s", 0.0)
        )

    @property
    def last_round(self) -> Round | None:
        """None until a round has been scored under the present label rule."""
        return self.rounds[-1] if self.rounds and self.rounds[-1].rule == self.settings.label else None

    def required_answer(self) -> Answer:
        return _required(self.folder, self.answer, self.stopped)


def stored_answer(folder: str | Path) -> tuple[Settings, Answer]:
    """The model alone, without the time that it takes to read every run."""
    with store.reading(Path(folder)) as stored:
        settings = stored_settings(stored)
        answer, stopped = _current_answer(stored, settings), _stopped(stored)
    return settings, _required(Path(folder), answer, stopped)


def _stopped(stored: store.Store) -> Stopped | None:
    return Stopped(**fact) if (fact := stored.fact("stopped")) else None


def _current_answer(stored: store.Store, settings: Settings) -> Answer | None:
    text = stored.answer()
    answer = Answer.load(settings.space, text) if text else None
    return answer if answer and answer.rule == settings.label else None


def _required(folder: Path, answer: Answer | None, stopped: Stopped | None) -> Answer:
    if answer is None:
        why = stopped.message if stopped else f"Go on with `aleloop run --out {folder}`."
        raise InputError(f"{folder}: the study has no model yet. {why}")
    return answer
