"""`tune`: a search for a scheme's best parameters, and then a measurement of their gain in fresh networks."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from loop.core.progress import QUIET, Progress
from loop.core.score import NEAR_TIE
from loop.core.settings import SettingsSource
from loop.core.threads import single_threaded_algebra
from loop.tools.experiment.intervals import Difference, mean_difference
from loop.tools.experiment.rigs import Experiment, Loops
from loop.tools.tune.gains import GainMeter
from loop.tools.tune.parameters import Parameters, Ranges
from loop.tools.tune.search import RUNS_PER_NETWORK, search
from loop.tools.tune.summary import Tuning
from scenarios.checked import fold
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.sampling import sample_independently

RESULT_NAME = "tune.json"
USUAL_RUNS = 3000
USUAL_REAL_RUNS = 300  # if the search itself cannot be simulated
LEAST_RUNS = 40
CONFIRMATION_SHARE = 0.3
RUNS_PER_FRESH_NETWORK = 3  # the current setting, the best one, and the network's own
REAL_SHARE = 0.2
MOST_REAL_NETWORKS = 30


class Budget(NamedTuple):
    """In networks."""

    search: int
    fresh: int
    real: int  # which are run on the other emulator

    @staticmethod
    def of(max_runs: int, *, confirms_elsewhere: bool) -> "Budget":
        real = min(int(REAL_SHARE * max_runs / 2), MOST_REAL_NETWORKS) if confirms_elsewhere else 0
        runs = max_runs - 2 * real
        fresh = int(CONFIRMATION_SHARE * runs / RUNS_PER_FRESH_NETWORK)
        return Budget((runs - RUNS_PER_FRESH_NETWORK * fresh) // RUNS_PER_NETWORK, fresh, real)


def tune(
    scheme: str,
    out: str | Path,
    settings: SettingsSource | None = None,
    parameters: Ranges | None = None,
    progress: Progress = QUIET,
    **options: Any,
) -> dict[str, Any]:
    """What `aleloop tune --json` prints. `parameters` gives the ranges, as in `{"delta": (0.05, 1)}`.

    `options` are those of the command, such as `max_runs` and `controllers`.
    """
    return find_tuning(scheme, out, settings, parameters, progress, **options).as_data()


@single_threaded_algebra()
def find_tuning(
    scheme: str,
    out: str | Path,
    settings: SettingsSource | None = None,
    parameters: Ranges | None = None,
    progress: Progress = QUIET,
    **options: Any,
) -> Tuning:
    scheme = fold(scheme)
    experiment = Experiment.of(out, settings, [scheme], options)
    tuned = Parameters.read(scheme, parameters, experiment.settings)
    if taken := tuned.features.keys() & experiment.settings.space.features.keys():
        raise InputError(f"space.{min(taken)}: tune needs that name for a parameter; give the feature another")
    rigs = experiment.rigs({scheme: tuned.following}, tuned.features)
    is_simulated = rigs[0].settings.traits.is_simulated
    max_runs = experiment.max_runs(usual=USUAL_RUNS if is_simulated else USUAL_REAL_RUNS, least=LEAST_RUNS)
    with experiment.loops(rigs, [RESULT_NAME], progress) as loops:
        tuning = _tuning(experiment, loops, tuned, Budget.of(max_runs, confirms_elsewhere=len(rigs) > 1))
        experiment.write_json(RESULT_NAME, tuning.as_data())
    return tuning


def _tuning(experiment: Experiment, loops: Loops, parameters: Parameters, budget: Budget) -> Tuning:
    settings = experiment.settings
    search_rng, fresh_rng, real_rng = np.random.default_rng(settings.seed).spawn(3)
    fresh = sample_independently(settings.domain, budget.fresh, fresh_rng)
    meter = GainMeter(loops.searching, parameters, settings.space)
    meter.announce(RUNS_PER_NETWORK * budget.search + RUNS_PER_FRESH_NETWORK * budget.fresh, fresh)
    choice = search(meter, parameters, settings.domain, budget.search, search_rng)

    meter.loop.progress.begin("confirming in fresh networks", RUNS_PER_FRESH_NETWORK * len(fresh))
    best_everywhere = np.tile(choice.best, (len(fresh), 1))
    gains = meter.measure(fresh, np.stack([best_everywhere, choice.for_each(fresh)], axis=1))
    per_network_gain = _mean(gains.values[:, 1] - gains.values[:, 0])

    simulated_gain = None
    if loops.confirming and not np.array_equal(choice.best, parameters.current_setting):
        simulated_gain = _mean(gains.values[:, 0])
        fresh = sample_independently(settings.domain, budget.real, real_rng)
        meter = GainMeter(loops.confirming, parameters, settings.space)
        meter.announce(2 * len(fresh), fresh)
        meter.loop.progress.begin(f"confirming on {meter.loop.emulator}", 2 * len(fresh))
        gains = meter.measure(fresh, np.tile(choice.best, (len(fresh), 1, 1)))

    of_best = gains.values[:, 0]
    return Tuning(
        parameters=parameters,
        settings=settings,
        searched_on=loops.searching.emulator,
        confirmed_on=meter.loop.emulator,
        best=parameters.values(choice.best),
        gain=_mean(of_best),
        simulated_gain=simulated_gain,
        per_network_gain=per_network_gain,
        worse_share=float(np.mean(of_best[~np.isnan(of_best)] < -NEAR_TIE)),
        failures=int(gains.has_failed[:, 0].sum()),
        runs=loops.runs_used,
    )


def _mean(gains: Floats) -> Difference:
    if (mean := mean_difference(gains)) is None:
        raise InputError("fewer than two of the fresh networks gave a result; raise --max-runs")
    return mean
