"""Every explanation of a study's model, or of its AutoML's search."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from loop.core.examples import Examples
from loop.core.knowledge import box_of
from loop.core.meaning import meaning_of_best, throughput_cost_words
from loop.core.rounds import Record
from loop.core.score import LabelRule
from loop.core.states import Role
from loop.core.threads import single_threaded_algebra
from loop.engine.nothing_found import why_nothing_was_found
from loop.results.explanation.causes import Cause, find_causes
from loop.results.explanation.effects import Dependence, PairEffect, pair_effect, partial_dependence
from loop.results.explanation.importance import (
    AblationStep,
    Importance,
    ablation_path,
    functional_anova,
    local_importance,
)
from loop.results.explanation.search_history import search_subject, trials_of
from loop.results.explanation.subject import Subject
from loop.results.explanation.surrogates import Formula, RuleList, formula, rule_list
from loop.storage.snapshot import Findings, Snapshot, read_whole
from scenarios.checked import fold_keys
from scenarios.errors import InputError, located
from scenarios.features import Floats, Range, texts_of
from scenarios.links import Recording
from scenarios.network import Value, may_be_generated
from scenarios.sessions import MAHIMAHI_PIE, has_only_mahimahis_pie
from scenarios.space import Space
from scenarios.trace_names import short_name
from scenarios.trace_sessions import run_length_s
from scenarios.vocabulary import value_named
from scenarios.wording import round_code, scheme_name

SHOWN_FEATURES = 6


class Point(Record):
    values: dict[str, Value]
    chance: float


class Explanation(Record):
    """`claim` is what the chances are of. Boxes and grids are in the codes of `features`."""

    claim: str
    meaning: str  # of "best"
    features: dict[str, Any]
    subject: str = "the space"  # what the shares are of
    yes_share: float  # the mean chance
    importance: list[Importance]
    at: Point
    local_importance: list[Importance]
    to: Point
    ablation: list[AblationStep]
    dependence: list[Dependence]
    pair: PairEffect | None
    rules: RuleList
    formula: Formula
    rule: LabelRule | None = None  # of a study; the AutoML's search has none, and no causes
    causes: tuple[Cause, ...] = ()

    @property
    def space(self) -> Space:
        return Space(self.features)


class NothingFound(Record):
    """In place of an explanation, which would only describe noise."""

    nothing_found: str
    meaning: str


@single_threaded_algebra()
def explain(
    folder: str | Path, at: Mapping[str, Any] | None = None, to: Mapping[str, Any] | None = None, automl: bool = False
) -> Explanation | NothingFound:
    """`at` is the network to explain, and `to` where the ablation path leads. What `to` leaves out is as in `at`."""
    if automl:
        trials = [trial for _, trial in trials_of(Snapshot.of(folder))]
        return _explain(search_subject(trials), "the setting is in the better half", "", at, to)
    return explain_study(*read_whole(folder), at, to)


def explain_study(
    study: Snapshot, findings: Findings, at: Mapping[str, Any] | None = None, to: Mapping[str, Any] | None = None
) -> Explanation | NothingFound:
    settings, last = study.settings, study.last_round
    meaning = f"{meaning_of_best(settings.label)} {throughput_cost_words(last.throughput_share if last else None)}"
    if why := why_nothing_was_found(study):
        return NothingFound(nothing_found=why, meaning=meaning.strip())
    if last and last.accuracy is None:
        meaning = f"{meaning.strip()} The model's accuracy has not been measured, so all this may be wrong."
    model = findings.required_model().in_single_precision()
    subject = Subject(settings.space, model.candidate_chances, settings.domain)
    claim = f"{scheme_name(settings.label.candidate)} is best"
    explanation = _explain(subject, claim, meaning.strip(), at, to, study.ledger.examples(Role.VALIDATION))
    causes = find_causes(model, study.ledger, *subject.to_fit)
    return explanation.model_copy(update={"rule": settings.label, "causes": tuple(causes)})


def _explain(
    subject: Subject,
    claim: str,
    meaning: str,
    at: Mapping[str, Any] | None,
    to: Mapping[str, Any] | None,
    validation: Examples | None = None,
) -> Explanation:
    with located("--at"):
        start = point_of(subject.space, at or {}, _typical(subject, True))
    with located("--to"):
        end = point_of(subject.space, to, start) if to else _typical(subject, bool(subject(start) < 0.5))
    importance = functional_anova(subject)
    singles = [found.features[0] for found in importance if len(found.features) == 1]
    pairs = [found.features for found in importance if len(found.features) == 2]
    at_point, to_point = (
        Point(values=dict(subject.space.scenarios(codes[None])[0]), chance=float(subject(codes)))
        for codes in (start, end)
    )
    return Explanation(
        claim=claim,
        meaning=meaning,
        features=subject.space.dump(),
        subject="the sessions" if subject.domain and subject.domain.population else "the space",
        yes_share=np.mean([subject.to_fit.chances, subject.to_check.chances]),
        importance=importance,
        at=at_point,
        local_importance=local_importance(subject, start),
        to=to_point,
        ablation=ablation_path(subject, start, end),
        dependence=[curve for name in singles[:SHOWN_FEATURES] for curve in partial_dependence(subject, name)],
        pair=pair_effect(subject, *pairs[0]) if pairs else None,
        rules=rule_list(subject, validation),
        formula=formula(subject),
    )


def _typical(subject: Subject, is_yes: bool) -> Floats:
    """Of the points with a clear answer, that nearest to their middle."""
    codes = subject.to_fit.codes
    chances = subject.to_fit.chances * (1 if is_yes else -1)
    clear = codes[chances >= np.quantile(chances[chances >= min(0.5 if is_yes else -0.5, chances.max())], 0.5)]
    inputs = subject.space.encode(clear)
    nearest = clear[np.linalg.norm(inputs - inputs.mean(axis=0), axis=1).argmin()]
    return np.array([round_code(axis, code) for axis, code in zip(subject.space.axes.values(), nearest, strict=True)])


def _with_trace_placed(space: Space, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A trace is one of the study's by its file's name. To a study of generated links, it is the nearest statistics."""
    if "trace" not in given:
        return given
    trace = str(given["trace"])
    if "trace" in space.features or not may_be_generated(space.features):
        named = [own for own in texts_of(space.features.get("trace")) if short_name(own) == short_name(trace)]
        return {**given, "trace": named[0]} if len(named) == 1 else given
    statistics = Recording.named(trace).statistics(run_length_s(space.features))._asdict()
    ranges = {name: own for name, own in space.varying.items() if name in statistics and isinstance(own, Range)}
    nearest = {name: float(np.clip(statistics[name], own.low, own.high)) for name, own in ranges.items()}
    return nearest | {name: value for name, value in given.items() if name != "trace"}


def point_of(space: Space, given: Mapping[str, Any], rest: Floats) -> Floats:
    """The codes of the network that a user gives. What it leaves out is as in `rest`."""
    given = _with_trace_placed(space, fold_keys(given))
    if value_named("queue", given.get("queue")) == "pie" and has_only_mahimahis_pie(space.features):
        given = {**given, "queue": MAHIMAHI_PIE}
    box = box_of(space, {name: value for name, value in given.items() if name not in space.fixed})
    for name, (code, _) in box.items():
        low, high = space.studied(name)
        if not low <= code <= high:
            raise InputError(f"{name} is {code:g}, outside the studied {low:g} to {high:g}")
    return np.array([box[name][0] if name in box else code for name, code in zip(space.varying, rest, strict=True)])
