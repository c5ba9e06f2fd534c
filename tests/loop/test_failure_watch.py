"""The run that is repeated to tell a broken set-up from a scheme that fails somewhere."""

import numpy as np

import loop
from emulators.base import Outcome
from emulators.launch import Launcher
from loop.core.states import Role
from loop.engine.closed_loop import Loop, RunResult
from loop.engine.failure_watch import SUSPICIOUS_STREAK, FailureWatch
from loop.engine.wanted import wanted_run
from loop.storage import database
from loop.storage.ledger import Ledger
from tests.helpers import Toy

SETTINGS = {
    "space": {"rate_mbps": {"low": 1, "high": 50}, "delay_ms": 20, "rate_variation": 0.5},
    "label": {"candidate": "a", "rivals": ["b"]},
}


def test_the_run_that_once_worked_is_repeated_on_its_own_generated_link():
    settings = loop.Settings.parse(SETTINGS)
    with database.in_memory() as store:
        ledger = Ledger(store, settings)
        rates_mbps = np.linspace(1, 50, 1 + SUSPICIOUS_STREAK)
        ids = ledger.add(settings.space.scenarios(rates_mbps[:, None]), Role.TRAINING, 0)
        good, *failing = (wanted_run(ledger, scenario, "a") for scenario in ids)
        toy = Toy(fails=lambda scenario, scheme: scenario != good.scenario)
        results = [RunResult.of(good, Outcome("ok", 1, 1, 0), toy)]
        results += [RunResult.of(run, Outcome("stalled"), toy) for run in failing]
        Loop(ledger).tell(results)
        assert FailureWatch(ledger, Launcher(toy)).complaint(result.key for result in results) is None
        assert toy.calls == [(good.scenario, "a")]
