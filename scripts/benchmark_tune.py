"""Does `tune` gain as much as Optuna's TPE over full evaluations does on 5 times its runs?

python scripts/benchmark_tune.py CACHE_FOLDER [--runs 500] [--seeds 3] [--networks 50] [--only NAME,NAME]

All the runs of `tune` count, its confirmation too. Each trial of TPE runs its values in the same --networks networks,
on the same seeds. Each method's values are then judged in the same fresh networks.
"""

import argparse
import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from paired_scores import BULK_SPACE, VIDEO_SPACE, cached, difference, simulator, tpe_best

import loop
from emulators.launch import seed_of
from loop.tools.tune.parameters import Parameters
from scenarios.sampling import sample_independently

TPE_FACTOR = 5
JUDGING_NETWORKS = 200
PROBLEMS = {
    "ledbat": (BULK_SPACE, ["target_ms=2..200", "gain_bytes_per_rtt=500..30000"]),
    "copa": (BULK_SPACE, ["delta=0.05..1", "competes"]),
    "scream": (BULK_SPACE, ["queue_delay_target_ms=5..200", "ramp_up_mbps_per_s=0.2..20", "start_bitrate_mbps=0.1..5"]),
    "scream2": (VIDEO_SPACE, ["queue_delay_target_ms=10..200", "beta_loss=0.5..0.95", "pacing_factor=1..3"]),
}


class Evaluation:
    """The mean gain over some networks, each with its own seed."""

    def __init__(self, scheme, settings, count, seed):
        self.scheme, self.settings = scheme, settings
        codes = sample_independently(settings.domain, count, np.random.default_rng([seed, 1]))
        self.runs = [(own, scheme, seed_of(seed, row)) for row, own in enumerate(settings.space.scenarios(codes))]

    @cached_property
    def current(self):
        return self.outcomes({})

    def outcomes(self, values):
        sim = simulator(self.settings, {self.scheme: values})
        return [sim.run(*run) for run in self.runs]

    def gain(self, values):
        triples = zip(self.runs, self.outcomes(values), self.current, strict=True)
        return float(np.mean([difference(self.settings.label, run[0], new, old) for run, new, old in triples]))


def by_tune(judge, ranges, given, seed):
    with tempfile.TemporaryDirectory() as out:
        result = loop.tune(judge.scheme, out, judge.settings, ranges, max_runs=given.runs, seed=seed, jobs=1)
    return {"best": result["best"], "gain": judge.gain(result["best"])}


def by_tpe(judge, ranges, given, seed):
    evaluation = Evaluation(judge.scheme, judge.settings, given.networks, seed)
    space = Parameters.read(judge.scheme, ranges, judge.settings).space
    trials = TPE_FACTOR * given.runs // given.networks - 1  # the current values take one
    best = tpe_best(lambda values, _: -evaluation.gain(values), space, trials, seed)
    return {"best": best, "gain": judge.gain(best)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--networks", type=int, default=50)
    parser.add_argument("--only", default=",".join(PROBLEMS))
    given = parser.parse_args()

    records = []
    for scheme in given.only.split(","):
        space, ranges = PROBLEMS[scheme]
        judge = Evaluation(scheme, loop.Settings.parse({"space": space}), JUDGING_NETWORKS, seed=2**31)
        for seed in range(given.first_seed, given.first_seed + given.seeds):
            name = f"{scheme}-{given.runs}-{seed}.json"
            ours = cached(given.cache / "tune" / name, by_tune, judge, ranges, given, seed)
            theirs = cached(given.cache / f"tpe-{given.networks}" / name, by_tpe, judge, ranges, given, seed)
            records.append({"scheme": scheme, "tune": ours["gain"], "tpe": theirs["gain"]})
    table = pd.DataFrame(records)
    print(table.groupby("scheme", sort=False).mean().round(3).to_string())
    lead = table.tune - table.tpe
    print(f"tune gains {lead.mean():+.3f} ± {lead.sem():.3f} more than TPE, and {table.tune.mean():.3f} in all.")


if __name__ == "__main__":
    main()
