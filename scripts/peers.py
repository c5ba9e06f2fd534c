"""Other tools' active learners, as strategies of the product's own loop. Each is imported only when it is asked for.

They need `pip install scikit-activeml`, or `pip install aepsych`. In every round they pick from a fresh pool.
"""

import contextlib
import tempfile
from dataclasses import replace

import numpy as np

from loop.learning.automl.committee import POSITIVE_SHARE_LIMITS, Committee
from loop.learning.strategies.base import Proposal, Strategy


def fresh_pool(situation):
    return replace(situation, pool=None).candidates


def scikit_activeml(method):
    """Uncertainty sampling or query by committee, with the built-in AutoML's ensemble as its strong model."""
    from skactiveml.base import SkactivemlClassifier
    from skactiveml.pool import QueryByCommittee, UncertaintySampling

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

    def propose(situation, committee, curves, count):
        pool = fresh_pool(situation)
        rows, unlabelled = np.arange(len(pool), dtype=float)[:, None], np.full(len(pool), np.nan)
        seed = int(situation.rng.integers(2**31))
        if method == "uncertainty":
            model, learner = Fitted(committee.probabilities(pool)), UncertaintySampling(random_state=seed)
            picked = learner.query(rows, unlabelled, model, fit_clf=False, batch_size=count)
        else:
            members, learner = [Fitted(own) for own in committee.by_member(pool)], QueryByCommittee(random_state=seed)
            picked = learner.query(rows, unlabelled, members, fit_ensemble=False, batch_size=count)
        return Proposal.of_points(pool[picked])

    return Strategy(propose, reads_curves=False)


def aepsych():
    """AEPsych's Gaussian process classifier and its level-set acquisition, at the level of best balanced accuracy."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it starts a log where it is imported
        import torch
        from aepsych.acquisition import MCLevelSetEstimation
        from aepsych.models import GPClassificationModel
    torch.set_num_threads(1)
    latest = {}

    def inputs_of(situation, codes):
        return torch.as_tensor(situation.settings.space.encode(codes))

    def fit(situation):
        torch.manual_seed(int(situation.rng.integers(2**31)))
        inputs = inputs_of(situation, situation.training.codes)
        model = GPClassificationModel(dim=inputs.shape[1])
        model.fit(inputs, torch.as_tensor(situation.training.labels, dtype=inputs.dtype))

        def chances(codes):
            blocks = inputs_of(situation, codes).split(500)
            return torch.cat([model.predict(block, probability_space=True)[0] for block in blocks]).numpy()[None]

        positive_share = float(np.clip(chances(fresh_pool(situation)).mean(), *POSITIVE_SHARE_LIMITS))
        latest["acquisition"] = MCLevelSetEstimation(model, target=positive_share)
        return Committee.of_chances("aepsych", 1, chances, positive_share)

    def propose(situation, committee, curves, count):
        pool = fresh_pool(situation)
        with torch.no_grad():
            values = latest["acquisition"](inputs_of(situation, pool)[:, None]).numpy()
        return Proposal.of_points(pool[np.argsort(-values)[:count]])

    return Strategy(propose, fit, reads_curves=False)
