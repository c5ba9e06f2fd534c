"""Over many seeds on sim: how good is a study's answer on a large fresh sample, do its intervals cover that, and do
its chances come true? All runs count. Results are kept in OUT, so a stopped benchmark resumes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from studies import STUDIES, fresh_sample, kept, settings_of

import loop
from loop.core.accuracy import balanced_accuracy
from loop.core.score import useful_rate
from loop.learning.surrogates.label_model import LabelModel
from loop.storage import database
from loop.tools.compare.statistics import mean_with_interval

CHANCE_EDGES = [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1.001]
MEANS = (
    *("accuracy", "regret", "best_scheme_accuracy", "under_half", "under_half_throughput", "accuracy_error"),
    *("misses_limit", "regret_without_limits"),
    *("stated_share", "training_scenarios", "training_runs", "validation_runs", "all_runs", "seconds"),
)


def judge(folder, settings, fresh):
    """A study's figures on the fresh sample, and each chance that it states beside what happened."""
    rule, status = settings.label, loop.status(folder)
    advice = loop.recommend(folder, settings.space.scenarios(fresh.codes))
    chosen = np.arange(len(fresh)), advice.best_scheme.map(rule.schemes.index).to_numpy()
    regrets = rule.regrets(fresh.measurements)[chosen]
    objectives = rule.objectives(fresh.measurements)
    throughput_mbps = fresh.measurements.metric(useful_rate(fresh.measurements.metrics))
    true = {
        "accuracy": balanced_accuracy(fresh.labels, advice.label.to_numpy()),
        "regret": regrets.mean(),
        "best_scheme_accuracy": np.mean(regrets == 0),
    }
    intervals = {"accuracy": status["interval"]} | {name: status[name]["interval"] for name in list(true)[1:]}
    figures = status | true | {f"covers_{name}": low <= true[name] <= high for name, (low, high) in intervals.items()}
    figures |= {
        "under_half": np.mean(regrets > np.log(2) + 1e-9),
        "misses_limit": np.mean(~rule.qualifies(fresh.measurements)[chosen]),
        "regret_without_limits": np.mean(np.nanmax(objectives, axis=1) - objectives[chosen]),
        "under_half_throughput": np.mean(throughput_mbps[chosen] < throughput_mbps.max(axis=1) / 2),
        "accuracy_error": status["balanced_accuracy"] - true["accuracy"],
        "stated_share": advice.probability.mean(),
        "all_runs": status["training_runs"] + status["validation_runs"],
        "rounds": judge_rounds(folder, settings, fresh),
    }
    winners = rule.winners(fresh.measurements)
    chances = pd.concat(
        pd.DataFrame({"is_candidate": index == 0, "stated": advice[f"{scheme}_probability"], "won": winners == index})
        for index, scheme in enumerate(rule.schemes)
    )
    return figures, chances


def judge_rounds(folder, settings, fresh):
    """Each round's true accuracy, and what it said of the runs to come, beside those that came."""
    with database.reading(Path(folder)) as store:
        rounds = store.rounds()
        models = [LabelModel.load(settings.space, store.models(one.number)[0]) for one in rounds]
    runs = [one.training_runs + one.validation_runs for one in rounds]
    return [
        {
            "training_scenarios": one.training_scenarios,
            "training_runs": one.training_runs,
            "accuracy": balanced_accuracy(fresh.labels, model.labels(fresh.codes)),
            "runs_to_come": runs[-1] - so_far,
            **{name: said or np.inf for name, said in (one.more_runs or {})},
        }
        for one, model, so_far in zip(rounds, models, runs, strict=True)
    ]


def show_forecasts(studies):
    rounds = pd.DataFrame(one for own in studies[studies.stop_reason == "target"].rounds for one in own)
    if "estimate" in rounds:
        rounds = rounds[rounds.estimate.notna() & (rounds.runs_to_come > 0)]
        # A forecast has two digits, and takes every round to grow alike.
        holds = (0.9 * rounds.low <= rounds.runs_to_come) & (rounds.runs_to_come <= 1.1 * rounds.high)
        ratio = (rounds.estimate / rounds.runs_to_come).median()
        print(f"forecasts: {holds.sum()} of {len(rounds)} ranges held; the median is {ratio:.2f} times the truth")


def show_calibration(title, chances):
    """For each band of stated chances: over all the seeds, and how far a single study is off."""
    chances = chances.assign(band=pd.cut(chances.stated, CHANCE_EDGES, right=False), gap=chances.won - chances.stated)
    table = chances.groupby("band", observed=True).agg(
        count=("won", "size"), stated=("stated", "mean"), won=("won", "mean")
    )
    gaps = chances.groupby(["band", "seed"], observed=True).gap.mean().abs().groupby("band", observed=True)
    print(title, table.assign(median_gap=gaps.median(), worst_gap=gaps.max()).round(3), sep="\n")


def judged_study(folder, settings, seed, fresh):
    def make():
        with tempfile.TemporaryDirectory() as study:
            loop.run(study, settings, seed=seed, report=False)
            return judge(study, settings, fresh)

    stop = settings.stop
    return kept(folder / f"study-{stop.target}-{stop.target_regret}-{len(fresh)}-{seed}.pickle", make)


def main(out, study, seeds, target, target_regret, fresh):
    settings, folder = settings_of(study).changed(target=target, target_regret=target_regret), out / Path(study).stem
    sample = fresh_sample(folder, settings, fresh)
    print(f"the candidate is best in {sample.labels.mean():.2%} of {fresh:,} fresh scenarios")
    studies, chances = [], []
    for seed in range(seeds):
        figures, own_chances = judged_study(folder, settings, seed, sample)
        shown = ", ".join(f"{name} {figures[name]:.4g}" for name in MEANS)
        print(f"seed {seed}: {figures['stop_reason']}, {shown}", flush=True)
        studies.append(figures)
        chances.append(own_chances.assign(seed=seed))

    studies, chances = pd.DataFrame(studies), pd.concat(chances)
    print(
        f"of {seeds}: {sum(studies.stop_reason == 'target')} certified", studies.filter(like="covers").sum(), sep="\n"
    )
    for name in MEANS:
        mean = mean_with_interval(studies[name].to_numpy())
        print(f"{name}: {mean.value:.4g} ± {mean.high - mean.value:.2g}, at most {studies[name].max():.4g}")
    show_forecasts(studies)
    show_calibration("every scheme's chance", chances)
    show_calibration("the candidate's chance", chances[chances.is_candidate])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--study", default="default", help=f"{', '.join(STUDIES)}, or a study file")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--target")
    parser.add_argument("--target-regret")
    parser.add_argument("--fresh", type=int, default=4000)
    main(**vars(parser.parse_args()))
