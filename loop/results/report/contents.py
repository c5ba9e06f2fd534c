"""Everything that a report shows of a study. Each part is worked out when it is first wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from loop.core.states import Role
from loop.core.threads import in_threads
from loop.learning.surrogates.scheme_model import FEW_VALUES
from loop.results.decision.summary import Decision
from loop.results.decision.weighing import decision_of
from loop.results.explanation.explain import Explanation, explain_study, point_of
from loop.results.report import curves, maps, samples
from loop.results.report.cause_cards import CauseCard, cause_card
from loop.results.report.figures import Figure, panels
from loop.results.report.sampling import RoundStory, round_stories
from loop.storage.snapshot import Findings, Snapshot
from scenarios.checked import listed
from scenarios.errors import InputError, located, require_known
from scenarios.features import Range
from scenarios.sampling import sample
from scenarios.wording import round_code

MAPPED_FEATURES = 8  # the most important; each pair of them gets a saved map
OPENING_FEATURES = 3  # from which the first map's axes are taken
MIDDLE_SAMPLE = 501
ALE_TITLE = "effect on the vote"


@dataclass(frozen=True)
class Contents:
    study: Snapshot
    findings: Findings
    at: Mapping[str, Any] | None
    axes: Sequence[str]
    incumbent: str | None

    def __post_init__(self) -> None:
        with located("--incumbent"):
            require_known("scheme", listed(self.incumbent or ()), self.study.settings.label.schemes)
        with located("--map"):
            require_known("feature", self.axes, self.study.settings.space.varying)
            if len(self.axes) not in (0, 2):
                raise InputError("name two different features, as ACROSS,UP")

    def work_out(self) -> None:
        """The costly parts, side by side. They share nothing, and NumPy and `sim` let go of the interpreter's lock."""
        in_threads(lambda part: getattr(self, part), ("causes", "decision", "rounds"))

    @cached_property
    def explanation(self) -> Explanation | None:
        explained = explain_study(self.study, self.findings, self.at) if self.findings.model else None
        return explained if isinstance(explained, Explanation) else None

    @cached_property
    def decision(self) -> Decision | None:
        model = self.findings.model
        return decision_of(self.study, self.findings, incumbent=self.incumbent) if model and model.schemes else None

    @cached_property
    def ranked_features(self) -> list[str]:
        """The most important first."""
        if self.explanation is None:
            return list(self.study.settings.space.varying)
        return [found.features[0] for found in self.explanation.importance if len(found.features) == 1]

    @cached_property
    def opening(self) -> maps.Slice:
        """Unless the user says otherwise, through a typical network in which the candidate wins, or a middling one."""
        settings = self.study.settings
        if self.explanation:
            network = settings.space.codes([self.explanation.at.values])[0]
        else:
            drawn = sample(settings.domain, MIDDLE_SAMPLE, np.random.default_rng(0))
            medians = np.quantile(drawn, 0.5, axis=0, method="lower").tolist()
            middle = np.array(list(map(round_code, settings.space.axes.values(), medians)))
            with located("--at"):
                network = point_of(settings.space, self.at or {}, middle)
        # A feature with few values gives a map of a few bands, which the bar under its field shows as well.
        leading = self.ranked_features[:OPENING_FEATURES]
        names = self.axes or sorted(leading, key=lambda name: _has_few_values(settings.space.axes[name]))[:2]
        return maps.Slice(network, across=names[0], up=names[-1])

    @cached_property
    def causes(self) -> list[CauseCard]:
        if self.explanation is None:
            return []
        return [
            cause_card(cause, self.findings.required_model(), self.study.ledger) for cause in self.explanation.causes
        ]

    @cached_property
    def rounds(self) -> list[RoundStory]:
        return round_stories(self.study)

    @property
    def last_sampling_round(self) -> RoundStory | None:
        sampling = [story for story in self.rounds if story.regions or len(story.codes)] or self.rounds
        return sampling[-1] if sampling else None

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """Those that stand alone, by name."""
        settings, ledger, figures = self.study.settings, self.study.ledger, {}
        for number, card in enumerate(self.causes, 1):
            figures[f"cause-{number}"] = card.curve
            if card.timeline:
                figures[f"cause-{number}-run"] = card.timeline
        rounds = [past for past in self.study.rounds if past.rule == settings.label]
        if any(past.accuracy for past in rounds):
            figures["accuracy"] = curves.accuracy_figure(rounds, settings.stop.target)
        if tradeoff := samples.tradeoff_figure(ledger):
            figures["tradeoff"] = tradeoff
        if len(training := ledger.examples(Role.TRAINING)):
            figures["samples"] = samples.parallel_figure(settings.space, training, settings.label.candidate)
        if self.explanation and self.explanation.pair:
            figures["pair"] = maps.pair_figure(settings.space, self.explanation.pair, self.explanation.claim)
        return figures

    def ale_panels(self, stories: Sequence[RoundStory]) -> dict[str, Figure]:
        figures = {}
        for column, (name, feature) in enumerate(self.study.settings.space.varying.items()):
            history = [
                (story.past.number, curve, story.sampled)
                for story in stories
                for curve in story.past.curves
                if curve.feature == name
            ]
            drawn = {story.past.number: story.codes[:, column] for story in stories}
            if history:
                figures[f"ale-{name}"] = curves.ale_panel(name, feature, history, ALE_TITLE, drawn)
        return figures

    def dependence_panels(self) -> dict[str, Figure]:
        dependence = self.explanation.dependence if self.explanation else []
        return {
            f"dependence-{name}": curves.dependence_panel(
                self.study.settings.space, [curve for curve in dependence if curve.feature == name]
            )
            for name in dict.fromkeys(curve.feature for curve in dependence)
        }

    def main_map(self) -> Figure:
        model = self.findings.required_model()
        if len(model.space.varying) < 2:
            raise InputError(f"{self.study.folder}: a map needs two features that vary, and the study has one")
        return maps.winner_map(model, self.study.settings.domain, self.opening)

    def saved_figures(self) -> dict[str, Figure]:
        """For a paper: panels are joined, the rounds give way to the last, and every pair of features has its map."""
        figures, last = dict(self.figures), self.last_sampling_round
        for name, own in (("ale", self.ale_panels([last] if last else [])), ("dependence", self.dependence_panels())):
            if own:
                figures[name] = panels(list(own.values()))
        if self.explanation:
            model, domain = self.findings.required_model(), self.study.settings.domain
            for across, up in combinations(self.ranked_features[:MAPPED_FEATURES], 2):
                plane = self.opening._replace(across=across, up=up)
                figures[f"winner-{across}-{up}"] = maps.winner_map(model, domain, plane)
        return figures


def _has_few_values(axis: Range) -> bool:
    return axis.integer and axis.high - axis.low < FEW_VALUES
