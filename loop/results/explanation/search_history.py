"""The AutoML's own search, as something to explain."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from loop.core.rounds import Trial
from loop.learning.automl.families import FAMILIES
from loop.results.explanation.subject import Subject
from loop.storage.snapshot import Snapshot
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.network import Scenario
from scenarios.space import Space

MEMBERS = 8
TREES_PER_MEMBER = 10
KNOBS = {f"{family}_{name}": knob for family, own in FAMILIES.items() for name, knob in own.knobs.items()}
SEARCH_SPACE = Space(
    {"family": {"choices": list(FAMILIES)}}
    | {name: {"low": knob.low, "high": knob.high, "scale": "log"} for name, knob in KNOBS.items()}
)


def trials_of(study: Snapshot) -> list[tuple[int, Trial]]:
    """Each trial with its round."""
    trials = [(past.number, trial) for past in study.rounds for trial in past.trials]
    if not trials:
        raise InputError(f"{study.folder}: has no search of the built-in AutoML yet")
    return trials


def setting_of(trial: Trial) -> Scenario:
    """The knobs of the other families stand at their defaults."""
    own = {f"{trial.family}_{name}": value for name, value in trial.parameters.items()}
    return {"family": trial.family, **{name: own.get(name, knob.default) for name, knob in KNOBS.items()}}


def search_subject(trials: list[Trial]) -> Subject:
    """The chance that a setting lands in the better half of the trials, by a forest fitted to them."""
    regrets = np.array([trial.regret for trial in trials])
    forest = ExtraTreesRegressor(MEMBERS * TREES_PER_MEMBER, min_samples_leaf=2, bootstrap=True, random_state=0)
    forest.fit(
        SEARCH_SPACE.encode(SEARCH_SPACE.codes([setting_of(trial) for trial in trials])), regrets <= np.median(regrets)
    )
    owners = np.array([-1, *(index for index, family in enumerate(FAMILIES.values()) for _ in family.knobs)])
    defaults = np.array([0, *(knob.default for knob in KNOBS.values())])

    def models(codes: Floats) -> Floats:
        inputs = SEARCH_SPACE.encode(np.where((owners == codes[:, :1]) | (owners < 0), codes, defaults))
        members = (
            np.stack([tree.predict(inputs) for tree in forest.estimators_])
            .reshape(MEMBERS, -1, len(codes))
            .mean(axis=1)
        )
        return np.column_stack([members.mean(axis=0), members.T])

    return Subject(SEARCH_SPACE, models)
