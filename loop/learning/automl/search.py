"""Proposes trials with Optuna's TPE, which is told of every earlier round's."""

from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from loop.core.rounds import Trial
from loop.learning.automl.families import FAMILIES

REMEMBERED_TRIALS = 120

Recipe = tuple[str, dict[str, float]]
"""A family and its parameters."""


def incumbents(history: Sequence[Trial]) -> list[Recipe]:
    """For each family, its best settings in the last round that tried it; at first, its defaults."""
    recipes = {name: family.defaults for name, family in FAMILIES.items()}
    recipes |= {trial.family: trial.parameters for trial in history if trial.leads_family}
    return [(name, recipes[name]) for name in FAMILIES]


def propose(history: Sequence[Trial], count: int, seed: int) -> list[Recipe]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=len(FAMILIES)))
    for trial in history[-REMEMBERED_TRIALS:]:
        knobs = {f"{trial.family}.{name}": value for name, value in trial.parameters.items()}
        distributions = {"family": _FAMILY} | _distributions(trial.family)
        study.add_trial(
            optuna.trial.create_trial(
                params={"family": trial.family, **knobs}, distributions=distributions, value=trial.regret
            )
        )
    recipes = []
    for _ in range(count):
        asked = study.ask({"family": _FAMILY})
        family = asked.params["family"]
        knobs = {
            name: asked.suggest_float(f"{family}.{name}", knob.low, knob.high, log=True)
            for name, knob in FAMILIES[family].knobs.items()
        }
        recipes.append((family, knobs))
    return recipes


_FAMILY = CategoricalDistribution(list(FAMILIES))


def _distributions(family: str) -> dict[str, BaseDistribution]:
    knobs = FAMILIES[family].knobs
    return {f"{family}.{name}": FloatDistribution(knob.low, knob.high, log=True) for name, knob in knobs.items()}
