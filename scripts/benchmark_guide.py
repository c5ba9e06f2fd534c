"""Real runs against accuracy, with and without sim as a guide, replayed on a table of real runs.

In each repeat, a third of the table's scenarios are the test set. The strategy wants new scenarios, which a
table cannot label, so the others are taken in random order: this measures the guided model, not the sampling.
"""

import argparse
import tempfile

import numpy as np

import loop
from loop.core.accuracy import balanced_accuracy
from loop.core.progress import QUIET
from loop.core.threads import single_threaded_algebra
from loop.engine.simulated_prior import simulated_guide
from loop.learning.automl.builtin import Builtin
from loop.learning.strategies import focused
from loop.learning.strategies.base import Situation
from loop.storage.snapshot import Snapshot
from loop.tools.compare.statistics import mean_with_interval, runs_to_reach


def learning_curve(settings, real, sizes, guide, repeat):
    rng = np.random.default_rng(repeat)
    order = rng.permutation(len(real))
    test = real[order[sizes[-1] :]]
    for size in sizes:
        training = real[order[:size]]
        committee = focused.fit(Situation(settings, Builtin(0), training, training.codes, rng, guide=guide))
        yield balanced_accuracy(test.labels, committee.predict(test.codes))


@single_threaded_algebra()
def main(study_file, table, repeats):
    with tempfile.TemporaryDirectory() as folder:
        loop.import_results(table, folder, study_file)
        study = Snapshot.of(folder)
    settings, real = study.settings, study.ledger.examples()
    sizes = np.geomspace(5, 2 * len(real) // 3, 6).round().astype(int)
    runs = np.tile(sizes * len(settings.label.schemes), (repeats, 1))
    print(f"{len(real)} scenarios, {real.labels.mean():.0%} won by the candidate. Real runs: {runs[0]}")

    guide, space = simulated_guide(settings, QUIET), settings.space
    guides = {
        "without sim": None,
        "with sim": guide,
        "with a mirrored sim": lambda codes: guide(space.from_unit(1 - space.to_unit(codes))),
    }
    curves = {}
    for name, used in guides.items():
        curves[name] = np.array([[*learning_curve(settings, real, sizes, used, repeat)] for repeat in range(repeats)])
        means = map(mean_with_interval, curves[name].T)
        print(f"{name}: {', '.join(f'{mean.value:.3f} ± {mean.high - mean.value:.3f}' for mean in means)}", flush=True)
    goal = curves["without sim"][:, -1].mean()
    reach = runs_to_reach(runs, curves["with sim"], goal)
    found = f"{reach.value:.0f} runs ({reach.low:.0f} to {reach.high:.0f})" if reach else "never"
    print(f"{goal:.3f} takes {runs[0, -1]} runs without sim; with it: {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study_file", metavar="STUDY.toml")
    parser.add_argument("table", metavar="REAL.csv")
    parser.add_argument("--repeats", type=int, default=20)
    main(**vars(parser.parse_args()))
