import pandas as pd

from loop.results.deepcave import export_deepcave


def test_durations_have_a_range_and_do_not_decide_the_incumbent(study, tmp_path):
    trials = pd.read_csv(export_deepcave(study, tmp_path) / "trials.csv")
    accuracy, loss = (trials[name] for name in trials if name.startswith("metric:"))
    duration = trials.end_time - trials.start_time
    assert duration.max() > duration.min() > 0
    # DeepCAVE scales each objective to [0, 1], and weighs them alike.
    cost = 1 - accuracy + loss / 6
    with_time = cost + (duration - duration.min()) / (duration.max() - duration.min())
    assert with_time.groupby(trials.budget).idxmin().equals(cost.groupby(trials.budget).idxmin())
