"""What to measure next, and what the results mean. The names below are the Python API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loop.advice.advise import advise
    from loop.emulation import emulate
    from loop.evaluation.compare import compare
    from loop.explanation.explain import explain
    from loop.explanation.search_history import export_deepcave
    from loop.health import doctor, setup
    from loop.importing import import_results
    from loop.recommending import recommend
    from loop.reporting.page import report
    from loop.results import export, status
    from loop.selector.export import export_selector
    from loop.settings import Settings, init
    from loop.study import Study, run
    from scenarios.errors import InputError

# Imported on first use, so that `--help` and `status` need not wait for scikit-learn or Numba.
_HOMES = {
    "InputError": "scenarios.errors",
    "Settings": "loop.settings",
    "Study": "loop.study",
    "advise": "loop.advice.advise",
    "compare": "loop.evaluation.compare",
    "doctor": "loop.health",
    "emulate": "loop.emulation",
    "explain": "loop.explanation.explain",
    "export": "loop.results",
    "export_deepcave": "loop.explanation.search_history",
    "export_selector": "loop.selector.export",
    "import_results": "loop.importing",
    "init": "loop.settings",
    "recommend": "loop.recommending",
    "report": "loop.reporting.page",
    "run": "loop.study",
    "setup": "loop.health",
    "status": "loop.results",
}
__all__ = [
    "InputError",
    "Settings",
    "Study",
    "advise",
    "compare",
    "doctor",
    "emulate",
    "explain",
    "export",
    "export_deepcave",
    "export_selector",
    "import_results",
    "init",
    "recommend",
    "report",
    "run",
    "setup",
    "status",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
