"""The surrogate of every scheme: its expected regret, its chances to win, to miss a limit and to fail, and its metrics.

One neural ensemble learns them all together (multi-task learning; Caruana, 1997). `scheme_training` fits it. Regret is
often exactly 0, so it is modelled as a hurdle (Cragg, 1971): the chance of not being best, times the regret then.
The report's script `model.js` evaluates the same model in the browser, so a change here needs one there.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from loop.core.measurements import Measurements
from loop.core.score import DELAY, FAILURE_PENALTY, MISS_PENALTY, THROUGHPUT, LabelRule
from loop.core.threads import in_blocks
from loop.learning.surrogates.kernel_expansion import directions
from loop.learning.surrogates.neural_ensemble import Array, NeuralEnsemble
from scenarios.features import Floats, Mask, Range
from scenarios.space import Space

LOG_SHORTFALL_LIMITS = (-8, 8)
PIECE_CENTRES = (-1.3, -0.4, 0.4, 1.3)
FEW_VALUES = 8
TYPICAL_WEIGHT = 0.4
REFERENCES = {THROUGHPUT: ("rate_mbps", 1.0, 0.0), DELAY: ("delay_ms", 0.0, 0.5)}


class Heads(NamedTuple):
    """The network's outputs, as views. Each is (..., schemes), unless it says otherwise."""

    shortfalls: Array  # the logarithm of the expected regret if the scheme is not the best, over the regret scale
    winners: Array  # (..., schemes + 1): logits; the last is for no scheme qualifying
    misses: Array  # log odds
    failures: Array  # log odds
    metrics: Array  # (..., metrics × schemes), as MetricScale encodes them

    @staticmethod
    def split(outputs: Array, schemes: int) -> "Heads":
        return Heads(*np.split(outputs, np.cumsum([schemes, schemes + 1, schemes, schemes]), axis=-1))


class MetricScale(NamedTuple):
    """Turns a metric into a target of about unit size, and back.

    The inverse hyperbolic sine is a logarithm above the knee, and takes zero and negative values as well.
    """

    name: str
    is_relative: bool  # to what the network allows: the link's rate for throughput, and the path's delay for delay
    knee: float
    means: list[float]  # for each scheme
    deviation: float
    lowest: list[float]  # predictions stay within what each scheme was seen to do
    highest: list[float]

    def encode(self, values: Floats, reference: Floats) -> Floats:
        return np.asarray((np.arcsinh(values / reference / self.knee) - self.means) / self.deviation)

    def decode(self, targets: Floats, reference: Floats) -> Floats:
        relative = self.knee * np.sinh(targets * self.deviation + self.means)
        return np.asarray(np.clip(relative, self.lowest, self.highest) * reference)


def reference_of(metric: str, is_relative: bool, space: Space, codes: Floats) -> Floats:
    """(rows, 1): what a metric is measured against, so that the network need not learn the obvious.

    A scenario outside the space counts as the nearest inside, as it does in the network's inputs.
    """
    feature, default, offset = reference_term(metric, is_relative)
    return space.column(feature, space.clipped(codes), default)[:, None] + offset


def reference_term(metric: str, is_relative: bool) -> tuple[str, float, float]:
    """The feature, the value that stands for it where the space lacks it, and an offset to add."""
    no_feature = ("", 1.0, 0.0)
    return REFERENCES.get(metric, no_feature) if is_relative else no_feature


def counted_features(space: Space) -> list[int]:
    """The columns of the counts with few values."""
    return [
        column
        for column, feature in enumerate(space.varying.values())
        if isinstance(feature, Range) and feature.integer and feature.high - feature.low < FEW_VALUES
    ]


def network_inputs(space: Space, codes: Floats, is_simulated: bool = False) -> Floats:
    """Each direction of the space at about unit variance, more views of them, and last a mark on simulated rows.

    Piecewise-linear encoding (Gorishniy and others, 2022) lets a network bend sharply. A count with few values gets an
    indicator for each, since one flow differs from two in kind.
    """
    positions = (space.encode(codes) - 0.5) @ directions(space) * np.sqrt(12)
    pieces = [np.clip(positions - centre, -0.5, 0.5) for centre in PIECE_CENTRES]
    axes, indicators = list(space.axes.values()), []
    for column in counted_features(space):
        low, high = axes[column].low, axes[column].high
        indicators.append(np.clip(codes[:, column].round(), low, high)[:, None] == np.arange(low, high + 1))
    return np.column_stack([positions, *pieces, *indicators, np.full(len(codes), float(is_simulated))])


class Forecast(NamedTuple):
    """What the ensemble expects. Each array is (rows, schemes), unless it says otherwise."""

    member_regrets: Floats  # (members, rows, schemes)
    member_chances: Floats  # (members, rows, schemes + 1): of being best, before calibration; the last is for none
    miss_chances: Floats
    failure_chances: Floats
    metrics: dict[str, Floats]  # typical values

    @property
    def regrets(self) -> Floats:
        return np.asarray(self.member_regrets.mean(axis=0))

    @property
    def chances(self) -> Floats:
        return np.asarray(self.member_chances.mean(axis=0))

    @property
    def is_failing(self) -> Mask:
        return self.failure_chances > 0.5

    @property
    def is_unfit(self) -> Mask:
        """Whether a scheme is likelier than not to fail or to miss a limit."""
        return self.miss_chances + self.failure_chances > 0.5

    @property
    def ranking(self) -> "np.typing.NDArray[np.intp]":
        """The schemes by expected score, except that the unfit come after the others, and the failing last."""
        return np.lexsort((self.regrets, self.is_unfit, self.is_failing), axis=-1)


@dataclass(frozen=True)
class SchemeModel:
    space: Space
    rule: LabelRule
    networks: NeuralEnsemble
    regret_scale: float
    highest_regrets: list[float]  # that each scheme was seen to have; where it never loses, a network may say anything
    scales: list[MetricScale]
    # What was never seen gets a chance of 0. For each scheme, whether it did so; then whether none ever qualified.
    has_missed: list[bool]
    has_failed: list[bool]
    has_lacked_winner: bool
    rows: int = 0  # that it has learned from
    has_seen_validation: bool = False  # then no model that has a vote on the label may start from it

    def in_single_precision(self) -> "SchemeModel":
        return replace(self, networks=self.networks.in_single_precision())

    def forecast(self, codes: Floats) -> Forecast:
        heads, schemes = self._heads(codes), len(self.has_failed)
        metric_targets = heads.metrics.mean(axis=0).reshape(len(codes), len(self.scales), schemes)
        metrics = {}
        for index, scale in enumerate(self.scales):
            reference = reference_of(scale.name, scale.is_relative, self.space, codes)
            metrics[scale.name] = scale.decode(metric_targets[:, index], reference)
        chances = self._chances(heads)
        shortfalls = self.regret_scale * np.exp(np.clip(heads.shortfalls, *LOG_SHORTFALL_LIMITS))
        learned_regrets = (1 - chances[..., :schemes]) * np.minimum(shortfalls, self.highest_regrets)
        miss_chances = logistic(heads.misses).mean(axis=0) * self.has_missed
        failure_chances = logistic(heads.failures).mean(axis=0) * self.has_failed

        # A second estimate, which errs in other ways: the regret of the typical metrics.
        scores = self.rule.objectives(Measurements.of(metrics))
        scores -= MISS_PENALTY * miss_chances + FAILURE_PENALTY * failure_chances
        typical_regrets = np.fmax.reduce(scores, axis=1, keepdims=True) - scores
        correction = np.nan_to_num(typical_regrets - learned_regrets)
        return Forecast(learned_regrets + TYPICAL_WEIGHT * correction, chances, miss_chances, failure_chances, metrics)

    def member_chances(self, codes: Floats) -> Floats:
        """Only that part of the forecast."""
        return self._chances(self._heads(codes))

    def _heads(self, codes: Floats) -> Heads:
        outputs = in_blocks(lambda inputs: self.networks(inputs).swapaxes(0, 1), network_inputs(self.space, codes))
        return Heads.split(outputs.swapaxes(0, 1), len(self.has_failed))

    def _chances(self, heads: Heads) -> Floats:
        can_win = np.array([True] * len(self.has_failed) + [self.has_lacked_winner])
        return softmax(np.where(can_win, heads.winners, -np.inf))

    def dump(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in ("space", "rule")}
        return plain | {"networks": self.networks.dump(), "scales": [scale._asdict() for scale in self.scales]}

    @staticmethod
    def load(space: Space, rule: LabelRule, dumped: dict[str, Any]) -> "SchemeModel":
        networks = NeuralEnsemble.load(dumped["networks"])
        scales = [MetricScale(**scale) for scale in dumped["scales"]]
        plain = {name: value for name, value in dumped.items() if name not in ("networks", "scales")}
        return SchemeModel(space, rule, networks, scales=scales, **plain)


# SciPy has these two, but it takes longer to load than `recommend` takes to run.


def softmax(logits: Array) -> Array:
    highest = reduce(np.maximum, np.moveaxis(logits, -1, 0))  # along so short an axis, `max` is ten times slower
    odds = np.exp(logits - highest[..., None])
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def logistic(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))
