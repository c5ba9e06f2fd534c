"""Cheap before dear: what the simulator expects of the scenarios that a real emulator will be asked about."""

from collections.abc import Callable
from functools import partial

import numpy as np

from emulators.launch import Launcher
from emulators.registry import SIMULATOR
from loop.core.examples import Examples
from loop.core.progress import Progress
from loop.core.settings import Settings
from loop.core.states import Role
from loop.engine.closed_loop import Loop, RunResult
from loop.engine.kept_runs import KeptRuns
from loop.engine.launching import launch, make_launcher
from loop.engine.wanted import WantedRun, next_runs
from loop.learning.surrogates.low_fidelity import LowFidelityPrior
from loop.learning.surrogates.margins import fit_margins
from loop.storage import database
from loop.storage.ledger import Ledger
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample

SCENARIOS = 1200
MIN_SCENARIOS = 50
MAX_SECONDS = 60
PRIOR_SHARE = 0.25  # of the scenarios, drawn where the operator expects the boundary


def simulated_prior(settings: Settings, progress: Progress) -> LowFidelityPrior | None:
    """None if the simulator cannot run the study. One seed gives one prior, so it is no part of the stored study."""
    settings = on_simulator(settings)
    try:
        launcher = make_launcher(settings)
    except InputError:
        return None
    progress.begin("learning from sim first")
    launcher.check()
    rng = np.random.default_rng([settings.seed, 0, 1])
    codes = _affordable_scenarios(settings, launcher, rng)
    examples = _examples(settings, codes, partial(_kept_or_made, settings, launcher, progress))
    margins = fit_margins(examples, settings.label, settings.domain, rng)
    return LowFidelityPrior(examples, margins.means) if margins else None


def on_simulator(settings: Settings) -> Settings:
    return settings.changed(emulator=SIMULATOR, host={"jobs": None, "scheduler": None})


def measure_all(settings: Settings, launcher: Launcher, codes: Floats, progress: Progress) -> Examples:
    """Run every scheme in these scenarios, outside any stored study."""
    return _examples(settings, codes, partial(_made, launcher, progress))


def _examples(settings: Settings, codes: Floats, results_of: Callable[[list[WantedRun]], list[RunResult]]) -> Examples:
    with database.in_memory() as store:
        loop = Loop(Ledger(store, settings))
        loop.ledger.add(settings.space.scenarios(codes), Role.TRAINING, 0)
        loop.tell(results_of(next_runs(loop.ledger)))
        return loop.ledger.examples()


def _made(launcher: Launcher, progress: Progress, wanted: list[WantedRun]) -> list[RunResult]:
    return [result for results in launch(launcher, wanted, progress) for result in results]


def _kept_or_made(
    settings: Settings, launcher: Launcher, progress: Progress, wanted: list[WantedRun]
) -> list[RunResult]:
    kept = KeptRuns(settings, launcher.emulator, wanted)
    results = kept.read()
    if results is None:
        progress.say(f"Learning from {len(wanted):,} runs on sim first, which takes up to a minute or so.")
        results = _made(launcher, progress, wanted)
        kept.write(results)
    return results


def _affordable_scenarios(settings: Settings, launcher: Launcher, rng: np.random.Generator) -> Floats:
    space, knowledge = settings.space, settings.knowledge
    places = knowledge.allowed(BoxUnion(space, knowledge.places(space), settings.domain.population))
    favoured = sample(places, round(PRIOR_SHARE * SCENARIOS), rng)
    others = sample(settings.domain, SCENARIOS - len(favoured), rng, favoured)
    codes = rng.permutation(np.concatenate([favoured, others]))
    run_s = [launcher.emulator.cost(scenario, settings.label.candidate).seconds for scenario in space.scenarios(codes)]
    affordable = int(np.searchsorted(np.cumsum(run_s) * len(settings.label.schemes), MAX_SECONDS))
    return codes[: max(affordable, MIN_SCENARIOS)]
