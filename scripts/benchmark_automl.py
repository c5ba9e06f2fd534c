"""The built-in AutoML beside auto-sklearn (5 minutes) and FLAML (the built-in one's time), on one core each.

All get the same inputs. Run it under `taskset -c 0`.
Needs `aleloop setup auto-sklearn` and `pip install "flaml[automl]"`.
With no table, the data are 1,161 scenarios of the default study on sim, tested on 3,000 others.
"""

import argparse
import time

import numpy as np
from flaml import AutoML
from threadpoolctl import threadpool_limits

import loop
from loop.core.accuracy import balanced_accuracy
from loop.core.progress import QUIET
from loop.engine.launching import make_launcher
from loop.engine.simulated_prior import measure_all
from loop.learning.automl.autosklearn.client import AutoSklearn
from loop.learning.automl.builtin import Builtin
from loop.learning.automl.committee import Hints
from loop.tools.advice.dataset import Dataset
from loop.tools.compare.arena import split_rows
from scenarios.sampling import sample

SEEDS = 3


def simulated():
    settings = loop.Settings()
    codes = sample(settings.domain, 4161, np.random.default_rng(0))
    examples = measure_all(settings, make_launcher(settings), codes, QUIET)
    inputs, labels = settings.space.encode(examples.codes), examples.labels
    return inputs[:1161], labels[:1161], inputs[1161:], labels[1161:]


def tabled(path, label):
    """The start of a comparison's split, tested on the rest of the table."""
    dataset = Dataset.read(path, label)
    start, *rest = split_rows(dataset.examples.labels, np.random.default_rng([0, 0]))
    inputs, labels, test = dataset.encode(dataset.examples.codes), dataset.examples.labels, np.concatenate(rest)
    return inputs[start], labels[start], inputs[test], labels[test]


def flaml(inputs, labels, seconds, seed):
    def error(held_inputs, held_labels, estimator, *_, **__):
        return 1 - balanced_accuracy(held_labels, estimator.predict(held_inputs).astype(int)), {}

    automl, weights = AutoML(), len(labels) / np.bincount(labels)[labels] / (labels.max() + 1)
    automl.fit(
        inputs,
        labels,
        task="classification",
        metric=error,
        sample_weight=weights,
        time_budget=seconds,
        n_jobs=1,
        seed=seed,
        verbose=0,
    )
    return automl


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?")
    parser.add_argument("--label")
    arguments = parser.parse_args()
    inputs, labels, test_inputs, test_labels = (
        tabled(arguments.table, arguments.label) if arguments.table else simulated()
    )

    def measure(name, fit, seeds):
        results = []
        for seed in range(seeds):
            began = time.perf_counter()
            model = fit(seed)
            results.append(
                (time.perf_counter() - began, balanced_accuracy(test_labels, model.predict(test_inputs).astype(int)))
            )
        seconds, accuracies = np.transpose(results)
        print(f"{name}: {accuracies.mean():.4f} {accuracies.round(4)} in {seconds.mean():.1f} s", flush=True)
        return seconds.mean()

    with threadpool_limits(1):
        own_s = measure("built-in", lambda seed: Builtin().fit(inputs, labels, seed, Hints()), SEEDS)
        measure("FLAML", lambda seed: flaml(inputs, labels, own_s, seed), SEEDS)
        peer_s = measure("auto-sklearn", lambda seed: AutoSklearn(300, QUIET).fit(inputs, labels, seed, Hints()), 1)
    print(f"the built-in AutoML took 1/{peer_s / own_s:.0f} of auto-sklearn's time")
