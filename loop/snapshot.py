"""A stored study as it stands at one moment. It can be taken while the study runs."""

from dataclasses import dataclass
from pathlib import Path

from loop import store
from loop.ledger import Ledger
from loop.models.answer import Answer
from loop.resuming import stored_settings
from loop.rounds import Round, stored_rounds
from loop.settings import Settings
from loop.stopping import Stopped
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
            settings, stopped = stored_settings(stored), stored.fact("stopped")
            return Snapshot(
                Path(folder),
                settings,
                Ledger(stored, settings),
                stored_rounds(stored),
                _current_answer(stored, settings),
                stopped and Stopped(**stopped),
                stored.fact("spent_s", 0.0),
            )

    @property
    def last_round(self) -> Round | None:
        """None until a round has been scored under the present label rule."""
        return self.rounds[-1] if self.rounds and self.rounds[-1].rule == self.settings.label else None

    def required_answer(self) -> Answer:
        return _required(self.folder, self.answer, self.stopped.message if self.stopped else None)


def stored_answer(folder: str | Path) -> tuple[Settings, Answer]:
    """The model alone, without the time that it takes to read every run."""
    with store.reading(Path(folder)) as stored:
        settings = stored_settings(stored)
        return settings, _required(
            Path(folder), _current_answer(stored, settings), (stored.fact("stopped") or {}).get("message")
        )


def _current_answer(stored: store.Store, settings: Settings) -> Answer | None:
    text = stored.answer()
    answer = Answer.load(settings.space, text) if text else None
    return answer if answer and answer.rule == settings.label else None


def _required(folder: Path, answer: Answer | None, why: str | None) -> Answer:
    if answer is None:
        raise InputError(f"{folder}: the study has no model yet. {why or f'Go on with `aleloop run --out {folder}`.'}")
    return answer
