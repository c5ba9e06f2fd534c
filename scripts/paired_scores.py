"""What the benchmarks of `versus` and `tune` share: scores straight from sim, and a cache of finished results."""

import json

import numpy as np
import optuna

from emulators.launch import seed_of
from emulators.sim.emulator import Sim
from loop.core.measurements import Measurements

# Short runs and modest rates keep the benchmarks cheap.
BULK_SPACE = {
    "rate_mbps": {"low": 1, "high": 30, "scale": "log"},
    "delay_ms": {"low": 5, "high": 150, "scale": "log"},
    "loss_rate": {"low": 1e-5, "high": 0.03, "scale": "log"},
    "queue_packets": {"low": 10, "high": 1000, "scale": "log"},
    "flows": {"low": 1, "high": 3},
    "duration_s": 10,
}
VIDEO_SPACE = {
    "workload": "video",
    "rate_mbps": {"low": 0.4, "high": 6, "scale": "log"},
    "delay_ms": {"low": 5, "high": 100, "scale": "log"},
    "loss_rate": {"low": 1e-5, "high": 0.05, "scale": "log"},
    "queue_packets": {"low": 10, "high": 500, "scale": "log"},
    "duration_s": 10,
}


def simulator(settings, schemes=None):
    return Sim(schemes or settings.schemes, controllers=settings.host.controllers)


def difference(rule, scenario, new, old):
    """The score of the outcome `new` less that of `old`; 0 if both failed."""
    metrics = {
        name: np.array([outcome.metrics.get(name, np.nan) for outcome in (new, old)]) for name in rule.needed_metrics
    }
    works = np.array([outcome.status == "ok" for outcome in (new, old)])
    scores = rule.scores(Measurements(metrics, works, ~works, np.array(float(scenario.get("flows", 1)))))
    return float(np.nan_to_num(scores[0] - scores[1]))


def tpe_best(objective, space, trials, seed):
    """The values with which Optuna's TPE, as it comes, finds the objective lowest."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def value(trial):
        for name, axis in space.axes.items():
            suggest, kind = (trial.suggest_int, int) if axis.integer else (trial.suggest_float, float)
            suggest(name, kind(axis.low), kind(axis.high), log=axis.scale == "log")
        return objective(trial.params, seed_of("tpe", seed, trial.number))

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(value, n_trials=trials)
    return study.best_params


def cached(path, compute, *arguments):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute(*arguments)))
    return json.loads(path.read_text())
