"""The default strategy: small regions, bounded in several features, where one more label would teach the most."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from loop.automl.committee import Committee
from loop.feedback.disagreement import regions_of
from loop.models.answer import Answer
from loop.models.margins import fit_margins
from loop.rounds import Curve, Region
from loop.strategies.base import Proposal, Situation, nothing
from scenarios.features import Floats
from scenarios.sampling import sample

ALE_SHARE = 0.1
FULL_RUN_SPACING = 10  # every tenth scenario runs all schemes, so that each is seen all over the space
POOL = 4000
SAMPLES_PER_REGION = 2
MAX_REGIONS = 150
PROBES = 17
KEEP_WORTH = 0.6  # a region reaches as far as a label is worth this share of one at its centre
MARGIN_WEIGHT = 0.75


def fit(situation: Situation) -> Committee:
    """Models of the margins, together with the AutoML's models of the label."""
    settings, training = situation.settings, situation.training
    margins = fit_margins(training, settings.label, settings.domain, situation.rng, situation.guide)
    if margins is None:
        return situation.fit_automl()
    pool = sample(settings.domain, POOL // 4, situation.rng)
    positive_share = float(np.clip(margins.committee(0.5).probabilities(pool)[:, 1].mean(), 0.02, 0.98))
    by_margins = margins.committee(positive_share)
    if not training.has_two_classes or MARGIN_WEIGHT == 1:
        return by_margins
    by_labels = situation.fit_automl()
    weight = MARGIN_WEIGHT * np.mean(~np.isnan(training.throughput_mbps[:, 0]))
    return Committee(
        [*by_margins.names, *by_labels.names],
        np.concatenate([weight * by_margins.weights, (1 - weight) * by_labels.weights]),
        lambda codes: np.concatenate([by_margins.by_member(codes), by_labels.by_member(codes)]),
        by_labels.trials,
    )


def propose(situation: Situation, committee: Committee, curves: Sequence[Curve], count: int) -> Proposal:
    broad_count = max(1, round(ALE_SHARE * count)) if count > 1 else 0
    focused_count = count - broad_count
    regions = list(_focus_regions(situation, committee, min(-(-focused_count // SAMPLES_PER_REGION), MAX_REGIONS)))
    proposal = nothing(situation)
    for region, share in zip(regions, np.array_split(np.arange(focused_count), max(len(regions), 1)), strict=False):
        proposal = proposal.with_sample(situation, [region], len(share))
    broad = regions_of(curves, situation.settings.space)
    return proposal.with_sample(situation, broad, count - len(proposal.codes)).filled(situation, count)


def run_orders(answer: Answer | None, codes: Floats) -> list[str | None]:
    """For each scenario, as JSON, the order in which to try the rivals; or None to run them all."""
    if answer is None:
        return [None] * len(codes)
    orders = enumerate(answer.run_orders(codes), 1)
    return [json.dumps(order) if number % FULL_RUN_SPACING else None for number, order in orders]


def _deviations(situation: Situation, committee: Committee, codes: Floats) -> Floats:
    """(rows, members): how far each member's chance lies from the vote. Where all say 50%, that is only noise."""
    chances = committee.by_member(codes)[..., 1].T
    prior = situation.settings.knowledge.prior_weights(situation.settings.space, codes, situation.round_number)
    vote = chances @ committee.weights
    return np.asarray((chances - vote[:, None]) * np.sqrt(committee.weights * prior[:, None]))


def _focus_regions(situation: Situation, committee: Committee, count: int) -> Iterator[Region]:
    space = situation.settings.space
    pool = sample(situation.settings.domain, POOL, situation.rng, situation.taken)
    if len(pool) == 0:
        return
    worth = (_deviations(situation, committee, pool) ** 2).sum(axis=1)
    centres = pool[_spread_out(space.encode(pool), worth, count)]

    # Move each centre along each feature in turn: the members' local effects show where the dispute ends.
    features = len(space.varying)
    offsets = np.linspace(-1, 1, PROBES) * np.abs(np.linspace(-1, 1, PROBES))
    positions = space.to_unit(centres)[:, None, None] + offsets[:, None] * np.eye(features)[:, None]
    probes = space.from_unit(np.clip(positions, 0, 1).reshape(-1, features))
    worths = (_deviations(situation, committee, probes) ** 2).sum(axis=1).reshape(len(centres), features, PROBES)
    probes = probes.reshape(*worths.shape, features)
    middle = PROBES // 2
    for centre, own_probes, own_worths in zip(centres, probes, worths, strict=True):
        box = {}
        for column, (name, axis) in enumerate(space.axes.items()):
            codes, is_worth = own_probes[column, :, column], own_worths[column] >= KEEP_WORTH * own_worths[column, middle]
            below, above = (int(np.append(side, False).argmin()) - 1 for side in (is_worth[middle::-1], is_worth[middle:]))
            least = 0 if axis.integer and axis.high - axis.low < PROBES else 1
            low, high = codes[middle - max(below, least)], codes[middle + max(above, least)]
            if (low > axis.low or high < axis.high) and name not in situation.settings.knowledge.ignore:
                box[name] = (low, high)
        yield Region(box=box, reason="focus", disagreement=np.sqrt(own_worths[0, middle]))


def _spread_out(inputs: Floats, worth: Floats, count: int) -> list[int]:
    """The most disputed point, then the next, with those near the chosen ones marked down."""
    reach = REACH * count ** (-1 / max(inputs.shape[1] - 1, 1))
    chosen, worth = [], worth.copy()
    for _ in range(min(count, len(inputs))):
        chosen.append(int(worth.argmax()))
        worth *= 1 - np.exp(-((inputs - inputs[chosen[-1]]) ** 2).sum(axis=1) / (2 * reach**2))
        worth[chosen] = -1
    return chosen


REACH = 0.4
