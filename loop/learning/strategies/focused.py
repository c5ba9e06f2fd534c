"""The default strategy: small regions, bounded in several features, where one more label would teach the most."""

from collections.abc import Iterator, Sequence

import numpy as np

from loop.core.rounds import Curve, Region
from loop.learning.automl.committee import Committee
from loop.learning.feedback.disagreement import regions_of
from loop.learning.strategies.base import Proposal, Situation, nothing
from loop.learning.surrogates.gaussian_process import detail
from loop.learning.surrogates.margins import fit_margins
from scenarios.features import Floats
from scenarios.sampling import sample

AUTOML_WEIGHT = 0.15  # it grows with the data, since the AutoML learns more slowly but for longer
ALE_SHARE = 0.1
POOL = 4000
MAX_REGIONS = 120
CLOSENESS_POWER = 4
SPACING = 0.4  # between the regions' centres, before it shrinks with their number
KEEP_WORTH = 0.8  # a region reaches as far as a label is worth this share of one at its centre
PROBE_OFFSETS = np.array([-1, -0.64, -0.36, -0.16, -0.04, 0, 0.04, 0.16, 0.36, 0.64, 1])
CENTRE = len(PROBE_OFFSETS) // 2
FEW_VALUES = 10  # with no more, a region may hold a single value of a feature


def fit(situation: Situation) -> Committee:
    """Models of the margins, together with the AutoML's models of the label."""
    settings, training = situation.settings, situation.training
    margins = fit_margins(training, settings.label, settings.domain, situation.rng, situation.guide)
    if margins is None:
        return situation.fit_automl()
    pool = sample(settings.domain, POOL // 4, situation.rng)
    positive_share = float(np.clip(margins.committee(0.5).probabilities(pool)[:, 1].mean(), 0.02, 0.98))
    by_margins = margins.committee(positive_share)
    if not training.has_two_classes:
        return by_margins
    by_labels = situation.fit_automl()
    measured_share = np.mean(~np.isnan(training.throughput_mbps[:, 0]))  # told labels have no margins
    weight = (1 - AUTOML_WEIGHT * detail(len(training))) * measured_share
    return Committee(
        [*by_margins.names, *by_labels.names],
        np.concatenate([weight * by_margins.weights, (1 - weight) * by_labels.weights]),
        lambda codes: np.concatenate([by_margins.by_member(codes), by_labels.by_member(codes)]),
        by_labels.trials,
    )


def propose(situation: Situation, committee: Committee, curves: Sequence[Curve], count: int) -> Proposal:
    focused_count = count - max(1, round(ALE_SHARE * count)) if count > 1 else count
    regions = list(_focus_regions(situation, committee, min(focused_count, MAX_REGIONS)))
    proposal = nothing(situation)
    for index, region in enumerate(regions):
        proposal = proposal.with_sample(situation, [region], len(range(index, focused_count, len(regions))))
    broad = regions_of(curves, situation.settings.space)
    return proposal.with_sample(situation, broad, count - len(proposal.codes)).filled(situation, count)


def _worth(situation: Situation, committee: Committee, codes: Floats) -> tuple[Floats, Floats]:
    """What a label would be worth, and the members' spread. Where all of them say 50%, that is only noise."""
    chances = committee.by_member(codes)[..., 1]
    vote = committee.weights @ chances
    spread = np.sqrt(committee.weights @ (chances - vote) ** 2)
    prior = situation.settings.knowledge.prior_weights(situation.settings.space, codes, situation.round_number)
    return spread * (2 * np.minimum(vote, 1 - vote)) ** CLOSENESS_POWER * prior, spread


def _focus_regions(situation: Situation, committee: Committee, count: int) -> Iterator[Region]:
    space, features = situation.settings.space, len(situation.settings.space.varying)
    pool = sample(situation.settings.domain, POOL, situation.rng, situation.taken)
    if len(pool) == 0:
        return
    worths, spreads = _worth(situation, committee, pool)
    centres = _spread_out(space.encode(pool), worths, count)

    # Move each centre along each feature in turn: the members' local effects show where the dispute ends.
    positions = space.to_unit(pool[centres])[:, None, None] + PROBE_OFFSETS[:, None] * np.eye(features)[:, None]
    probes = space.from_unit(np.clip(positions, 0, 1).reshape(-1, features))
    probed = _worth(situation, committee, probes)[0].reshape(positions.shape[:-1])
    holds = probed >= KEEP_WORTH * probed[..., CENTRE, None]
    for centre, own_probes, own_holds in zip(centres, probes.reshape(positions.shape), holds, strict=True):
        box = {}
        for column, (name, axis) in enumerate(space.axes.items()):
            least_steps = 0 if axis.integer and axis.high - axis.low <= FEW_VALUES else 1
            sides = own_holds[column, CENTRE::-1], own_holds[column, CENTRE:]
            below, above = (max(int(np.append(side, False).argmin()) - 1, least_steps) for side in sides)
            low, high = own_probes[column, [CENTRE - below, CENTRE + above], column]
            if (low > axis.low or high < axis.high) and name not in situation.settings.knowledge.ignore:
                box[name] = (low, high)
        yield Region(box=box, reason="focus", disagreement=spreads[centre])


def _spread_out(inputs: Floats, worths: Floats, count: int) -> list[int]:
    """The worthiest point, then the next, with those near the chosen ones marked down."""
    reach = SPACING * count ** (-1 / max(inputs.shape[1] - 1, 1))
    chosen, worths = [], worths.copy()
    for _ in range(min(count, len(inputs))):
        chosen.append(int(worths.argmax()))
        worths *= 1 - np.exp(-((inputs - inputs[chosen[-1]]) ** 2).sum(axis=1) / (2 * reach**2))
        worths[chosen] = -1
    return chosen
