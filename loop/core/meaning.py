"""What "best" means under a label rule, in an engineer's words. Whatever names a best scheme says this too."""

import math

from loop.core.rounds import Estimate, MoreRuns
from loop.core.score import DELAY, THROUGHPUT, VIDEO_DELAY, LabelRule
from scenarios.wording import number, percent, scheme_name

OBJECTIVE_WORDS = {
    "ratio": "the highest throughput over 95th-percentile delay (twice the throughput is worth twice the delay)",
    "delay": "the lowest 95th-percentile delay",
    "throughput": "the highest throughput",
    "video": "the highest video bitrate over 95th-percentile delay (twice the bitrate is worth twice the delay)",
}
DELAY_NOTE = "The delay is the packets' one-way time in the network, without any wait at the sender."
VIDEO_DELAY_NOTE = "The delay is the age of the picture: it counts the send queue, the network, repairs and freezes."


def meaning_of_best(rule: LabelRule) -> str:
    limits = _limit_words(rule)
    among = f", among the schemes with {', and with '.join(limits)}" if limits else ""
    sentences = [f'"Best" means {_objective_words(rule)}{among}.']
    if rule.has_floor and THROUGHPUT not in rule.needed_metrics:
        sentences.append("The limit on throughput holds only if that is measured.")
    if rule.tie_margin:
        sentences.append(
            f"{scheme_name(rule.candidate)} also wins within {number(100 * rule.tie_margin)}% of the best."
        )
    if DELAY in rule.needed_metrics:
        sentences.append(DELAY_NOTE)
    if VIDEO_DELAY in rule.needed_metrics:
        sentences.append(VIDEO_DELAY_NOTE)
    return " ".join(sentences)


def throughput_cost_words(throughput_share: float | None) -> str:
    """What following the study's advice costs, if that is known."""
    if throughput_share is None:
        return ""
    return f"On average the advised scheme gets {percent(throughput_share)} of the highest throughput of any scheme."


def simulated_words(scenarios: int) -> str:
    """For a model of real runs that started from the simulator."""
    return f"The model has also learned from {scenarios:,} scenarios on sim, and leans on them where real runs are few."


def shortfall(regret: float) -> float:
    """A regret, which is a difference of logarithms, as the share of the best score that is lost."""
    return -math.expm1(-regret)


def regret_words(regret: Estimate) -> str:
    return f"{shortfall(regret.estimate):.1%} ({shortfall(regret.low):.1%} to {shortfall(regret.high):.1%})"


def accuracy_words(accuracy: Estimate) -> str:
    return f"{accuracy.estimate:.3f} ({accuracy.low:.3f} to {accuracy.high:.3f})"


def more_runs_words(more: MoreRuns) -> str:
    if more.low is None:
        return "The target looks out of reach."
    if more.estimate is None:
        return f"The target may be out of reach, and needs at least {more.low:,} more runs."
    likely = f"at least {more.low:,}" if more.high is None else f"{more.low:,} to {more.high:,}"
    return f"The target needs about {more.estimate:,} more runs ({likely})."


def _objective_words(rule: LabelRule) -> str:
    if isinstance(rule.objective, str):
        return OBJECTIVE_WORDS[rule.objective]
    factors = [name if weight == 1 else f"{name}^{weight:g}" for name, weight in rule.objective.items()]
    return f"the highest {' × '.join(factors)}"


def _limit_words(rule: LabelRule) -> list[str]:
    limits = []
    if rule.has_floor:
        limits.append(
            f"at least {number(rule.floor_mbps_per_flow)} Mbit/s a flow or "
            f"{number(100 * rule.floor_share)}% of the highest throughput"
        )
    for name, limit in rule.require.items():
        if limit.min is not None:
            limits.append(f"{name} at least {limit.min:g}")
        if limit.max is not None:
            limits.append(f"{name} at most {limit.max:g}")
    return limits
