"""Over many seeds on sim: does the reported interval cover the accuracy on a large fresh sample, and at what cost?"""

import argparse
import tempfile

import numpy as np

import loop
from loop.evaluation.accuracy import balanced_accuracy
from loop.evaluation.comparison import mean_with_interval
from scenarios.sampling import sample

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--target", type=float, default=0.8)
    parser.add_argument("--fresh", type=int, default=5000)
    parser.add_argument(
        "--fixed-validation", type=int, help="also run half the seeds with this many, uniform and up front"
    )
    arguments = parser.parse_args()

    settings = loop.Settings()
    codes = sample(settings.domain, arguments.fresh, np.random.default_rng(2**40))
    fresh = settings.space.scenarios(codes)
    runs = loop.emulate(fresh, seed=2**31)
    metrics = (runs[name].to_numpy().reshape(len(codes), -1) for name in ("throughput_mbps", "delay_p95_ms"))
    truth = settings.label.labels(*metrics, settings.space.column("flows", codes, 1))

    for size in dict.fromkeys([None, arguments.fixed_validation]):
        results = []
        for seed in range(arguments.seeds // 2 if size else arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                status = loop.run(folder, seed=seed, target=arguments.target, rounds={"validation": size}, report=False)
                true = balanced_accuracy(truth, loop.recommend(folder, fresh).label.to_numpy())
            low, high = status["interval"]
            spent = status["training_runs"] + status["validation_runs"]
            results.append(
                (low <= true <= high, status["stop_reason"] == "target", status["balanced_accuracy"] - true, spent)
            )
            print(
                f"seed {seed}: {status['stop_reason']}, {low:.3f} to {high:.3f}, fresh {true:.3f}, {spent} runs",
                flush=True,
            )
        covered, certified, bias, spent = np.array(results, float).T
        cost = mean_with_interval(spent)
        print(
            f"validation {size or 'as needed'}: covered {covered.sum():.0f} of {len(results)}, "
            f"certified {certified.sum():.0f}, mean error {bias.mean():+.3f}, "
            f"{cost.value:.0f} ± {cost.high - cost.value:.0f} runs in all"
        )
