"""How many real runs does `decide --confirm` need, and does its interval cover, also when `sim` is false?

python scripts/benchmark_confirm.py STUDY RECORDED_RUNS.csv [--repeats 20] [--width 5]

The recorded networks are the sessions, and a real run replays one of its recordings. STUDY is a default study on sim.
Plain sampling is given its best case: the true variance, and a single look.
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import loop
from emulators.base import METRICS, Cost, Outcome
from loop.core.measurements import Measurements
from loop.core.progress import QUIET
from loop.core.sessions import Sessions
from loop.results.decision.confirming import Proof, confirm
from loop.results.decision.outlook import Outlook
from loop.storage.snapshot import read_whole

CONDITIONS = ["rate_mbps", "delay_ms", "loss_rate", "queue_packets", "flows"]
SCHEMES = ["scream", "cubic", "bbr", "ledbat"]  # those that were recorded on every network
Z = 1.96


class Replay:
    name, version, is_real_time = "replay", "1", False

    def __init__(self, runs):
        groups = runs.groupby([*CONDITIONS, "scheme"])
        self.recordings = {key: group[list(METRICS)].to_dict("records") for key, group in groups}

    def check(self):
        pass

    def cost(self, scenario, scheme):
        return Cost(cores=1, seconds=1e-5)

    def run(self, scenario, scheme, seed):
        recordings = self.of(scenario, scheme)
        return Outcome.of(recordings[seed % len(recordings)])

    def of(self, scenario, scheme):
        return self.recordings[*(scenario[name] for name in CONDITIONS), scheme]


def simulators(networks):
    """The true one; one that answers for another network; and one that takes each scheme for another."""
    runs = loop.emulate(networks, schemes=SCHEMES)
    shuffled = runs.copy()
    others = networks.sample(frac=1, random_state=0).loc[lambda table: table.index.repeat(len(SCHEMES))]
    shuffled[CONDITIONS] = others[CONDITIONS].to_numpy()
    swapped = runs.assign(scheme=runs.scheme.map(dict(zip(SCHEMES, reversed(SCHEMES), strict=True))))
    return {"true": Replay(runs), "shuffled": Replay(shuffled), "swapped": Replay(swapped)}


def true_gain(outlook, networks, real):
    """Its mean and its variance over the sessions and their recordings."""
    rule, incumbent = outlook.model.rule, outlook.schemes[outlook.incumbent]
    moments = []
    for network, chosen in zip(networks.to_dict("records"), outlook.expected.chosen, strict=True):
        gains = np.zeros(1)
        if chosen != outlook.incumbent:
            pairs = list(product(real.of(network, outlook.schemes[chosen]), real.of(network, incumbent)))
            metrics = {name: np.array([[new[name], old[name]] for new, old in pairs]) for name in METRICS}
            gains = rule.scores(Measurements.of(metrics, network["flows"])) @ [1, -1]
        moments.append((gains.mean(), np.mean(gains**2)))
    mean, mean_square = np.mean(moments, axis=0)
    return mean, mean_square - mean**2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--width", type=float, default=5)
    parser.add_argument("--max-runs", type=int, default=400)
    given = parser.parse_args()

    recorded = pd.read_csv(given.runs).query("status == 'ok' and scheme in @SCHEMES")
    networks = recorded[[*CONDITIONS, "duration_s"]].drop_duplicates(ignore_index=True)
    real, predictors = Replay(recorded), simulators(networks)
    study, findings = read_whole(given.study)
    values = networks[CONDITIONS].to_dict("list")
    sessions = Sessions.of_rows(values, np.ones(len(networks)), study.settings.domain, source=given.runs.name)
    assert sessions.unanswered_share == 0

    records = []
    for incumbent in SCHEMES:
        outlook = Outlook(study, findings, sessions, incumbent, SCHEMES)
        mean, variance = true_gain(outlook, networks, real)
        for (name, simulator), seed in product(predictors.items(), range(given.repeats)):
            with tempfile.TemporaryDirectory() as folder:
                outlook.study = replace(study, folder=Path(folder), settings=study.settings.changed(seed=seed))
                proof = Proof(real, given.max_runs, given.width, host={"jobs": 1}, simulator=simulator)
                result = confirm(outlook, proof, QUIET)
            low, high = result.gain.interval
            plain_scenarios = variance * (Z / ((high - low) / 2)) ** 2
            records.append(
                {"sim": name, "incumbent": incumbent, "covered": low <= mean <= high, "runs": result.runs}
                | {"reach": (high - low) / 2, "paired": 2 * plain_scenarios, "all": len(SCHEMES) * plain_scenarios}
            )

    table = pd.DataFrame(records)
    for keys in (["sim", "incumbent"], ["sim"]):
        means = table.groupby(keys).mean(numeric_only=True)
        savings = {f"saving on {plain}": means[plain] / means.runs for plain in ("paired", "all")}
        print(means.assign(**savings).round(3).to_string(), end="\n\n")
    print(f"Covered: {table.covered.sum()} of {len(table)}.")


if __name__ == "__main__":
    main()
