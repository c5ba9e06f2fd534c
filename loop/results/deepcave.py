"""The AutoML's search as files for DeepCAVE."""

from pathlib import Path

from loop.learning.automl.families import FAMILIES
from loop.results.explanation.search_history import KNOBS, setting_of, trials_of
from loop.storage.snapshot import Snapshot
from scenarios.rows import Rows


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
    family = {"name": "family", "type": "categorical", "default": next(iter(FAMILIES)), "ordered": False, **items}
    out.mkdir(parents=True, exist_ok=True)
    Rows.of_records([*knobs[0], "ordered", *items], [family, *knobs]).write(out / "configspace.csv")
    Rows.of_records(list(trials[0]), trials).write(out / "trials.csv")
    return out
