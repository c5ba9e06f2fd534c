"""What to measure next, and what the results mean. The names below are the Python API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loop.advice.advise import advise
    from loop.emulation import emulate
    from loop.evaluation.compare import compare
    from loop.exchange.deepcave import export_deepcave
    from loop.exchange.exporting import export
    from loop.exchange.importing import import_results
    from loop.explanation.explain import explain
    from loop.health import doctor
    from loop.installing import setup
    from loop.recommending import recommend
    from loop.reporting.page import report
    from loop.selector.export import export_selector
    from loop.settings import Settings
    from loop.standing import status
    from loop.study import Study, run
    from scenarios.errors import InputError
    from scenarios.presets import init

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
    "export": "loop.exchange.exporting",
    "export_deepcave": "loop.exchange.deepcave",
    "export_selector": "loop.selector.export",
    "import_results": "loop.exchange.importing",
    "init": "scenarios.presets",
    "recommend": "loop.recommending",
    "report": "loop.reporting.page",
    "run": "loop.study",
    "setup": "loop.installing",
    "status": "loop.standing",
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
