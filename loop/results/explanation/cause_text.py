"""A cause in sentences."""

from loop.core.score import LabelRule
from loop.results.explanation.causes import FAILED_SHARE, Cause, Side
from scenarios.features import Range
from scenarios.space import Space
from scenarios.wording import COUNTS, amount, condition, describe, percent, roughly, scheme_name, term


def cause_title(cause: Cause, space: Space, rule: LabelRule) -> str:
    verb = "wins" if cause.is_win else "loses"
    return f"{scheme_name(rule.candidate)} {verb} with {describe(space, cause.here.box)}"


def cause_words(cause: Cause, space: Space, rule: LabelRule) -> str:
    """Such as "SCReAM loses here because its throughput falls to 0.5 Mbit/s with loss above 0.5%, ..."."""
    names = (scheme_name(rule.candidate), scheme_name(cause.rival))
    moving, other = (0, 1) if cause.is_candidates else (1, 0)
    here, there = cause.here.values[cause.metric], cause.there.values[cause.metric]
    here_words, there_words = (side_words(cause, side, space) for side in (cause.here, cause.there))
    opening = f"{names[0]} {'wins' if cause.is_win else 'loses'} here because"

    def value(number: float | None) -> str:
        return value_words(cause.metric, number)

    if cause.metric == FAILED_SHARE:
        who = "it" if cause.is_candidates else names[moving]
        return (
            f"{opening} {who} fails in {value(here[moving])} of runs with {here_words}, and {names[other]} in "
            f"{value(here[other])}. With {there_words}, {who} fails in {value(there[moving])}."
        )
    whose = "its" if cause.is_candidates else f"{names[moving]}'s"
    verb = "rises" if (here[moving] or 0) > (there[moving] or 0) else "falls"
    sentences = [
        f"{opening} {whose} {term(cause.metric)[0]} {verb} to {value(here[moving])} with {here_words}, "
        f"while {names[other]}'s is {value(here[other])}.",
        f"With {there_words}, they are {value(there[moving])} and {value(there[other])}.",
    ]
    if cause.is_limit:
        shares = [percent(side.miss_shares[cause.metric][moving]) for side in (cause.here, cause.there)]
        sentences.append(f"{names[moving]} misses the limit on it in {shares[0]} of runs here, and {shares[1]} there.")
    return " ".join(sentences)


def evidence_words(cause: Cause, rule: LabelRule) -> str:
    statistic = "shares" if cause.metric == FAILED_SHARE else "medians"
    kind = "validation networks" if cause.is_fair_sample else "networks, some of them chosen as close cases"
    return (
        f"The figures are {statistic} of stored runs on {cause.here.scenarios + cause.there.scenarios:,} {kind}: "
        f"{cause.here.scenarios:,} here, and {cause.there.scenarios:,} on the other side. Going by them, "
        f"{scheme_name(rule.candidate)} is best in {roughly(cause.here.win_share)} of this side, and in "
        f"{roughly(cause.there.win_share)} of the other."
    )


def side_words(cause: Cause, side: Side, space: Space) -> str:
    name, feature = cause.feature, space.varying[cause.feature]
    low, high = side.box[name]
    if isinstance(feature, Range) and name not in COUNTS and low < high == feature.high:
        return f"{term(name)[0]} above {amount(name, low - feature.integer)}"
    return condition(name, feature, low, high)


def value_words(metric: str, value: float | None) -> str:
    if value is None:
        return "no result"
    return percent(value) if metric == FAILED_SHARE else amount(metric, value)
