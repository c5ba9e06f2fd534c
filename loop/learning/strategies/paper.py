"""The paper's feedback and its baselines. They learn from labels alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import entr

from loop.core.rounds import Curve, Region
from loop.learning.automl.committee import Committee
from loop.learning.feedback.disagreement import regions_of
from loop.learning.strategies.base import Proposal, Situation, empty_proposal
from scenarios.features import Floats


def uniform(situation: Situation, committee: Committee, curves: Sequence[Curve], count: int) -> Proposal:
    if situation.table:  # a table can label nothing but its own rows
        return Proposal.of_points(situation.rng.permutation(situation.candidates)[:count])
    return empty_proposal(situation).filled(situation, count)


def in_ale_regions(situation: Situation, committee: Committee, curves: Sequence[Curve], count: int) -> Proposal:
    regions = regions_of(curves, situation.settings.space)
    return empty_proposal(situation).with_sample(situation, regions, count).filled(situation, count)


def pool_in_ale_regions(situation: Situation, committee: Committee, curves: Sequence[Curve], count: int) -> Proposal:
    """Fewer than `count` if the regions hold fewer of the pool, as in the paper."""
    regions = regions_of(curves, situation.settings.space) or [Region(box={}, reason="uniform")]
    inside = situation.candidates[situation.union(regions).membership(situation.candidates).any(axis=1)]
    return empty_proposal(situation).with_points(situation, regions, situation.rng.permutation(inside)[:count])


def least_confident(situation: Situation, committee: Committee, curves: Sequence[Curve], count: int) -> Proposal:
    return _highest(situation, -committee.probabilities(situation.candidates).max(axis=1), count)


def most_disputed(situation: Situation, committee: Committee, curves: Sequence[Curve], count: int) -> Proposal:
    """Query by committee: the entropy of the members' votes."""
    probabilities = committee.by_member(situation.candidates)
    votes = np.eye(probabilities.shape[2])[probabilities.argmax(axis=2)].mean(axis=0)
    return _highest(situation, entr(votes).sum(axis=1), count)


def fit_across_runs(situation: Situation) -> Committee:
    """Cross-ALE: each member is the whole ensemble of an independent AutoML run."""
    independent = replace(situation, history=())
    runs = [independent.fit_automl() for _ in range(situation.settings.feedback.automl_runs)]
    committee = Committee.of({f"run {number + 1}": run.probabilities for number, run in enumerate(runs)})
    return replace(committee, trials=[trial for run in runs for trial in run.trials])


def _highest(situation: Situation, scores: Floats, count: int) -> Proposal:
    order = np.lexsort((situation.rng.random(len(scores)), -scores))
    return Proposal.of_points(situation.candidates[order[:count]])
