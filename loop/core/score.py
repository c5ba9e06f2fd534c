"""The one definition of "best": weights and limits on metrics. The label, the margins and regret derive from it.

A scheme's *objective* is a weighted sum of the natural logarithms of its metrics, so a difference reads as a
percentage. It *qualifies* if its run meets every limit. The best scheme is the qualifying one with the highest
objective. A *score* is the objective, marked down for a scheme that misses a limit or fails, and *regret* is the
best score less that of the scheme that was chosen.
"""

import math
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from loop.core.measurements import Measurements
from scenarios.checked import AnyCase, Checked, Name, fold, fold_keys
from scenarios.errors import InputError, unknown
from scenarios.features import Floats, Mask

Labels = NDArray[np.int64]

UNKNOWN = -1  # in place of a label or a scheme's index
TINY = 1e-9  # keeps the logarithm of a zero finite
TIE_DIGITS = 12  # objectives that agree in this many decimals are an exact tie
MISS_PENALTY = math.log(2)  # a scheme that misses a limit scores at most half of the best
FAILURE_PENALTY = math.log(10)  # and one that fails, a tenth
NEAR_TIE = math.log(1.05)

THROUGHPUT = "throughput_mbps"
DELAY = "delay_p95_ms"
VIDEO_RATE = "video_mbps"
VIDEO_DELAY = "video_delay_p95_ms"
OBJECTIVES: dict[str, dict[str, float]] = {
    "ratio": {THROUGHPUT: 1, DELAY: -1},
    "delay": {DELAY: -1},
    "throughput": {THROUGHPUT: 1},
    "video": {VIDEO_RATE: 1, VIDEO_DELAY: -1},
}


def useful_rate(metrics: Container[str]) -> str:
    """The metric in which a choice's cost in throughput is told. In a call, padding and repairs are of no use."""
    return VIDEO_RATE if VIDEO_RATE in metrics else THROUGHPUT


def _objective(given: Any) -> str | dict[str, float]:
    if isinstance(given, str):
        if fold(given) not in OBJECTIVES:
            raise unknown("objective", fold(given), OBJECTIVES)
        return str(fold(given))
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"should be {', '.join(OBJECTIVES)}, or weights such as {{ {THROUGHPUT} = 1, {DELAY} = -2 }}")
    for metric, weight in given.items():
        is_number = isinstance(weight, int | float) and not isinstance(weight, bool)
        if not (is_number and 0 < abs(weight) <= 1000):
            raise InputError(f"{metric}: a weight is a number from -1000 to 1000 other than 0, not {weight!r}")
    return {metric: float(weight) for metric, weight in fold_keys(given).items()}


class Limit(Checked):
    """The values of a metric that a scheme must keep to. Both ends are allowed."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.min is None and self.max is None:
            raise InputError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError(f"min ({self.min:g}) must not be above max ({self.max:g})")
        return self

    def slack(self, values: Floats) -> Floats:
        """How far the values lie inside the limit, as a relative difference. It is negative outside."""
        above_min = np.inf if self.min is None else _relative_excess(values, self.min)
        below_max = np.inf if self.max is None else -_relative_excess(values, self.max)
        return np.asarray(np.minimum(above_min, below_max))


def _relative_excess(values: Floats, bound: Floats | float) -> Floats:
    """The symmetric relative difference, from -2 to 2. Near 0 it is the log ratio, but it allows any sign."""
    return np.asarray(2 * (values - bound) / np.maximum(np.abs(values) + np.abs(bound), TINY))


class LabelRule(Checked):
    """The table `[label]` of a study file. Its methods take and give arrays of (..., schemes), or of (...)."""

    candidate: Name = "scream"
    rivals: tuple[Name, ...] = ("cubic", "bbr", "ledbat", "copa")
    objective: Annotated[str | dict[str, float], PlainValidator(_objective)] = "ratio"
    require: Annotated[dict[str, Limit], BeforeValidator(fold_keys)] = Field(default_factory=dict)
    floor_mbps_per_flow: float = Field(default=1.0, ge=0)
    floor_share: float = Field(default=0.5, ge=0, le=1)
    tie_margin: float = Field(default=0.0, ge=0)
    failures: Annotated[Literal["lose", "unlabelled"], AnyCase] = "lose"

    @model_validator(mode="before")
    @classmethod
    def _without_floor_for_video(cls, given: Any) -> Any:
        """A call's delay counts what the sender holds back, so sending little cannot win, and no floor is needed."""
        given = fold_keys(given)
        if isinstance(given, Mapping) and fold(given.get("objective")) == "video":
            return {"floor_mbps_per_flow": 0.0, **given}
        return given

    @model_validator(mode="after")
    def _check_schemes(self) -> Self:
        if not self.rivals or len(set(self.schemes)) < len(self.schemes):
            raise InputError("rivals must be one or more schemes, all different and none the candidate")
        return self

    @property
    def schemes(self) -> tuple[str, ...]:
        return (self.candidate, *self.rivals)

    @property
    def weights(self) -> Mapping[str, float]:
        return OBJECTIVES[self.objective] if isinstance(self.objective, str) else self.objective

    @property
    def has_floor(self) -> bool:
        return self.floor_mbps_per_flow > 0 and self.floor_share > 0

    @property
    def needed_metrics(self) -> tuple[str, ...]:
        """Those that every result must have. With weights of the user's own, the floor holds only where it can."""
        for_floor = [THROUGHPUT] if self.has_floor and isinstance(self.objective, str) else []
        return tuple(dict.fromkeys([*for_floor, *self.weights, *self.require]))

    def why_unscorable(self, metrics: Mapping[str, float]) -> str | None:
        """None if a run with these metrics can be scored."""
        for name in self.needed_metrics:
            if name not in metrics:
                return f"the score needs {name}, which is missing"
            if name in self.weights and metrics[name] < 0:
                return f"the score needs the logarithm of {name}, which is {metrics[name]:g}"
        return None

    def objectives(self, measured: Measurements) -> Floats:
        """NaN without a result. The candidate is credited with the tie margin."""
        total = np.zeros(measured.has_result.shape)
        for name, weight in self.weights.items():
            total += weight * np.log(np.maximum(measured.metric(name), TINY))
        total[..., 0] += math.log1p(self.tie_margin)
        return np.where(measured.has_result, total.round(TIE_DIGITS), np.nan)

    def floor_mbps(self, measured: Measurements) -> Floats:
        """(..., 1): by the schemes measured so far. Further runs can only raise it."""
        highest_mbps = np.fmax.reduce(measured.metric(THROUGHPUT), axis=-1)
        floor_mbps = np.fmin(self.floor_mbps_per_flow * measured.flows, self.floor_share * highest_mbps)
        return np.asarray(floor_mbps[..., None])

    def slack(self, measured: Measurements) -> Floats:
        """By how much each scheme meets its tightest limit: at most 2, negative for a miss, NaN without a result."""
        slack = np.full(measured.has_result.shape, 2.0)
        if self.has_floor:
            slack = np.fmin(slack, _relative_excess(measured.metric(THROUGHPUT), self.floor_mbps(measured)))
        for name, limit in self.require.items():
            slack = np.fmin(slack, limit.slack(measured.metric(name)))
        return np.where(measured.has_result, slack, np.nan)

    def qualifies(self, measured: Measurements) -> Mask:
        return self.slack(measured) >= 0

    def scores(self, measured: Measurements) -> Floats:
        """NaN for a scheme that was not tried. If no scheme qualifies, those with a result keep their objectives."""
        objectives, qualifies = self.objectives(measured), self.qualifies(measured)
        is_eligible = np.where(qualifies.any(axis=-1, keepdims=True), qualifies, measured.has_result)
        best = np.fmax.reduce(np.where(is_eligible, objectives, np.nan), axis=-1, keepdims=True)
        scores = np.where(is_eligible, objectives, np.minimum(objectives, best - MISS_PENALTY))
        return np.where(measured.has_failed, best - FAILURE_PENALTY, scores)

    def regrets(self, measured: Measurements) -> Floats:
        """What choosing each scheme would lose against the best of those tried."""
        scores = self.scores(measured)
        return np.asarray(np.fmax.reduce(scores, axis=-1, keepdims=True) - scores)

    def winners(self, measured: Measurements) -> Labels:
        """The index of the best of the schemes tried, or UNKNOWN if none qualifies. A tie goes to the earlier."""
        qualifies = self.qualifies(measured)
        best = np.where(qualifies, self.objectives(measured), -np.inf).argmax(axis=-1)
        return np.where(qualifies.any(axis=-1), best, UNKNOWN)

    def labels(self, measured: Measurements) -> Labels:
        """1 if the candidate is best and 0 if it is not; UNKNOWN while a missing run could change that."""
        is_won = measured.is_complete & (self.winners(measured) == 0)
        is_lost = measured.is_complete | self._candidate_has_lost(measured)
        labels = np.where(is_won, 1, np.where(is_lost, 0, UNKNOWN))
        if self.failures == "unlabelled":
            labels[measured.has_failed.any(axis=-1)] = UNKNOWN
        return labels

    def _candidate_has_lost(self, measured: Measurements) -> Mask:
        """Whether the runs made so far rule the candidate out, whatever the others would show."""
        slack, objectives = self.slack(measured), self.objectives(measured)
        has_failed = measured.has_failed[..., 0] & measured.has_result.any(axis=-1)
        misses_a_limit = slack[..., 0] < 0

        # A rival beats it for good only if a higher floor could not remove the rival and leave the candidate.
        throughput_mbps = measured.metric(THROUGHPUT)
        highest_floor_mbps = self.floor_mbps_per_flow * measured.flows[..., None] if self.has_floor else 0.0
        may_fall_below_floor = throughput_mbps < np.fmin(throughput_mbps[..., :1], highest_floor_mbps)
        beats_it = (slack >= 0) & ~may_fall_below_floor & (objectives > objectives[..., :1])
        return np.asarray(has_failed | misses_a_limit | beats_it.any(axis=-1))
