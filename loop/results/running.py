"""Runs a study, and keeps its report up to date meanwhile."""

import time
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loop.core.garbage import rare_collections
from loop.core.progress import QUIET, Progress
from loop.core.settings import SettingsSource
from loop.engine.own_schemes import refuse_unused_controllers, with_controllers_first
from loop.engine.status import Status
from loop.engine.study import Study
from loop.storage.database import holds_study
from scenarios.checked import fold
from scenarios.errors import InputError
from scenarios.presets import preset_text

if TYPE_CHECKING:
    from loop.learning.strategies.review import Reviewer

REPORT_NAME = "report.html"
REPORT_SPACING_S = 120


@rare_collections()
def run(
    out: str | Path,
    settings: SettingsSource | None = None,
    progress: Progress = QUIET,
    review: "Reviewer | None" = None,
    report: bool = True,
    preset: str | None = None,
    **options: Any,
) -> Status:
    """Run the loop in the folder `out`, or resume it. `preset` names a study file that comes with aleloop."""
    if preset and settings is not None:
        raise InputError("give a study file or a preset, not both")
    has_own_question = settings is not None or (not preset and holds_study(Path(out)))
    if preset:
        settings = tomllib.loads(preset_text(fold(preset)))
    study = Study(out, settings, progress, **options)
    if has_own_question:
        refuse_unused_controllers(study.settings)
    else:
        study.settings = with_controllers_first(study.settings)
    if not report:
        return study.run(review)
    reporter = Reporter(study.folder, progress, spacing_s=0 if review else REPORT_SPACING_S)
    status = study.run(review, reporter.see_round)
    if reporter.is_behind or status["stop_reason"] == "failures":
        reporter.write()
    return status


class Reporter:
    def __init__(self, folder: Path, progress: Progress, spacing_s: float) -> None:
        self._folder, self._progress, self._spacing_s = folder, progress, spacing_s
        self._written_at = time.monotonic()
        self.is_behind = not (folder / REPORT_NAME).exists()

    def see_round(self) -> None:
        self.is_behind = True
        if time.monotonic() - self._written_at >= self._spacing_s:
            self.write()

    def write(self) -> None:
        from loop.results.report.page import report

        self._progress.begin("writing the report")
        report(self._folder)
        self._written_at, self.is_behind = time.monotonic(), False
