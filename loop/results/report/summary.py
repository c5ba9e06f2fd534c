"""The top of the page, which can go to a manager: what was compared, what to use where, and how sure that is."""

import math
from typing import NamedTuple

import numpy as np

from emulators.registry import SIMULATOR
from loop.core.accuracy import estimate_share
from loop.core.meaning import shortfall, simulated_words, throughput_cost_words
from loop.core.score import NEAR_TIE, THROUGHPUT
from loop.core.settings import Settings
from loop.engine.nothing_found import TOO_FEW_RUNS
from loop.engine.status import Status
from loop.results.decision.summary import RECOMMENDED, Branch, Confirmation, Decision, Policy, Unknown
from loop.results.decision.text import change_words, confirmation_words, gain_words, side_effect_words, unknown_words
from loop.results.explanation.explain import Explanation
from loop.results.explanation.text import share_words, truth_words
from loop.results.explanation.trees import holds
from loop.results.report.explorer import leading_metrics
from loop.results.status_text import failure_words, sim_error_words
from loop.storage.snapshot import Snapshot
from scenarios.network import VIDEO
from scenarios.wording import (
    SCHEME_NOTES,
    amount,
    axis_title,
    counted,
    describe,
    duration,
    joined,
    percent,
    roughly,
    scheme_name,
    term,
)

SHOWN_RULES = 2
SHOWN_CHANGES = 3
WORTHWHILE_GAIN = math.log(1.01)
SHOWN_EVENT_CHANGE = 0.02
SHOWN_FAILURE_SHARE = 0.0005


class Tile(NamedTuple):
    title: str
    figure: str
    detail: str


class Place(NamedTuple):
    """A branch of the short rule, and how its scheme did on the validation scenarios inside it."""

    where: str
    scheme: str
    share: str
    best_share: str
    regret: str
    basis: str


class Table(NamedTuple):
    headings: list[str]
    rows: list[tuple[str, str, list[str]]]  # a scheme, its title and its cells


class Summary(NamedTuple):
    headline: str
    notices: list[str]  # what a reader must know before believing the rest
    confirmations: list[str]
    compared: str
    conditions: str
    best_means: str
    tiles: list[Tile]
    places: list[Place]
    rule_words: str
    candidate_words: str
    policies: Table | None
    switches: Table | None  # who gains
    costs: list[str]
    sureness: list[str]
    unknowns: list[str]  # conditions that the sessions do not give


def summary_of(study: Snapshot, status: Status, decision: Decision | None, explanation: Explanation | None) -> Summary:
    settings = study.settings
    # Where no boundary was found, only a gain that validation has proven is worth a rule.
    gain = decision if decision and _has_gain(decision, must_be_proven=explanation is None) else None
    is_about_throughput = gain is not None and THROUGHPUT in settings.label.needed_metrics
    throughput_cost = throughput_cost_words(status["throughput_share"]) if is_about_throughput else ""
    return Summary(
        headline=_headline(settings, status, decision, gain, explanation),
        notices=_notices(study, status, decision),
        confirmations=list(map(confirmation_words, decision.confirmations)) if decision else [],
        compared=_compared(settings),
        conditions=_conditions(settings),
        best_means=_best_means(settings, status),
        tiles=_tiles(settings, gain) if gain else [],
        places=[_place(study, branch) for branch in gain.short_rule.branches] if gain and gain.short_rule else [],
        rule_words=_rule_words(gain),
        candidate_words=_candidate_words(settings, explanation) if explanation else "",
        policies=_policies(decision, with_choice=gain is not None) if decision else None,
        switches=_switches(settings, gain) if gain else None,
        costs=list(filter(None, [*(_costs(settings, gain) if gain else []), throughput_cost, failure_words(status)])),
        sureness=_sureness(settings, status, decision),
        unknowns=unknown_words(decision) if decision else [],
    )


def unit_noun(settings: Settings) -> str:
    """What the study's shares count."""
    return "session" if settings.population else "network"


def _has_gain(decision: Decision, must_be_proven: bool) -> bool:
    return decision.gain.estimate >= WORTHWHILE_GAIN and (_is_proven(decision) or not must_be_proven)


def _is_proven(decision: Decision) -> bool:
    return decision.gain.interval is not None and decision.gain.interval[0] > 0


def _real_confirmation(decision: Decision | None) -> Confirmation | None:
    """Of those that were not simulated, that with the most runs."""
    real = [own for own in (decision.confirmations if decision else ()) if own.runs and own.emulator != SIMULATOR]
    return max(real, key=lambda own: own.runs, default=None)


def _worth_measuring(decision: Decision | None) -> list[Unknown]:
    return [unknown for unknown in (decision.unknowns if decision else ()) if unknown.worth >= WORTHWHILE_GAIN]


def _headline(
    settings: Settings,
    status: Status,
    decision: Decision | None,
    gain: Decision | None,
    explanation: Explanation | None,
) -> str:
    candidate = scheme_name(settings.label.candidate)
    if gain:
        incumbent, rise = scheme_name(gain.incumbent), change_words(gain.gain.estimate).lstrip("+")
        choosing = f"Choosing the scheme for each {unit_noun(settings)}"
        if real := _real_confirmation(gain):
            low, high = real.gain.interval or (-math.inf, math.inf)
            change = change_words(real.gain.estimate).lstrip("+-")
            if low > 0:
                return f"{choosing} scores {change} higher than {incumbent} alone, measured on {real.emulator}"
            if high < 0:
                return f"Keep {incumbent}: measured on {real.emulator}, the model's choice scores {change} lower"
            return f"The model's gain of {rise} over {incumbent} alone is not proven on {real.emulator}"
        if _is_proven(gain):
            return f"{choosing} scores {rise} higher than {incumbent} alone"
        return f"{choosing} may score {rise} higher than {incumbent} alone, but that is not proven"
    if explanation is None and (status["nothing_found"] or "").startswith(TOO_FEW_RUNS):
        return f"{TOO_FEW_RUNS} where {candidate} is best"
    if explanation is None:
        return f"No boundary was found for {candidate}" if status["nothing_found"] else "There is no answer yet"
    if decision and (unknowns := _worth_measuring(decision)):
        missing = term(unknowns[0].condition)[0]
        return f"Use {scheme_name(decision.incumbent)} throughout, unless you can measure the {missing}"
    if decision:
        return f"Use {scheme_name(decision.incumbent)} throughout: by the model, choosing gains under 1%"
    return f"{candidate} is the best choice in {share_words(explanation.yes_share)} of the {unit_noun(settings)}s"


def _notices(study: Snapshot, status: Status, decision: Decision | None) -> list[str]:
    notices = []
    if study.stopped is None:
        rounds = counted(status["rounds"], "round")
        notices.append(f"The study has not finished. This is how it stands after {rounds}, and it may still change.")
    elif status["stop_reason"] == "failures":
        notices.append(f"The study stopped early. {status['message']}")
    if status["nothing_found"]:
        notices.append(status["nothing_found"])
    if study.settings.traits.is_simulated and (real := _real_confirmation(decision)):
        notices.append(f"Only the gain was measured on {real.emulator}. Every other figure is simulated.")
    elif study.settings.traits.is_simulated:
        notices.append("Simulated only: every figure comes from a packet simulator, and none from real packets.")
    if decision and decision.unanswered_share:
        share = percent(decision.unanswered_share)
        notices.append(
            f"{share.capitalize()} of the sessions lie outside the studied range, and are in no figure here."
        )
    for unknown in _worth_measuring(decision):
        notices.append(
            f"{percent(unknown.share).capitalize()} of the sessions do not give the {term(unknown.condition)[0]}. "
            f"Measuring that would change the choice in {percent(unknown.change_share)} of them all, and the score by "
            f"{change_words(unknown.worth)}."
        )
    return notices


def _compared(settings: Settings) -> str:
    rule, traits = settings.label, settings.traits
    traffic = ""
    if traits.knows_networks:
        traffic = ", carrying a video call" if settings.workload == VIDEO else ", sending bulk data"
    if traits.is_simulated:
        where = "in a packet simulator"
    else:
        where = f"with real packets, on {settings.emulator}" if traits.knows_networks else "by your own program"
    rivals = joined([scheme_name(rival) for rival in rule.rivals])
    notes = [SCHEME_NOTES[scheme] for scheme in rule.schemes if scheme in SCHEME_NOTES]
    return " ".join([f"{scheme_name(rule.candidate)} against {rivals}{traffic}, measured {where}.", *notes])


def _conditions(settings: Settings) -> str:
    space = settings.space
    parts = [describe(space, {name: (axis.low, axis.high)}) for name, axis in space.axes.items()]
    parts += [f"{term(name)[0]} {amount(name, value)}" for name, value in space.fixed.items() if name != "workload"]
    left_out = " Some regions were left out." if settings.knowledge.leave_out else ""
    if settings.population:
        subject = settings.sessions.subject
        return f"{subject[0].upper()}{subject[1:]}, within {'; '.join(parts)}.{left_out}{_link_words(settings)}"
    return (
        f"Networks with {'; '.join(parts)}.{left_out} Shares and means are over an even spread of these, "
        f"so your own mix of networks may gain more or less.{_link_words(settings)}"
    )


def _link_words(settings: Settings) -> str:
    """What the statistics of generated links mean, if the study has any."""
    if not settings.has_generated_links:
        return ""
    return (
        " The links are generated: rate is their mean, rate variation is the standard deviation over that mean, "
        "and hold time is how long a rate lasts."
    )


def _best_means(settings: Settings, status: Status) -> str:
    has_limits = settings.label.has_floor or settings.label.require
    penalty = " A scheme that misses a limit scores at most half of the best." if has_limits else ""
    return status["best_means"] + penalty


def _tiles(settings: Settings, decision: Decision) -> list[Tile]:
    interval = decision.gain.interval
    sure = f"95% interval: {' to '.join(map(change_words, interval))}" if interval else "its error is not measured"
    tiles = [
        Tile("score, by the model" if decision.confirmations else "score", change_words(decision.gain.estimate), sure)
    ]
    incumbent, chosen = decision.policy(decision.incumbent), decision.policy(RECOMMENDED)
    for name, change in list(decision.changes.items())[:SHOWN_CHANGES]:
        old, new = incumbent.metrics[name], chosen.metrics[name]
        detail = f"in a typical {unit_noun(settings)}"
        if old is not None and new is not None:
            goes = "stays at" if _mean(name, old) == _mean(name, new) else f"goes from {_mean(name, old)} to"
            detail += f"; the mean {goes} {amount(name, new)}"
        tiles.append(Tile(term(name)[0], change_words(change), detail))
    events = {
        "misses a limit in": (incumbent.miss_share, chosen.miss_share),
        "fails in": (incumbent.failure_share, chosen.failure_share),
    }
    for title, (old_share, new_share) in events.items():
        if abs(new_share - old_share) >= SHOWN_EVENT_CHANGE:
            detail = f"of the {unit_noun(settings)}s, against {old_share:.0%} for {scheme_name(incumbent.name)} alone"
            tiles.append(Tile(title, f"{new_share:.0%}", detail))
    return tiles


def _place(study: Snapshot, branch: Branch) -> Place:
    space, rule, validation = study.settings.space, study.settings.label, study.ledger.complete_validation()
    inside = validation[holds(space, branch.box, validation.codes)]
    where = describe(space, branch.box) if branch.box else "everywhere"
    if not len(inside):
        return Place(where, branch.scheme, percent(branch.share), "–", "–", "not checked")
    regrets = rule.regrets(inside.measurements)[:, rule.schemes.index(branch.scheme)]
    return Place(
        where=where,
        scheme=branch.scheme,
        share=percent(branch.share),
        best_share=roughly(estimate_share(regrets == 0, inside.weights).estimate),
        regret=percent(shortfall(float(np.average(regrets, weights=inside.weights)))),
        basis=f"going by {len(inside):,} checked",
    )


def _rule_words(decision: Decision | None) -> str:
    if not (decision and decision.short_rule):
        return ""
    role = "" if decision.is_incumbent_given else ", the best single scheme"
    rest = " The whole gain needs the full model." if decision.short_rule.kept_share < 0.99 else ""
    return (
        f"This short rule keeps {percent(decision.short_rule.kept_share)} of the gain over "
        f"{scheme_name(decision.incumbent)}{role}.{rest}"
    )


def _candidate_words(settings: Settings, explanation: Explanation) -> str:
    rules = explanation.rules.rules[:SHOWN_RULES]
    places = "; and with ".join(
        f"{describe(settings.space, rule.box)} ({truth_words(rule)})" for rule in rules if rule.box
    )
    return (
        f"{scheme_name(settings.label.candidate)} is the best choice in {share_words(explanation.yes_share)} of the "
        f"{unit_noun(settings)}s{', chiefly with ' if places else ''}{places}."
    )


def _policies(decision: Decision, with_choice: bool) -> Table:
    metrics = leading_metrics(list(decision.policies[0].metrics), decision.rule)
    has_failures = any(policy.failure_share >= SHOWN_FAILURE_SHARE for policy in decision.policies)

    def row(policy: Policy) -> tuple[str, str, list[str]]:
        cells = ["baseline" if policy.name == decision.incumbent else change_words(policy.gain)]
        cells += [_mean(name, policy.metrics[name]) for name in metrics]
        if has_failures:
            cells.append(percent(policy.failure_share) if policy.failure_share >= SHOWN_FAILURE_SHARE else "0%")
        title = "Model's choice" if policy.name == RECOMMENDED else f"{scheme_name(policy.name)} alone"
        return policy.name, title, cells

    policies = [policy for policy in decision.policies if with_choice or policy.name != RECOMMENDED]
    headings = ["on average", "score", *map(axis_title, metrics), *(["fails in"] if has_failures else [])]
    return Table(headings, [row(policy) for policy in sorted(policies, key=lambda policy: -policy.score)])


def _switches(settings: Settings, decision: Decision) -> Table:
    metrics = list(decision.changes)[:SHOWN_CHANGES]
    rows = []
    for group in decision.switches:
        means = [f"{_mean(name, group.before[name])} → {_mean(name, group.after[name])}" for name in metrics]
        rows.append((group.name, scheme_name(group.name), [percent(group.share), gain_words(group.gain), *means]))
    first_headings = [f"from {scheme_name(decision.incumbent)} to", f"share of {unit_noun(settings)}s", "score"]
    return Table([*first_headings, *map(axis_title, metrics)], rows)


def _mean(metric: str, mean: float | None) -> str:
    return "–" if mean is None else amount(metric, mean, with_unit=False)


def _costs(settings: Settings, decision: Decision) -> list[str]:
    noun, incumbent = unit_noun(settings), scheme_name(decision.incumbent)
    sentences = []
    for sacrifice in decision.sacrifices:
        where = f", mostly with {describe(decision.space, sacrifice.where)}" if sacrifice.where else ""
        sentences.append(
            f"In {percent(sacrifice.share)} of the {noun}s, the higher score comes at a price: "
            f"{term(sacrifice.metric)[0]} is {change_words(sacrifice.change).lstrip('+-')} "
            f"{'higher' if sacrifice.change > 0 else 'lower'}{where}."
        )
    sentences += map(side_effect_words, decision.side_effects)
    if decision.loss_share:
        sentences.append(
            f"In {percent(decision.loss_share)} of the {noun}s, the advice can be expected to turn out over "
            f"{shortfall(NEAR_TIE):.0%} worse than {incumbent}."
        )
    return sentences


def _sureness(settings: Settings, status: Status, decision: Decision | None) -> list[str]:
    sentences, regret, share = [], status["regret"], status["best_scheme_accuracy"]
    if regret and share:
        least_share, most_share = share["interval"]
        least_regret, most_regret = map(shortfall, regret["interval"])
        sentences.append(
            f"The advice was checked on networks that the model never learned from. The advised scheme was the very "
            f"best in {share['estimate']:.0%} of them ({least_share:.0%} to {most_share:.0%}). On average it scored "
            f"{shortfall(regret['estimate']):.1%} below the best ({least_regret:.1%} to {most_regret:.1%}); that is "
            "its regret. Ranges are 95% intervals."
        )
    elif status["interval"]:
        low, high = status["interval"]
        sentences.append(
            f"On {counted(status['validation_scenarios'], 'network')} that it never learned from, the model was right "
            f"about {scheme_name(status['candidate'])} {status['balanced_accuracy']:.0%} of the time ({low:.0%} to "
            f"{high:.0%}, with 95% confidence), with wins and losses counted equally."
        )
    else:
        sentences.append("Nothing here has been checked on fresh networks, so it may be far off.")
    if settings.traits.is_simulated:
        sentences.append("The model's intervals leave out any difference between the simulator and real networks.")
    if sim_errors := sim_error_words(status):
        sentences.append(sim_errors)
    if decision and decision.unknowns:
        sentences.append("That check gave the model every condition, and the sessions do not give them all.")
    runs = counted(status["training_runs"] + status["validation_runs"], "run")
    spent = f", made in {duration(status['seconds'])}" if status["seconds"] else ""
    checks = f"; {status['validation_runs']:,} of them served to check it" if status["validation_scenarios"] else ""
    sentences.append(f"The study rests on {runs}{spent}{checks}.")
    if status["simulated_scenarios"]:
        sentences.append(simulated_words(status["simulated_scenarios"]))
    return sentences
