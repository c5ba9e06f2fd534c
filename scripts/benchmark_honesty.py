"""Over many seeds on sim: how good is a study's answer on a large fresh sample, do its intervals cover that, and do
its chances come true?
"""

import argparse
import tempfile

import numpy as np
import pandas as pd

import loop
from loop.core.accuracy import balanced_accuracy
from loop.core.progress import QUIET
from loop.core.score import THROUGHPUT
from loop.core.settings import load_settings
from loop.engine.launching import make_launcher
from loop.engine.simulated_prior import measure_all
from loop.tools.compare.statistics import mean_with_interval
from scenarios.sampling import sample

CHANCE_EDGES = [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1.001]
MEANS = (
    *("accuracy", "regret", "best_scheme_accuracy", "under_half", "under_half_throughput", "accuracy_error"),
    *("misses_limit", "regret_without_limits"),
    *("stated_share", "training_scenarios", "training_runs", "all_runs", "seconds"),
)


def fresh_sample(settings, count):
    settings = settings.changed(seed=2**31)
    codes = sample(settings.domain, count, np.random.default_rng(2**40))
    return measure_all(settings, make_launcher(settings), codes, QUIET)


def judge(folder, settings, fresh):
    """A study's figures on the fresh sample, and each chance that it states beside what happened."""
    rule, status = settings.label, loop.status(folder)
    advice = loop.recommend(folder, settings.space.scenarios(fresh.codes))
    chosen = np.arange(len(fresh)), advice.best_scheme.map(rule.schemes.index).to_numpy()
    regrets = rule.regrets(fresh.measurements)[chosen]
    objectives = rule.objectives(fresh.measurements)
    throughput_mbps = fresh.measurements.metric(THROUGHPUT)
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
        "regret_without_limits": np.mean(objectives.max(axis=1) - objectives[chosen]),
        "under_half_throughput": np.mean(throughput_mbps[chosen] < throughput_mbps.max(axis=1) / 2),
        "accuracy_error": status["balanced_accuracy"] - true["accuracy"],
        "stated_share": advice.probability.mean(),
        "all_runs": status["training_runs"] + status["validation_runs"],
    }
    winners = rule.winners(fresh.measurements)
    chances = pd.concat(
        pd.DataFrame({"is_candidate": index == 0, "stated": advice[f"{scheme}_probability"], "won": winners == index})
        for index, scheme in enumerate(rule.schemes)
    )
    return figures, chances


def show_calibration(title, chances):
    """For each band of stated chances: over all the seeds, and how far a single study is off."""
    chances = chances.assign(band=pd.cut(chances.stated, CHANCE_EDGES, right=False), gap=chances.won - chances.stated)
    table = chances.groupby("band", observed=True).agg(
        count=("won", "size"), stated=("stated", "mean"), won=("won", "mean")
    )
    gaps = chances.groupby(["band", "seed"], observed=True).gap.mean().abs().groupby("band", observed=True)
    print(title, table.assign(median_gap=gaps.median(), worst_gap=gaps.max()).round(3), sep="\n")


def main(study_file, seeds, target, fresh):
    settings = load_settings(study_file).changed(target=target)
    sample_ = fresh_sample(settings, fresh)
    print(f"the candidate is best in {sample_.labels.mean():.2%} of {fresh:,} fresh scenarios")
    studies, chances = [], []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            loop.run(folder, settings, seed=seed, report=False)
            figures, own_chances = judge(folder, settings, sample_)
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
    show_calibration("every scheme's chance", chances)
    show_calibration("the candidate's chance", chances[chances.is_candidate])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study_file", nargs="?", metavar="STUDY.toml", help="by default, the default study")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--target")
    parser.add_argument("--fresh", type=int, default=5000)
    main(**vars(parser.parse_args()))
