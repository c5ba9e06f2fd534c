"""Real runs against accuracy, with and without sim as a guide, replayed on a table of real runs.

In each repeat, half of the table's scenarios are the test set. The strategy wants new scenarios, which a
table cannot label, so the others are taken in random order: this measures the guided model, not the sampling.
"""

import argparse
import tempfile

import numpy as np
from threadpoolctl import threadpool_limits

import loop
from loop.automl.builtin import Builtin
from loop.evaluation.accuracy import balanced_accuracy
from loop.evaluation.comparison import mean_with_interval
from loop.guide import simulated_guide
from loop.progress import QUIET
from loop.snapshot import Snapshot
from loop.strategies import focused
from loop.strategies.base import Situation

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", metavar="STUDY.toml")
    parser.add_argument("real", metavar="REAL.csv")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        loop.import_results(arguments.real, folder, arguments.study)
        study = Snapshot.of(folder)
    settings, real = study.settings, study.ledger.examples()
    half = len(real) // 2
    sizes = [size for size in (8, 16, 32, 64, 128, 256) if size < half] + [half]
    with threadpool_limits(1):
        guide = simulated_guide(settings, QUIET)
        mirrored = lambda codes: guide(settings.space.from_unit(1 - settings.space.to_unit(codes)))  # noqa: E731
        print(f"{len(real)} scenarios; real runs: {[size * len(settings.label.schemes) for size in sizes]}")
        for name, used in (("with sim", guide), ("without", None), ("with a mirrored sim", mirrored)):
            scores = np.full((arguments.repeats, len(sizes)), 0.5)
            for repeat in range(arguments.repeats):
                rng = np.random.default_rng(repeat)
                order = rng.permutation(len(real))
                test = real[order[half:]]
                for column, size in enumerate(sizes):
                    training = real[order[:size]]
                    if used or training.has_two_classes:
                        committee = focused.fit(
                            Situation(settings, Builtin(0), training, training.codes, rng, guide=used)
                        )
                        scores[repeat, column] = balanced_accuracy(test.labels, committee.predict(test.codes))
            means = map(mean_with_interval, scores.T)
            print(
                f"{name}: {', '.join(f'{mean.value:.3f} ± {mean.high - mean.value:.3f}' for mean in means)}",
                flush=True,
            )
