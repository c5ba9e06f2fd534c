"""Training runs against accuracy on sim: `focused` beside `ale`, `uniform` and scikit-activeml.

Needs `pip install scikit-activeml`. Results are kept in OUT, so a stopped benchmark resumes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import QueryByCommittee, UncertaintySampling

import loop
from loop.learning.strategies.base import Proposal, Situation, Strategy
from loop.learning.strategies.catalog import STRATEGIES
from loop.learning.strategies.paper import uniform
from loop.tools.compare.statistics import mean_with_interval, runs_to_reach


def log_range(low, high):
    return {"low": low, "high": high, "scale": "log"}


STUDIES = {
    "default": {},
    "delay": {"label": {"objective": "delay", "rivals": ["cubic", "bbr", "ledbat", "copa-pantheon"]}},
    "ledbat": {
        "space": {
            "rate_mbps": log_range(2, 60),
            "delay_ms": log_range(5, 100),
            "loss_rate": log_range(1e-5, 0.02),
            "queue_bdp": log_range(0.3, 10),
            "flows": {"low": 1, "high": 6},
            "duration_s": 10,
        },
        "label": {"candidate": "ledbat", "rivals": ["cubic", "bbr", "vegas", "copa"], "objective": "delay"},
    },
}
START = 60


class Fitted(SkactivemlClassifier):
    """Shows a fitted model to scikit-activeml. Its inputs are row numbers into the predictions."""

    def __init__(self, probabilities=None):
        super().__init__(classes=[0, 1], random_state=0)
        self.probabilities = probabilities
        self.classes_ = np.arange(2)

    def fit(self, X, y, sample_weight=None):  # noqa: N803
        return self

    def predict_proba(self, rows):
        return self.probabilities[rows[:, 0].astype(int)]


def peer(method):
    """The peer picks from a fresh pool in every round, with the built-in AutoML's ensemble as its strong model."""

    def propose(situation, committee, curves, count):
        pool = replace(situation, pool=None).candidates
        rows, unlabelled = np.arange(len(pool), dtype=float)[:, None], np.full(len(pool), np.nan)
        seed = int(situation.rng.integers(2**31))

        if method == "uncertainty":
            model = Fitted(committee.probabilities(pool))
            picked = UncertaintySampling(random_state=seed).query(
                rows, unlabelled, model, fit_clf=False, batch_size=count
            )
        else:
            members = [Fitted(own) for own in committee.by_member(pool)]
            picked = QueryByCommittee(random_state=seed).query(
                rows, unlabelled, members, fit_ensemble=False, batch_size=count
            )
        return Proposal.of_points(pool[picked])

    return Strategy(propose, reads_curves=False)


def contests(ablate):
    """(arms, scenarios in the end, rounds, settings)."""
    focused = STRATEGIES["focused"]
    yield {"uniform": STRATEGIES["uniform"], "ale": STRATEGIES["ale"]}, 1441, 2, {}
    yield {"uncertainty": peer("uncertainty"), "qbc": peer("qbc")}, 560, 6, {}
    yield {"focused": focused}, 560, 6, {}
    if ablate:
        yield {"focused, no margins": replace(focused, fit=Situation.fit_automl, learns_margins=False)}, 560, 6, {}
        yield {"focused, no regions": replace(focused, propose=uniform)}, 560, 6, {}
        yield {"focused, no skipping": focused}, 560, 6, {"focus": {"skip_runs": False}}


def learning_curves(out, study, seeds, jobs, ablate):
    """For each arm, its runs and its accuracies as (seeds, rounds)."""
    for arms, total, rounds, settings in contests(ablate):
        sizes = {"start": START, "added": total - START, "rounds": rounds, "test": 2000, "repeats": seeds}
        loop.compare(out / study, STUDIES[study] | settings, strategies=arms, jobs=jobs, seed=1, **sizes)
        points = pd.read_csv(out / study / "curves.csv")
        for name in arms:
            own = points[points.strategy == name]
            yield name, [own[column].to_numpy().reshape(seeds, -1) for column in ("runs", "balanced_accuracy")]


def show(curves):
    finals = {name: mean_with_interval(accuracies[:, -1]) for name, (_, accuracies) in curves.items()}
    spent = {name: runs[:, -1].mean() for name, (runs, _) in curves.items()}
    for name, final in finals.items():
        print(f"{name}: {final.value:.3f} ± {final.high - final.value:.3f} after {spent[name]:.0f} runs")
    for rivals in (("uniform", "ale"), ("uncertainty", "qbc")):
        best = max(rivals, key=lambda name: finals[name].value)
        for name in (name for name in curves if name.startswith("focused")):
            found = "never"
            if reach := runs_to_reach(*curves[name], finals[best].value):
                found = (
                    f"{reach.value:.0f} runs ({reach.low:.0f} to {reach.high:.0f}), 1/{spent[best] / reach.value:.1f}"
                )
            print(f"{name} reaches {best}'s {finals[best].value:.3f}: {found}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--study", choices=STUDIES, default="default")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--ablate", action="store_true", help="also run focused without each of its parts")
    show(dict(learning_curves(**vars(parser.parse_args()))))
