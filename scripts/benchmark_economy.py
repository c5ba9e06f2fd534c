"""All the runs that a certified answer takes on sim: the loop's, and those of peers with the best fixed validation set.

A peer gets what no user has: its true learning curve, from which it picks the training and validation sizes that prove
the target most cheaply, with one look at a 95% interval. The peers are in peers.py. Results are kept in OUT,
which benchmark_honesty.py may share, so a stopped benchmark resumes.
"""

import argparse
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from benchmark_honesty import judged_study
from scipy.special import ndtr
from studies import STUDIES, fresh_sample, kept, settings_of

from loop.core.confidence import ONE_LOOK
from loop.engine.closed_loop import Loop
from loop.engine.launching import drive, make_launcher
from loop.engine.method import Method
from loop.learning.strategies.base import Situation
from loop.learning.strategies.catalog import STRATEGIES
from loop.learning.strategies.paper import uniform
from loop.storage import database
from loop.storage.ledger import Ledger

VALIDATION_SIZES = np.geomspace(20, 100_000, 400).round()
POWERS = (0.5, 0.8)  # how often a fixed plan is to succeed


FOCUSED = STRATEGIES["focused"]
ARMS = {
    "uncertainty": lambda: peers.scikit_activeml("uncertainty"),
    "qbc": lambda: peers.scikit_activeml("qbc"),
    "aepsych": peers.aepsych,
    **{name: partial(STRATEGIES.get, name) for name in ("uniform", "ale", "focused")},
    "focused-without-margins": lambda: replace(FOCUSED, fit=Situation.fit_automl, learns_margins=False),
    "focused-without-regions": lambda: replace(FOCUSED, propose=uniform),
    "focused-without-skipping": lambda: replace(FOCUSED, skips_runs=False),
}


def learning_curve(settings, arm, scenarios, fresh):
    """(rounds, 3): the training runs, and the recalls of the two labels on the fresh scenarios."""
    points = []

    def score(fitted):
        labels = fitted.model.label.labels(fresh.codes) if fitted.model else np.zeros(len(fresh))
        points.append([fitted.summary.training_runs, *(np.mean(labels[fresh.labels == c] == c) for c in (0, 1))])

    settings = settings.changed(target="none", max_scenarios=scenarios, rounds={"validation": 1})
    launcher = make_launcher(settings)
    launcher.check()
    with database.in_memory() as store:
        drive(Loop(Ledger(store, settings), Method(strategy=ARMS[arm](), on_round=score, is_trial=True)), launcher)
    return np.array(points)


def cheapest_proof(curves, settings, positive_share, power, is_wald):
    """All runs, training runs and validation scenarios; None if no plan succeeds that often. `curves` has all seeds.

    A sound interval, such as Wilson's, reaches as far as a model that just meets the target would vary. Wald's goes
    by the model's own, smaller variance. It flatters the peer, since it covers too seldom.
    """

    def deviations(recalls):
        return np.sqrt((recalls * (1 - recalls) / [1 - positive_share, positive_share]).sum(axis=-1) / 4 + 1e-12)

    recalls, target = curves[..., 1:], settings.stop.target
    accuracies = recalls.mean(axis=-1)
    recalls_at_target = np.clip(1 - (1 - recalls) * ((1 - target) / (1 - accuracies))[..., None], 0, 1)
    reaches = ONE_LOOK.z_worse * deviations(recalls if is_wald else recalls_at_target)
    margins = (accuracies - target)[..., None] * np.sqrt(VALIDATION_SIZES) - reaches[..., None]
    powers = ndtr(margins / deviations(recalls)[..., None]).mean(axis=0)
    training_runs = curves[..., 0].mean(axis=0)
    runs = np.where(powers >= power, training_runs[:, None] + len(settings.label.schemes) * VALIDATION_SIZES, np.inf)
    row, column = np.unravel_index(runs.argmin(), runs.shape)
    return (runs.min(), training_runs[row], VALIDATION_SIZES[column]) if np.isfinite(runs.min()) else None


def main(out, study, seeds, arms, arm_seeds, scenarios, fresh):
    settings, folder = settings_of(study), out / Path(study).stem
    sample = fresh_sample(folder, settings, fresh)
    studies = [judged_study(folder, settings, seed, sample)[0] for seed in range(seeds)]
    runs = [one["all_runs"] for one in studies]
    certified, covered = (
        sum(one["stop_reason"] == "target" for one in studies),
        sum(one["covers_accuracy"] for one in studies),
    )
    print(
        f"the loop: {np.mean(runs):,.0f} runs in all, {runs}; of {seeds}, {certified} certified and {covered} covered"
    )
    rounds = pd.DataFrame(one for study in studies for one in study["rounds"]).groupby("training_scenarios")
    curve = rounds.mean()[rounds.size() == seeds]  # later rounds are those of the unlucky seeds alone
    print("its curve:", ", ".join(f"{one.accuracy:.3f} at {one.training_runs:,.0f}" for one in curve.itertuples()))
    for name in arms:
        curves = []
        for seed in range(arm_seeds or seeds):
            make = partial(learning_curve, settings.changed(seed=seed), name, scenarios, sample)
            curves.append(kept(folder / f"{name}-{scenarios}-{fresh}-{seed}.pickle", make))
        points = np.mean(curves, axis=0)
        print(f"{name}:", ", ".join(f"{point[1:].mean():.3f} at {point[0]:,.0f}" for point in points), flush=True)
        for power, interval in product(POWERS, ("Wilson", "Wald")):
            found = "never"
            if plan := cheapest_proof(np.array(curves), settings, sample.labels.mean(), power, interval == "Wald"):
                found = "{:,.0f} runs ({:,.0f} to train, {:,.0f} scenarios to validate)".format(*plan)
                found += f", of which the loop takes {np.mean(runs) / plan[0]:.2f}"
            print(f"  certified in {power:.0%} of studies, by {interval}: {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--study", default="default", help=f"{', '.join(STUDIES)}, or a study file")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=["uncertainty", "qbc", "aepsych"])
    parser.add_argument("--arm-seeds", type=int, help="by default, as many as --seeds")
    parser.add_argument("--scenarios", type=int, default=2300, help="to which each arm's learning curve goes")
    parser.add_argument("--fresh", type=int, default=4000)
    main(**vars(parser.parse_args()))
