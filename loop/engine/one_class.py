"""What to tell the user of a study in which every label is the same."""

import numpy as np

from loop.core.accuracy import unseen_share_bound
from loop.core.examples import Examples
from loop.core.score import UNKNOWN, LabelRule
from loop.core.states import Role
from loop.storage.ledger import Ledger
from scenarios.wording import number, percent, scheme_name


def largest_unseen_share(ledger: Ledger) -> float:
    """How much of the space could hold the other label. Only the unweighted validation scenarios count as evidence."""
    return unseen_share_bound(int(np.count_nonzero(ledger.examples(Role.VALIDATION).weights == 1)))


def one_class_advice(ledger: Ledger) -> str:
    examples, rule = ledger.examples(Role.TRAINING, Role.VALIDATION), ledger.rule
    if not len(examples):
        return ""
    name, always_wins = scheme_name(rule.candidate), examples.labels[0] == 1
    finding = f"{name} is best in {'all' if always_wins else 'none of'} {len(examples):,} scenarios."
    bound = (
        f"With 95% confidence, any region where it {'loses' if always_wins else 'wins'} "
        f"is at most {number(round(100 * largest_unseen_share(ledger), 2))}% of {ledger.settings.subject}."
    )
    advice = _advice_for_winner(examples, rule) if always_wins else _advice_for_loser(examples, rule)
    return f"{finding} {bound} {advice}"


def _advice_for_winner(examples: Examples, rule: LabelRule) -> str:
    measured = examples.measurements[examples.measurements.is_complete]
    is_always_tied = (rule.regrets(measured)[:, 1:] == 0).all(axis=0)
    if len(measured.flows) and is_always_tied.any():
        twin = scheme_name(rule.rivals[int(is_always_tied.argmax())])
        return f"But no difference was found between it and {twin}: it wins only because a tie goes to the candidate."
    if rule.objective == "delay" and not rule.has_floor:
        return "Set a throughput floor, so that sending little cannot win; add rivals, or widen the space."
    return "Add rivals, or widen the space."


def _advice_for_loser(examples: Examples, rule: LabelRule) -> str:
    measured = examples.measurements[examples.measurements.was_tried[:, 0]]
    if not len(measured.flows):
        return "Widen the space."
    if (failed_share := float(measured.has_failed[:, 0].mean())) >= 0.5:
        return f"It fails in {percent(failed_share)} of them."
    missed_share = float(np.mean(rule.slack(measured)[:, 0] < 0))
    winners = rule.winners(measured)
    if missed_share >= 0.5 or (winners == UNKNOWN).all():
        limit, key = ("a limit", "label.require") if rule.require else ("the throughput floor", "label.floor_share")
        return f"It misses {limit} in {percent(missed_share)} of them. Loosen {key}, or widen the space."
    winner = rule.schemes[np.bincount(winners[winners != UNKNOWN]).argmax()]
    objective = rule.objective if isinstance(rule.objective, str) else "the objective"
    return (
        f"{scheme_name(winner)} most often beats it on {objective}. "
        "Change the objective or the rivals, allow a tie margin, or widen the space."
    )
