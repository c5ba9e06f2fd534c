"""What to measure next, and what the results mean. The names below are the Python API."""

import importlib
from typing import TYPE_CHECKING, Any

from loop.core.garbage import rare_collections

if TYPE_CHECKING:
    from loop.core.settings import Settings as Settings
    from loop.engine.importing import import_results as import_results
    from loop.engine.status import status as status
    from loop.engine.study import Study as Study
    from loop.results.decision.decide import decide as decide
    from loop.results.deepcave import export_deepcave as export_deepcave
    from loop.results.explanation.explain import explain as explain
    from loop.results.export import export as export
    from loop.results.recommend import recommend as recommend
    from loop.results.report.page import report as report
    from loop.results.running import run as run
    from loop.results.selector.export import export_selector as export_selector
    from loop.tools.advice.advise import advise as advise
    from loop.tools.compare.compare import compare as compare
    from loop.tools.doctor import doctor as doctor
    from loop.tools.emulate import emulate as emulate
    from loop.tools.setup import setup as setup
    from loop.tools.starting import init as init
    from loop.tools.traces import traces as traces
    from loop.tools.tune.parameters import tunable_parameters as tunable_parameters
    from loop.tools.tune.tune import tune as tune
    from loop.tools.versus.versus import versus as versus
    from scenarios.errors import InputError as InputError

# Imported on first use, so that `--help` and `status` need not wait for scikit-learn or Numba.
_HOMES = {
    "InputError": "scenarios.errors",
    "Settings": "loop.core.settings",
    "Study": "loop.engine.study",
    "advise": "loop.tools.advice.advise",
    "compare": "loop.tools.compare.compare",
    "decide": "loop.results.decision.decide",
    "doctor": "loop.tools.doctor",
    "emulate": "loop.tools.emulate",
    "explain": "loop.results.explanation.explain",
    "export": "loop.results.export",
    "export_deepcave": "loop.results.deepcave",
    "export_selector": "loop.results.selector.export",
    "import_results": "loop.engine.importing",
    "init": "loop.tools.starting",
    "recommend": "loop.results.recommend",
    "report": "loop.results.report.page",
    "run": "loop.results.running",
    "setup": "loop.tools.setup",
    "status": "loop.engine.status",
    "traces": "loop.tools.traces",
    "tunable_parameters": "loop.tools.tune.parameters",
    "tune": "loop.tools.tune.tune",
    "versus": "loop.tools.versus.versus",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with rare_collections():
        return getattr(importlib.import_module(_HOMES[name]), name)
