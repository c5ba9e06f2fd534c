"""A decision in sentences and tables, for the terminal and the report."""

import math
import textwrap

from emulators.registry import SIMULATOR
from loop.core.meaning import meaning_of_best, shortfall, simulated_words
from loop.core.score import NEAR_TIE
from loop.results.decision.summary import RECOMMENDED, Confirmation, Decision, Gain, Group, SideEffect, Unknown
from loop.results.metric_words import SHARES, SHOWN_METRICS, aligned, metric_cell, metric_title
from loop.results.unknowns import MIN_WORTH
from scenarios.wording import amount, describe, percent, roughly, scheme_name

TEXT_WIDTH = 118
SHOWN_SHARE = 0.0005  # a smaller share of failures gets no column
SHOWN_SCHEMES = 3


def decision_text(decision: Decision) -> str:
    sections = [
        _wrapped([*map(confirmation_words, decision.confirmations), headline(decision), *_caveats(decision)]),
        [*_policy_table(decision), *_wrapped([_table_note(decision)])],
        _group_table("Who gains", "switch to", decision.switches, decision),
        _wrapped([loser_words(decision)]),
        _group_table("By group", "group", decision.groups, decision),
        _rule_lines(decision),
        _wrapped(unknown_words(decision)),
        _wrapped([meaning_of_best(decision.rule)]),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def change_words(log_ratio: float) -> str:
    change = math.expm1(min(log_ratio, 100))
    if abs(change) < 0.0005:
        return "0%"
    return f"{change:+.1%}" if abs(change) < 0.0995 else f"{change:+,.0%}"


def gain_words(gain: Gain) -> str:
    if gain.interval is None:
        return change_words(gain.estimate)
    low, high = gain.interval
    return f"{change_words(gain.estimate)} ({change_words(low)} to {change_words(high)})"


def headline(decision: Decision) -> str:
    incumbent, gain = scheme_name(decision.incumbent), decision.gain
    if not decision.switches:
        return f"Keep {incumbent}: it is the recommended scheme throughout {decision.subject}."
    switched = percent(sum(group.share for group in decision.switches))
    parts = [f"{metric_title(name, in_sentence=True)} {change_words(own)}" for name, own in decision.changes.items()]
    sentences = [
        f"For {decision.subject}, a model of runs on {decision.emulator} switches {switched} away from {incumbent}.",
        f"That changes the score by {gain_words(gain)}; in a typical session, {' and '.join(parts)}.",
    ]
    if gain.interval is None:
        sentences.append("The model's error has not been measured, so this may be far off; --confirm measures it.")
    elif gain.interval[0] <= 0:
        sentences.append("So the model alone proves no gain." if decision.confirmations else "So a gain is not proven.")
    return " ".join(sentences)


def confirmation_words(confirmation: Confirmation) -> str:
    gain = confirmation.gain
    if confirmation.runs == 0:
        return f"There is nothing to measure on {confirmation.emulator}, since no session changes its scheme."
    low, high = gain.interval or (-math.inf, math.inf)
    is_simulated = confirmation.emulator == SIMULATOR
    success = "The gain is measured" if is_simulated else "The gain is proven"
    verdict = success if low > 0 else "Switching loses" if high < 0 else "A gain is not proven"
    where = f"{SIMULATOR}, without real packets" if is_simulated else confirmation.emulator
    sentences = [f"{verdict} on {where}: {confirmation.runs:,} runs give {gain_words(gain)}."]
    if confirmation.predictor == SIMULATOR and not low <= confirmation.predictor_gain <= high:
        alone = change_words(confirmation.predictor_gain)
        sentences.append(f"By itself, {confirmation.predictor} says {alone}, which those runs do not bear out.")
    if confirmation.stop_reason == "budget":
        sentences.append("The budget is spent; a higher --max-runs goes on from here, and narrows the interval.")
    for scheme, count in confirmation.failures.items():
        sentences.append(f"{scheme_name(scheme)} failed in {count:,} of the runs, which counts against it.")
    if confirmation.lost_scenarios:
        sentences.append(f"The interval is wider for {confirmation.lost_scenarios:,} scenarios that gave no result.")
    return " ".join(sentences)


def loser_words(decision: Decision) -> str:
    if not decision.switches:
        return ""
    sentences = []
    for sacrifice in decision.sacrifices:
        where = f", mostly with {describe(decision.space, sacrifice.where)}" if sacrifice.where else ""
        metric = metric_title(sacrifice.metric, in_sentence=True)
        sentences.append(
            f"{percent(sacrifice.share)} pay for their gain in {metric} ({change_words(sacrifice.change)}){where}."
        )
    sentences += map(side_effect_words, decision.side_effects)
    if decision.loss_share:
        sentences.append(
            f"Through chance and the model's error, the choice will turn out over {shortfall(NEAR_TIE):.0%} worse "
            f"than {scheme_name(decision.incumbent)} in {roughly(decision.loss_share)} of the sessions."
        )
    return f"Who loses: {' '.join(sentences)}" if sentences else ""


def side_effect_words(effect: SideEffect) -> str:
    metric = effect.metric
    before, after = (
        metric_cell(metric, mean) if metric in SHARES else amount(metric, mean)
        for mean in (effect.before, effect.after)
    )
    cause = f"a switch to {scheme_name(effect.switch_to)}" if effect.switch_to else "the advice"
    verb = "raises" if effect.after > effect.before else "lowers"
    name = metric_title(metric, in_sentence=True)
    return f"Outside the score, {cause} {verb} the {name} from {before} to {after} on average."


def unknown_words(decision: Decision) -> list[str]:
    return [_unknown_words(unknown) for unknown in decision.unknowns]


def _unknown_words(unknown: Unknown) -> str:
    where = "" if unknown.share > 1 - 1e-9 else f" in {percent(unknown.share)} of the sessions"
    sentences = [f"{unknown.condition} is unknown{where}, and is averaged over {unknown.averaged_over}."]
    if unknown.worth < MIN_WORTH:
        sentences.append("Measuring it would hardly change the decision.")
    else:
        least, most = unknown.swing_shares
        sentences.append(
            f"It is worth measuring: that would change the choice in {percent(unknown.change_share)} of the sessions, "
            f"and the score by {change_words(unknown.worth)}. By its value, {scheme_name(unknown.swing_scheme)} is "
            f"the best choice in anything from {least:.0%} to {most:.0%}."
        )
    low, high = unknown.gain_range
    if high - low >= 2 * MIN_WORTH:
        sentences.append(
            f"With one value throughout, the gain may be anything from {change_words(low)} to {change_words(high)}."
        )
    return " ".join(sentences)


def _caveats(decision: Decision) -> list[str]:
    lines = [simulated_words(decision.simulated_scenarios)] if decision.simulated_scenarios else []
    if not decision.is_incumbent_given and decision.switches:
        lines.append(f"{scheme_name(decision.incumbent)} is the best single scheme; name yours with --incumbent.")
    if decision.among != decision.rule.schemes:
        lines.append(f"The choice is only among {', '.join(decision.among)}.")
    if decision.unanswered_share:
        reasons = "; ".join(f"{percent(share)} in {reason}" for reason, share in decision.outside.items())
        lines.append(
            f"Unanswered, and in no figure here: {percent(decision.unanswered_share)} of the sessions lie outside the "
            f"studied space: {reasons}."
        )
    return lines


def _policy_table(decision: Decision) -> list[str]:
    metrics = list(decision.policies[0].metrics)[:SHOWN_METRICS]
    has_failures = any(policy.failure_share >= SHOWN_SHARE for policy in decision.policies)
    rows = [["", "score", *map(metric_title, metrics), "better in", "worse in", "chosen in"]]
    if has_failures:
        rows[0].append("fails in")
    for policy in sorted(decision.policies, key=lambda policy: (policy.name != RECOMMENDED, -policy.score)):
        is_incumbent = policy.name == decision.incumbent
        row = [policy.name, "incumbent" if is_incumbent else change_words(policy.gain)]
        row += [metric_cell(name, policy.metrics[name]) for name in metrics]
        row += ["", ""] if is_incumbent else [f"{policy.better_share:.0%}", f"{policy.worse_share:.0%}"]
        row.append("" if policy.name == RECOMMENDED else f"{policy.recommended_share:.0%}")
        rows.append([*row, f"{policy.failure_share:.1%}"] if has_failures else row)
    above = ["expected" if heading in ("better in", "worse in") else "" for heading in rows[0]]
    return [line.rstrip() for line in aligned([above, *rows])]


def _table_note(decision: Decision) -> str:
    note = "Metrics are means. The score is a geometric mean, so a slow link counts as much as a fast one."
    if any(policy.failure_share >= SHOWN_SHARE for policy in decision.policies):
        note += " A failure has no metrics, and scores a tenth of the best."
    if decision.gain.interval:
        note += (
            f" Intervals are 95%, and include the model's error on {decision.validation_scenarios:,} other scenarios."
        )
    return note


def _group_table(title: str, heading: str, groups: list[Group], decision: Decision) -> list[str]:
    if not groups:
        return []
    metrics = list(decision.changes)[: SHOWN_METRICS // 2]
    is_by_scheme = groups is decision.switches
    has_unanswered = any(group.unanswered_share for group in groups)
    rows = [[heading, "share", "gain", *map(metric_title, metrics)]]
    for group in groups:
        row = [_printable(group.name), _share_cell(group.share), gain_words(group.gain) if group.schemes else "-"]
        for name in metrics:
            row.append(f"{metric_cell(name, group.before.get(name))} → {metric_cell(name, group.after.get(name))}")
        rows.append(row)
    if has_unanswered:
        cells = ["unanswered", *(f"{group.unanswered_share:.0%}" for group in groups)]
        rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
    lines = aligned(rows)
    if not is_by_scheme:
        cells = ["chosen", *map(_mix_words, groups)]
        lines = [f"{line}  {cell}".rstrip() for line, cell in zip(lines, cells, strict=True)]
    return [f"{title}:", *(f"  {line}" for line in lines)]


def _printable(name: str) -> str:
    """A user's text must not move the terminal's cursor."""
    return "".join(letter if letter.isprintable() else " " for letter in name)


def _share_cell(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _mix_words(group: Group) -> str:
    commonest = list(group.schemes.items())[:SHOWN_SCHEMES]
    return ", ".join(f"{scheme} {share:.0%}" for scheme, share in commonest if share >= 0.005)


def _rule_lines(decision: Decision) -> list[str]:
    rule = decision.short_rule
    if rule is None:
        return []
    single = f"{scheme_name(rule.single_scheme)} for every session keeps {percent(rule.single_kept_share)} of the gain."
    if len(rule.branches) == 1:
        return [f"{single} No short rule does clearly better."]
    width = max(len(branch.scheme) for branch in rule.branches)
    lines = [
        f"  {branch.scheme:<{width}}  {branch.share:>4.0%}  {describe(decision.space, branch.box)}"
        for branch in rule.branches
    ]
    if rule.single_kept_share > 0:
        return [f"{single} This short rule keeps {percent(rule.kept_share)}:", *lines]
    return [f"This short rule keeps {percent(rule.kept_share)} of the gain:", *lines]


def _wrapped(paragraphs: list[str]) -> list[str]:
    return [line for text in paragraphs for line in textwrap.wrap(text, TEXT_WIDTH, break_on_hyphens=False)]
