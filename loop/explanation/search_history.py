"""The AutoML's own search, as something to explain and as files for DeepCAVE."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from loop.automl.families import FAMILIES
from loop.explanation.subject import Subject
from loop.results import Rows
from loop.rounds import Trial
from loop.snapshot import Snapshot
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
        SEARCH_SPACE.encode(SEARCH_SPACE.codes([setting_of(trial) for trial in trials])),
        regrets <= np.median(regrets),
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


def export_deepcave(folder: str | Path, out: str | Path) -> Path:
    """For DeepCAVE's table converter, which knows no conditions. Its budget is the training set's size.

    Trials are not timed, so their numbers stand in for the start and end times.
    """
    study, out = Snapshot.of(folder), Path(out)
    sizes = {past.number: past.training_scenarios for past in study.rounds}
    trials = [
        {
            "config_id": index,
            **setting_of(trial),
            "metric:balanced_accuracy [0.0; 1.0] (maximize)": trial.balanced_accuracy,
            "metric:log_loss [0.0; 6.0] (minimize)": trial.loss,
            "status": "success",
            "start_time": index,
            "end_time": index + 1,
            "budget": sizes[number],
            "seed": study.settings.seed,
        }
        for index, (number, trial) in enumerate(trials_of(study))
    ]
    items = {f"item_{index}": family for index, family in enumerate(FAMILIES)}
    knobs = [
        {
            "name": name,
            "type": "float",
            "log": True,
            "lower": k.low,
            "upper": k.high,
            "default": k.default,
            "distribution": "uniform",
        }
        for name, k in KNOBS.items()
    ]
    family = {
        "name": "family",
        "type": "categorical",
        "default": next(iter(FAMILIES)),
        "ordered": False,
        **items,
    }
    out.mkdir(parents=True, exist_ok=True)
    Rows.of_records([*knobs[0], "ordered", *items], [family, *knobs]).write(out / "configspace.csv")
    Rows.of_records(list(trials[0]), trials).write(out / "trials.csv")
    return out
