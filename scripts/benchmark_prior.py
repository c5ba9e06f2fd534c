"""Real runs against accuracy and regret, with and without sim as a prior, replayed on a table of real runs.

In each repeat, a third of the table's scenarios are the test set. The strategy wants new scenarios, which a
table cannot label, so the loop is told the others in random order: this measures the models, not the sampling.
"""

import argparse
import tempfile
from unittest import mock

import numpy as np

import loop
from loop.core.accuracy import balanced_accuracy
from loop.core.progress import QUIET
from loop.core.states import Role
from loop.engine.closed_loop import Loop, RunResult
from loop.engine.method import Method
from loop.engine.simulated_prior import simulated_prior
from loop.storage import database
from loop.storage.ledger import Ledger
from loop.storage.snapshot import Snapshot
from loop.tools.compare.contest import FixedBatches
from loop.tools.compare.statistics import mean_with_interval, runs_to_reach


def fitted_model(real, settings, rows, repeat):
    """What the loop makes of these of the real scenarios."""
    rounds = []
    with database.in_memory() as store:
        method = Method(on_round=rounds.append, is_trial=True, stream=(repeat,))
        study = Loop(Ledger(store, settings), method, schedule=FixedBatches(settings, len(rows), ()))
        study.ledger.add([real.scenarios[row] for row in rows], Role.TRAINING, 0)
        wanted = study.ask()
        runs = [real.runs[rows[run.scenario_id], run.scheme] for run in wanted]
        study.tell(
            [RunResult(w.scenario_id, w.scheme, run.outcome, run.emulator) for w, run in zip(wanted, runs, strict=True)]
        )
        study.ask()
    return rounds[-1].model


def learning_curve(real, settings, sizes, repeat):
    """(sizes, accuracy and regret). With no model, the label is a guess and the candidate is chosen."""
    order = np.random.default_rng(repeat).permutation(len(real))
    test = real.everything()[order[sizes[-1] :]]
    regrets = settings.label.regrets(test.measurements)
    for size in sizes:
        if model := fitted_model(real, settings, order[:size], repeat):
            predicted = model.predict(test.codes)
            yield balanced_accuracy(test.labels, predicted.labels), regrets[np.arange(len(test)), predicted.best].mean()
        else:
            yield 0.5, regrets[:, 0].mean()


def mirrored(prior, space):
    def mirror(codes):
        return space.from_unit(1 - space.to_unit(codes))

    examples = type(prior.examples)(**vars(prior.examples) | {"codes": mirror(prior.examples.codes)})
    return prior._replace(examples=examples, margins=lambda codes: prior.margins(mirror(codes)))


def main(study_file, table, repeats):
    with tempfile.TemporaryDirectory() as folder:
        loop.import_results(table, folder, study_file)
        study = Snapshot.of(folder)
    settings, real = study.settings.changed(target="none", search={"trials": 0}), study.ledger
    sizes = np.geomspace(5, 2 * len(real) // 3, 4).round().astype(int)
    runs = np.tile(sizes * len(settings.label.schemes), (repeats, 1))
    print(f"{len(real)} scenarios, {real.labels().mean():.0%} won by the candidate. Real runs: {runs[0]}")

    prior, curves = simulated_prior(settings, QUIET), {}
    for name, used in {
        "without sim": None,
        "with sim": prior,
        "with a mirrored sim": mirrored(prior, settings.space),
    }.items():
        with mock.patch("loop.engine.rounds.simulated_prior", return_value=used):  # also spares making it each time
            curves[name] = np.array([[*learning_curve(real, settings, sizes, repeat)] for repeat in range(repeats)])
        for figure, values in zip(("accuracy", "regret"), curves[name].T, strict=True):
            means = map(mean_with_interval, values)
            print(
                f"{name}, {figure}: {', '.join(f'{m.value:.3f} ± {m.high - m.value:.3f}' for m in means)}", flush=True
            )
    goal = curves["without sim"][:, -1, 0].mean()
    reach = runs_to_reach(runs, curves["with sim"][..., 0], goal)
    found = f"{reach.value:.0f} runs ({reach.low:.0f} to {reach.high:.0f})" if reach else "never"
    print(f"{goal:.3f} takes {runs[0, -1]} runs without sim; with it: {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study_file", metavar="STUDY.toml")
    parser.add_argument("table", metavar="REAL.csv")
    parser.add_argument("--repeats", type=int, default=10)
    main(**vars(parser.parse_args()))
