"""Over many seeds on sim: does the reported interval cover the accuracy on a large fresh sample, and at what cost?"""

import argparse
import tempfile

import numpy as np
import pandas as pd

import loop
from loop.core.accuracy import balanced_accuracy
from loop.tools.compare.statistics import mean_with_interval
from scenarios.sampling import sample


def fresh_sample(count):
    settings = loop.Settings()
    codes = sample(settings.domain, count, np.random.default_rng(2**40))
    scenarios = settings.space.scenarios(codes)
    runs = loop.emulate(scenarios, seed=2**31)
    metrics = (runs[name].to_numpy().reshape(count, -1) for name in ("throughput_mbps", "delay_p95_ms"))
    return scenarios, settings.label.labels(*metrics, settings.space.column("flows", codes, 1))


def study(seed, target, validation, scenarios, labels):
    with tempfile.TemporaryDirectory() as folder:
        status = loop.run(folder, seed=seed, target=target, rounds={"validation": validation}, report=False)
        true = balanced_accuracy(labels, loop.recommend(folder, scenarios).label.to_numpy())
    low, high = status["interval"]
    print(f"seed {seed}: {status['stop_reason']}, {low:.3f} to {high:.3f}, fresh {true:.3f}", flush=True)
    return status | {"is_covered": low <= true <= high, "error": status["balanced_accuracy"] - true}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--target", type=float)
    parser.add_argument("--fresh", type=int, default=5000)
    parser.add_argument("--validation", type=int, help="this many scenarios, uniform and up front")
    given = parser.parse_args()

    fresh = fresh_sample(given.fresh)
    studies = pd.DataFrame(study(seed, given.target, given.validation, *fresh) for seed in range(given.seeds))
    studies["all_runs"] = studies.training_runs + studies.validation_runs
    print(f"of {len(studies)}: {studies.is_covered.sum()} covered, {sum(studies.stop_reason == 'target')} certified")
    for name in ("error", "training_runs", "validation_runs", "all_runs"):
        mean = mean_with_interval(studies[name].to_numpy())
        print(f"{name}: {mean.value:.4g} ± {mean.high - mean.value:.2g}")
