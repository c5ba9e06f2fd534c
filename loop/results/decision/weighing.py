"""Weighs each single scheme against the recommended choice, over some sessions."""

import math
from functools import cached_property

import numpy as np

from loop.core.score import NEAR_TIE, Labels
from loop.core.threads import single_threaded_algebra
from loop.learning.surrogates.scheme_model import SchemeModel
from loop.results.decision.expectations import expectations_of
from loop.results.decision.model_error import ModelError
from loop.results.decision.short_rule import policy_tree
from loop.results.decision.summary import (
    RECOMMENDED,
    Branch,
    Decision,
    Gain,
    Group,
    Policy,
    Sacrifice,
    ShortRule,
    Unknown,
)
from loop.results.sessions import Sessions, own_sessions
from loop.results.unknowns import draws_of
from loop.storage.snapshot import Findings, Snapshot
from scenarios.checked import fold
from scenarios.errors import InputError, located, require_known
from scenarios.features import Floats, Mask
from scenarios.population import Population, thinned
from scenarios.region import Box

MAX_NETWORKS = 100_000  # that the model is asked about; a larger table is sampled, and the interval allows for that
CLEAR_CHANGE = math.log(1.1)
MIN_SHARE = 0.005
MIN_GAIN = 0.001
MIN_DESCRIBED_SHARE = 0.6


@single_threaded_algebra()
def decision_of(
    study: Snapshot, findings: Findings, sessions: Sessions | None = None, incumbent: str | None = None
) -> Decision:
    """By default for the study's own population or space, and against the best single scheme."""
    settings, model = study.settings, scheme_model_of(findings)
    sessions = sessions or own_sessions(settings)
    if incumbent is not None:
        with located("--incumbent"):
            require_known("scheme", [fold(incumbent)], settings.label.schemes)
    error = ModelError.of(model, study.ledger.complete_validation())
    scales = _Scales(model, error, sessions, incumbent and fold(incumbent))
    return Decision(
        space=settings.space,
        rule=settings.label,
        emulator=settings.emulator,
        subject=sessions.subject,
        sessions=sessions.count,
        unanswered_share=sessions.unanswered_share,
        outside=sessions.outside,
        incumbent=settings.label.schemes[scales.incumbent],
        is_incumbent_given=incumbent is not None,
        policies=scales.policies(),
        gain=scales.gains[scales.incumbent],
        validation_scenarios=error.scenarios if error else 0,
        changes=scales.changes(),
        loss_share=scales.loss_share(),
        switches=scales.switches(),
        sacrifices=scales.sacrifices(),
        groups=scales.groups(),
        short_rule=scales.short_rule(),
        unknowns=scales.unknowns(),
    )


def scheme_model_of(findings: Findings) -> SchemeModel:
    model = findings.required_model().schemes
    if model is None:
        raise InputError(f"{findings.folder}: a decision needs measurements of every scheme, and the study has too few")
    return model


class _Scales:
    """The model's expectations for the sessions, or for a sample of them, and every average that is taken of those."""

    def __init__(self, model: SchemeModel, error: ModelError | None, sessions: Sessions, incumbent: str | None) -> None:
        self._error, self._sessions, self._rule = error, sessions, model.rule
        self._metric_names = [scale.name for scale in model.scales]
        everyone = sessions.population
        affordable = int(MAX_NETWORKS / draws_of(everyone.codes).mean())
        self._rows, weights = thinned(everyone.weights, affordable)
        self._is_sample = sessions.count is None or len(self._rows) < len(everyone)
        self._population = Population(everyone.space, everyone.codes[self._rows], weights, everyone)
        self._shares = self._population.shares
        self._expected = expectations_of(model, everyone[self._rows])
        self._all = np.ones(len(self._rows), bool)
        self.gains = [self._gain(scheme, self._all) for scheme in range(len(model.rule.schemes))]
        best_single = int(np.argmin([gain.estimate for gain in self.gains]))
        self.incumbent = model.rule.schemes.index(incumbent) if incumbent else best_single

    def policies(self) -> list[Policy]:
        singles = [
            self._policy(name, self._everywhere(scheme), self.gains[scheme].estimate)
            for scheme, name in enumerate(self._rule.schemes)
        ]
        return [*singles, self._policy(RECOMMENDED, self._expected.chosen, 0.0)]

    def changes(self) -> dict[str, float]:
        return {name: float(self._shares @ self._log_ratios(name)) for name in self._rule.weights}

    def loss_share(self) -> float | None:
        if self._error is None:
            return None
        gains, scales = self._expected.leads[:, self.incumbent], self._error_scales[:, self.incumbent]
        return float(self._shares @ self._error.chances_below(-NEAR_TIE, gains, scales))

    def switches(self) -> list[Group]:
        chosen = self._expected.chosen
        others = [scheme for scheme in np.unique(chosen).tolist() if scheme != self.incumbent]
        groups = [self._group(self._rule.schemes[scheme], chosen == scheme) for scheme in others]
        return sorted(groups, key=lambda group: -group.share)

    def groups(self) -> list[Group]:
        if self._sessions.group_of is None:
            return []
        group_of = self._sessions.group_of[self._rows]
        return [self._group(self._sessions.group_names[index], group_of == index) for index in np.unique(group_of)]

    def sacrifices(self) -> list[Sacrifice]:
        found = []
        for name, weight in self._rule.weights.items():
            log_ratios = self._log_ratios(name)
            is_worse = np.sign(weight) * log_ratios < -CLEAR_CHANGE
            if (share := float(self._shares @ is_worse)) >= MIN_SHARE:
                change = float(self._shares[is_worse] @ log_ratios[is_worse]) / share
                found.append(Sacrifice(name, share, change, self._place_of(is_worse)))
        return found

    def short_rule(self) -> ShortRule | None:
        gains = self._expected.scores - self._expected.scores[:, self.incumbent, None]
        whole_gain = self._shares @ self._expected.of_chosen(gains)
        if whole_gain < MIN_GAIN:
            return None
        leaves = policy_tree(self._population, gains)
        kept_gain = sum(self._shares[leaf.holds] @ gains[leaf.holds, leaf.action] for leaf in leaves)
        schemes = self._rule.schemes
        branches = [Branch(leaf.box, schemes[leaf.action], float(self._shares @ leaf.holds)) for leaf in leaves]
        return ShortRule(branches, min(float(kept_gain / whole_gain), 1.0))

    def unknowns(self) -> list[Unknown]:
        return []

    def _gain(self, scheme: int, members: Mask) -> Gain:
        """Of the recommended choice over one scheme, for some of the sessions."""
        shares = self._shares[members] / self._shares[members].sum()
        gains = self._expected.gains[members, scheme]
        mean = float(shares @ gains)
        if self._error is None:
            return Gain(mean, None)
        weighted_scales = shares * self._error_scales[members, scheme]
        correction = self._error.correction(scheme, self._expected.networks[members], weighted_scales)
        sampling_variance = float(np.sum((shares * (gains - mean)) ** 2)) if self._is_sample else 0.0
        estimate, reach = mean + correction.shift, correction.reach(sampling_variance)
        return Gain(estimate, (estimate - reach, estimate + reach))

    @cached_property
    def _error_scales(self) -> Floats:
        return self._error.scale(self._expected) if self._error else np.zeros_like(self._expected.leads)

    def _policy(self, name: str, schemes: Labels, lag: float) -> Policy:
        """`schemes` is its choice for each session, and `lag` how far its score lies below the recommended one's."""
        expected, shares, rows = self._expected, self._shares, np.arange(len(schemes))
        gains = expected.scores[rows, schemes] - expected.scores[:, self.incumbent]
        return Policy(
            name=name,
            score=float(shares @ expected.of_chosen(expected.scores)) - lag,
            metrics=self._mean_metrics(schemes, self._all),
            failure_share=float(shares @ expected.failure_chances[rows, schemes]),
            miss_share=float(shares @ expected.miss_chances[rows, schemes]),
            recommended_share=float(shares @ (schemes == expected.chosen)),
            gain=self.gains[self.incumbent].estimate - lag,
            better_share=float(shares @ (gains > NEAR_TIE)),
            worse_share=float(shares @ (gains < -NEAR_TIE)),
        )

    def _group(self, name: str, members: Mask) -> Group:
        share, chosen = float(self._shares @ members), self._expected.chosen
        by_scheme = np.bincount(chosen[members], self._shares[members]) / share
        return Group(
            name=name,
            share=share,
            gain=self._gain(self.incumbent, members),
            schemes={self._rule.schemes[s]: float(by_scheme[s]) for s in np.argsort(-by_scheme) if by_scheme[s] > 0},
            before=self._mean_metrics(self._everywhere(self.incumbent), members),
            after=self._mean_metrics(chosen, members),
        )

    def _mean_metrics(self, schemes: Labels, members: Mask) -> dict[str, float | None]:
        rows = np.flatnonzero(members)
        failure_chances = self._expected.failure_chances[rows, schemes[rows]]
        weights = self._shares[rows] * (1 - failure_chances) * (failure_chances <= 0.5)
        if weights.sum() == 0:
            return dict.fromkeys(self._metric_names)
        means = weights @ self._expected.metrics[rows, :, schemes[rows]] / weights.sum()
        named = zip(self._metric_names, means.tolist(), strict=True)
        return {name: mean if math.isfinite(mean) else None for name, mean in named}

    def _log_ratios(self, metric: str) -> Floats:
        """For each session, after over before. It is 0 where the incumbent fails, and so has no metrics."""
        logs = self._expected.log_metrics[:, self._metric_names.index(metric)]
        log_ratios = np.nan_to_num(self._expected.of_chosen(logs) - logs[:, self.incumbent])
        return np.where(self._expected.failure_chances[:, self.incumbent] > 0.5, 0.0, log_ratios)

    def _place_of(self, members: Mask) -> Box | None:
        """The box that holds most of these sessions, if there is one in which they are far commoner than elsewhere."""
        share = self._shares @ members
        bar = (share + 0.5) / 2
        leaves = policy_tree(self._population, np.column_stack([np.zeros(len(members)), members - bar]))
        held = [self._shares @ (members & leaf.holds) * leaf.action for leaf in leaves]
        box = leaves[int(np.argmax(held))].box
        return box if box and max(held) >= MIN_DESCRIBED_SHARE * share else None

    def _everywhere(self, scheme: int) -> Labels:
        return np.full(len(self._rows), scheme)
