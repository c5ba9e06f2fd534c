"""The AutoML's search as files for DeepCAVE."""

from itertools import accumulate
from pathlib import Path

from loop.core.rounds import Trial
from loop.learning.automl.families import FAMILIES
from loop.results.explanation.search_history import KNOBS, setting_of, trials_of
from loop.storage.snapshot import Snapshot
from scenarios.rows import Rows

MAX_LOG_LOSS = 6.0


def export_deepcave(folder: str | Path, out: str | Path) -> Path:
    """For DeepCAVE's table converter, which knows no conditions. Its budget is the training set's size.

    Trials are not timed, so the start and end times give only their order.
    """
    study, out = Snapshot.of(folder), Path(out)
    sizes = {past.number: past.training_scenarios for past in study.rounds}
    history = trials_of(study)
    times = _stand_in_times([trial for _, trial in history])
    trials = [
        {
            "config_id": index,
            **setting_of(trial),
            "metric:balanced_accuracy [0.0; 1.0] (maximize)": trial.balanced_accuracy,
            f"metric:log_loss [0.0; {MAX_LOG_LOSS}] (minimize)": trial.loss,
            "status": "success",
            "start_time": times[index],
            "end_time": times[index + 1],
            "budget": sizes[number],
            "seed": study.settings.seed,
        }
        for index, (number, trial) in enumerate(history)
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


def _stand_in_times(trials: list[Trial]) -> list[int]:
    """When each trial starts, and the last ends.

    DeepCAVE makes a trial's duration an objective, and divides by that objective's range. So the worst trial lasts
    two units and every other one: the range is not empty, and durations never decide the incumbent.
    """
    worst = max(trials, key=lambda trial: trial.loss / MAX_LOG_LOSS - trial.balanced_accuracy)
    return list(accumulate((2 if trial is worst else 1 for trial in trials), initial=0))
