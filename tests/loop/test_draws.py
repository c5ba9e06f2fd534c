"""The difference between two runs, on which `decide --confirm`, `versus` and `tune` rest."""

import math

import pytest

from emulators.base import Outcome
from loop.core.progress import QUIET
from loop.core.settings import Settings
from loop.core.states import Role
from loop.engine.closed_loop import RunResult
from loop.engine.draws import DrawLoop
from loop.storage import database
from loop.storage.ledger import Ledger


def test_only_the_candidate_gets_the_tie_margin_on_whichever_side_it_stands():
    label = {"candidate": "a", "rivals": ["b", "c", "d"], "objective": "delay", "tie_margin": 0.1}
    settings = Settings.parse({"space": {"rate_mbps": {"low": 1, "high": 9}}, "label": label})
    delays_ms = {(0, "a"): 10, (0, "b"): 20, (0, "c"): 60, (1, "a"): 40}
    with database.in_memory() as store:
        draws = DrawLoop(Ledger(store, settings), None, QUIET)
        draws.ledger.add([{"rate_mbps": 2}, {"rate_mbps": 3}], Role.VALIDATION, 0)
        draws.tell([RunResult(*key, Outcome("ok", 2, delay_ms, 0), "sim") for key, delay_ms in delays_ms.items()])
        draws.tell([RunResult(0, "d", Outcome("crashed"), "sim")])
    a, b, c, other_a, failed = (draws.ledger.runs[key] for key in [*delays_ms, (0, "d")])
    differences = draws.run_differences([a, b, b, a, failed], [b, a, c, other_a, c])
    assert differences.tolist() == pytest.approx(list(map(math.log, [2.2, 1 / 2.2, 3, 4, 0.1])))
