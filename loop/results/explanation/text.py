"""An explanation in sentences, for the terminal and the report."""

from typing import NamedTuple

import numpy as np

from loop.results.explanation.cause_text import cause_title, cause_words, evidence_words
from loop.results.explanation.effects import Dependence, PairEffect
from loop.results.explanation.explain import Explanation, NothingFound, Point
from loop.results.explanation.importance import Importance
from loop.results.explanation.surrogates import Rule
from scenarios.space import Space
from scenarios.wording import amount, counted, describe, percent, roughly, term

BARS = " ▁▂▃▄▅▆▇█"
SHOWN_PAIRS = 3
NEGLIGIBLE_SHARE = 0.005


class Section(NamedTuple):
    title: str
    lines: list[str]


def explanation_text(explanation: Explanation | NothingFound) -> str:
    if isinstance(explanation, NothingFound):
        return f"{explanation.nothing_found} There is nothing to explain.\n{explanation.meaning}"
    opening = f"By the model, {explanation.claim} in {share_words(explanation.yes_share)} of {explanation.subject}."
    blocks = [
        "\n".join([section.title, *(f"  {line}" for line in section.lines)])
        for section in sections(explanation).values()
    ]
    return "\n\n".join([f"{opening}\n{explanation.meaning}".strip(), *_causes(explanation), *blocks])


def _causes(explanation: Explanation) -> list[str]:
    space, rule = explanation.space, explanation.rule
    if rule is None:
        return []
    return [
        f"{cause_title(cause, space, rule)}\n  {cause_words(cause, space, rule)}\n  {evidence_words(cause, rule)}"
        for cause in explanation.causes
    ]


def share_words(share: float) -> str:
    """A small share gets a decimal, since 1% and 2% are far apart."""
    return f"{share:.1%}" if 0.001 <= share < 0.1 else percent(share)


def truth_words(rule: Rule) -> str:
    """How often a rule came true, if validation has tried it."""
    if rule.measured is None:
        return f"the model expects it in {percent(rule.chance)} of it, unchecked"
    checked = counted(rule.validation_scenarios, "validation network")
    return f"true in {roughly(rule.measured.estimate)} of it, going by {checked}"


def sections(explanation: Explanation) -> dict[str, Section]:
    space, claim, subject = explanation.space, explanation.claim, explanation.subject
    singles = [found for found in explanation.importance if len(found.features) == 1]
    pairs = [found for found in explanation.importance if len(found.features) == 2][:SHOWN_PAIRS]
    rules = [
        f"{describe(space, rule.box)}  ({percent(rule.share)} of {subject}; {truth_words(rule)})"
        for rule in explanation.rules.rules
    ]
    steps = [
        f"{term(s.feature)[0]} {amount(s.feature, s.before)} → {amount(s.feature, s.after)}: chance {s.chance:.0%}"
        + ("  ← this flips the choice" if s.flips else "")
        for s in explanation.ablation
    ]
    return {
        "importance": Section(
            f"What matters over {subject} (share of the variance, fANOVA)", _shares([*singles, *pairs])
        ),
        "local": Section(
            f"What matters around {_point(explanation.at, space)} (LPI)", _shares(explanation.local_importance)
        ),
        "ablation": Section(
            f"From there to {_point(explanation.to, space)}, strongest change first", steps or ["They are the same."]
        ),
        "dependence": Section(
            f"The chance that {claim}, along each feature (partial dependence, ± the models' spread)",
            [_dependence(curve, space) for curve in explanation.dependence],
        ),
        "pair": Section(
            "The strongest pair (two-feature ALE)",
            [_pair(explanation.pair, space)] if explanation.pair else ["There is none."],
        ),
        "rules": Section(
            f"Rules: {claim} if any holds (they agree with the model on {explanation.rules.agreement:.0%})",
            rules or ["No simple rule says so anywhere."],
        ),
        "formula": Section(
            f"Formula: {claim} where this is above 0 (it agrees on {explanation.formula.agreement:.0%})",
            [explanation.formula.expression],
        ),
    }


def _shares(importance: list[Importance]) -> list[str]:
    return [
        f"{found.share:>4.0%}  {' with '.join(term(name)[0] for name in found.features)}"
        + ("" if found.total is None else f" ({found.total:.0%} with its interactions)")
        for found in importance
        if max(found.share, found.total or 0) >= NEGLIGIBLE_SHARE
    ] or ["Nothing does."]


def _point(point: Point, space: Space) -> str:
    conditions = ", ".join(f"{term(name)[0]} {amount(name, point.values[name])}" for name in space.varying)
    return f"[{conditions}: chance {point.chance:.0%}]"


def _value(space: Space, name: str, code: float) -> str:
    return amount(name, space.varying[name].values(np.array([code]))[0])


def _dependence(curve: Dependence, space: Space) -> str:
    bars = "".join(BARS[1 + round(mean * (len(BARS) - 2))] for mean in curve.mean)
    ends = [f"{curve.mean[i]:.0%} at {_value(space, curve.feature, curve.grid[i])}" for i in (0, -1)]
    name = f"  where {describe(space, curve.where)}" if curve.where else term(curve.feature)[0]
    return f"{name}: {ends[0]} {bars} {ends[1]}, ±{np.mean(curve.spread):.0%}"


def _pair(pair: PairEffect, space: Space) -> str:
    effects = np.array(pair.effects)

    def place(flat_index: "np.intp") -> str:
        cell = np.unravel_index(flat_index, effects.shape)
        named = zip(pair.features, pair.grids, cell, strict=True)
        return f"{effects[cell]:+.0%} at " + " with ".join(
            f"{term(n)[0]} {_value(space, n, grid[i])}" for n, grid, i in named
        )

    return f"Beyond what each does alone: {place(effects.argmax())}; {place(effects.argmin())}."
