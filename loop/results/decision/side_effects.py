"""Harm that the score does not count: to metrics that are shown beside it, and whose better direction is known."""

from collections.abc import Mapping, Sequence

from loop.core.score import DELAY, THROUGHPUT, VIDEO_DELAY, VIDEO_RATE, LabelRule, useful_rate
from loop.results.decision.summary import Group, SideEffect
from loop.results.metric_words import SHARES, SHOWN_METRICS

BETTER_HIGH = (THROUGHPUT, VIDEO_RATE, "competitor_mbps", "competitor_share", "fairness")
BETTER_LOW = (DELAY, VIDEO_DELAY, "loss_observed", "freeze_share", "throughput_ratio")
CLEAR_FACTOR = 1.1
LEAST_SHARE_CHANGE = 0.005  # a loss that doubles to 0.02% harms nobody
LEAST_GROUP_SHARE = 0.05

Means = Mapping[str, float | None]


def side_effects_of(rule: LabelRule, before: Means, after: Means, switches: Sequence[Group]) -> list[SideEffect]:
    """For each metric, the harm to the mean of all the sessions; or else to that of the largest group that has one."""
    scopes = [(before, after, None), *((g.before, g.after, g.name) for g in switches if g.share >= LEAST_GROUP_SHARE)]
    effects = []
    for metric in list(before)[:SHOWN_METRICS]:
        is_only_padding = metric == THROUGHPUT != useful_rate(before)
        if metric in rule.weights or is_only_padding:
            continue
        for old_means, new_means, scheme in scopes:
            old, new = old_means[metric], new_means[metric]
            if old is not None and new is not None and _is_clearly_worse(metric, old, new):
                effects.append(SideEffect(metric, old, new, scheme))
                break
    return effects


def _is_clearly_worse(metric: str, before: float, after: float) -> bool:
    if metric in SHARES and abs(after - before) < LEAST_SHARE_CHANGE:
        return False
    if metric == "competitor_share" and after >= 1:  # they still get all that is fair
        return False
    if metric in BETTER_HIGH:
        return before > CLEAR_FACTOR * after
    return metric in BETTER_LOW and after > CLEAR_FACTOR * before
