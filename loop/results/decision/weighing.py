"""Weighs each single scheme against the recommended choice, and finds who gains and who loses."""

import math

import numpy as np

from loop.core.score import NEAR_TIE, Labels
from loop.core.sessions import Sessions
from loop.results.decision.kept_confirmations import confirmations_of
from loop.results.decision.outlook import Outlook
from loop.results.decision.sensitivity import unknowns_of
from loop.results.decision.short_rule import policy_tree
from loop.results.decision.side_effects import side_effects_of
from loop.results.decision.summary import RECOMMENDED, Branch, Decision, Gain, Group, Policy, Sacrifice, ShortRule
from loop.storage.snapshot import Findings, Snapshot
from scenarios.features import Floats, Mask
from scenarios.region import Box

CLEAR_CHANGE = math.log(1.1)
MIN_SACRIFICE_SHARE = 0.005
MIN_GAIN = 0.001
CONDITION_PRICE = 0.01  # the share of the gain that each condition of the short rule must add
MIN_DESCRIBED_SHARE = 0.5


def decision_of(
    study: Snapshot, findings: Findings, sessions: Sessions | None = None, incumbent: str | None = None
) -> Decision:
    """By default for the study's own population or space, and against the best single scheme."""
    return weigh(Outlook(study, findings, sessions or study.settings.sessions, incumbent))


def weigh(outlook: Outlook) -> Decision:
    settings, sessions = outlook.study.settings, outlook.sessions
    policies, switches, last = _policies(outlook), _switches(outlook), outlook.study.last_round
    return Decision(
        space=settings.space,
        rule=settings.label,
        emulator=settings.emulator,
        simulated_scenarios=last.simulated_scenarios if last else 0,
        subject=sessions.subject,
        sessions=sessions.count,
        unanswered_share=sessions.unanswered_share,
        outside=sessions.outside,
        incumbent=outlook.schemes[outlook.incumbent],
        is_incumbent_given=outlook.is_incumbent_given,
        policies=policies,
        gain=outlook.gains[outlook.incumbent],
        validation_scenarios=outlook.error.scenarios if outlook.error else 0,
        changes={name: float(outlook.shares @ _log_ratios(outlook, name)) for name in settings.label.weights},
        loss_share=_loss_share(outlook),
        switches=switches,
        sacrifices=_sacrifices(outlook),
        side_effects=side_effects_of(
            settings.label, policies[outlook.incumbent].metrics, policies[-1].metrics, switches
        ),
        groups=_groups(outlook),
        short_rule=_short_rule(outlook),
        unknowns=unknowns_of(outlook),
        among=tuple(np.compress(outlook.is_allowed, outlook.schemes).tolist()),
        confirmations=confirmations_of(outlook),
    )


def _policies(outlook: Outlook) -> list[Policy]:
    singles = [
        _policy(outlook, name, _everywhere(outlook, scheme), lag=outlook.gains[scheme].estimate)
        for scheme, name in enumerate(outlook.schemes)
    ]
    return [*singles, _policy(outlook, RECOMMENDED, outlook.expected.chosen, lag=0.0)]


def _policy(outlook: Outlook, name: str, schemes: Labels, *, lag: float) -> Policy:
    """`schemes` is its choice for each session, and `lag` how far its score lies below the recommended choice's."""
    expected, shares, rows = outlook.expected, outlook.shares, np.arange(len(schemes))
    gains = expected.scores[rows, schemes] - expected.scores[:, outlook.incumbent]
    return Policy(
        name=name,
        score=float(shares @ expected.of_chosen(expected.scores)) - lag,
        metrics=_mean_metrics(outlook, schemes, outlook.everyone),
        failure_share=float(shares @ expected.failure_chances[rows, schemes]),
        miss_share=float(shares @ expected.miss_chances[rows, schemes]),
        recommended_share=float(shares @ (schemes == expected.chosen)),
        gain=outlook.gains[outlook.incumbent].estimate - lag,
        better_share=float(shares @ (gains > NEAR_TIE)),
        worse_share=float(shares @ (gains < -NEAR_TIE)),
    )


def _loss_share(outlook: Outlook) -> float | None:
    if outlook.error is None:
        return None
    gains, scales = outlook.expected.leads[:, outlook.incumbent], outlook.error_scales[:, outlook.incumbent]
    return float(outlook.shares @ outlook.error.chances_below(-NEAR_TIE, gains, scales))


def _switches(outlook: Outlook) -> list[Group]:
    chosen = outlook.expected.chosen
    others = [scheme for scheme in np.unique(chosen).tolist() if scheme != outlook.incumbent]
    groups = [_group(outlook, outlook.schemes[scheme], chosen == scheme) for scheme in others]
    return sorted(groups, key=lambda group: -group.share)


def _groups(outlook: Outlook) -> list[Group]:
    grouping = outlook.sessions.groups
    if grouping is None:
        return []
    group_of = grouping.of_row[outlook.rows]
    return [
        _group(outlook, name, group_of == index)._replace(unanswered_share=unanswered_share)
        for index, (name, unanswered_share) in enumerate(
            zip(grouping.names, outlook.sessions.group_unanswered_shares, strict=True)
        )
    ]


def _group(outlook: Outlook, name: str, members: Mask) -> Group:
    if not members.any():
        return Group(name, share=0.0, gain=Gain(math.nan, None), schemes={}, before={}, after={})
    share, chosen = float(outlook.shares @ members), outlook.expected.chosen
    by_scheme = np.bincount(chosen[members], outlook.shares[members]) / share
    return Group(
        name=name,
        share=share,
        gain=outlook.gain(outlook.incumbent, members),
        schemes={outlook.schemes[s]: float(by_scheme[s]) for s in np.argsort(-by_scheme) if by_scheme[s] > 0},
        before=_mean_metrics(outlook, _everywhere(outlook, outlook.incumbent), members),
        after=_mean_metrics(outlook, chosen, members),
    )


def _sacrifices(outlook: Outlook) -> list[Sacrifice]:
    found = []
    for name, weight in outlook.model.rule.weights.items():
        log_ratios = _log_ratios(outlook, name)
        is_worse = np.sign(weight) * log_ratios < -CLEAR_CHANGE
        if (share := float(outlook.shares @ is_worse)) >= MIN_SACRIFICE_SHARE:
            change = float(outlook.shares[is_worse] @ log_ratios[is_worse]) / share
            found.append(Sacrifice(name, share, change, _place_of(outlook, is_worse)))
    return found


def _short_rule(outlook: Outlook) -> ShortRule | None:
    shares, expected = outlook.shares, outlook.expected
    whole_gain = float(shares @ expected.gains_over(outlook.incumbent))
    if whole_gain < MIN_GAIN:
        return None
    allowed = np.flatnonzero(outlook.is_allowed)
    gains = expected.scores[:, allowed] - expected.scores[:, outlook.incumbent, None]
    leaves = policy_tree(outlook.population, gains, least_worth=CONDITION_PRICE * whole_gain)
    kept_gain = sum(shares[leaf.holds] @ gains[leaf.holds, leaf.action] for leaf in leaves)
    branches = [Branch(leaf.box, outlook.schemes[allowed[leaf.action]], float(shares @ leaf.holds)) for leaf in leaves]
    single_gains = shares @ gains
    return ShortRule(
        branches=branches,
        kept_share=min(float(kept_gain / whole_gain), 1.0),
        single_scheme=outlook.schemes[allowed[single_gains.argmax()]],
        single_kept_share=min(float(single_gains.max() / whole_gain), 1.0),
    )


def _mean_metrics(outlook: Outlook, schemes: Labels, members: Mask) -> dict[str, float | None]:
    """A scheme has no metrics where it is expected to fail."""
    names, rows = [scale.name for scale in outlook.model.scales], np.flatnonzero(members)
    failure_chances = outlook.expected.failure_chances[rows, schemes[rows]]
    weights = outlook.shares[rows] * (1 - failure_chances) * (failure_chances <= 0.5)
    values = outlook.expected.metrics[rows, :, schemes[rows]]
    totals, weight_sums = weights @ np.nan_to_num(values), weights @ ~np.isnan(values)
    return {
        name: float(total / weight_sum) if weight_sum > 0 else None
        for name, total, weight_sum in zip(names, totals, weight_sums, strict=True)
    }


def _log_ratios(outlook: Outlook, metric: str) -> Floats:
    """For each session, after over before. It is 0 where the incumbent fails, and so has no metrics."""
    expected = outlook.expected
    logs = expected.log_metrics[:, [scale.name for scale in outlook.model.scales].index(metric)]
    log_ratios = np.nan_to_num(expected.of_chosen(logs) - logs[:, outlook.incumbent])
    return np.where(expected.failure_chances[:, outlook.incumbent] > 0.5, 0.0, log_ratios)


def _place_of(outlook: Outlook, members: Mask) -> Box | None:
    """The box that holds most of these sessions, if there is one in which they are much commoner than elsewhere."""
    share = float(outlook.shares @ members)
    least_share_inside = min(1.5 * share, (1 + share) / 2)
    leaves = policy_tree(outlook.population, np.column_stack([np.zeros(len(members)), members - least_share_inside]))
    held = [outlook.shares @ (members & leaf.holds) * leaf.action for leaf in leaves]
    box = leaves[int(np.argmax(held))].box
    return box if box and max(held) >= MIN_DESCRIBED_SHARE * share else None


def _everywhere(outlook: Outlook, scheme: int) -> Labels:
    return np.full(len(outlook.shares), scheme)
