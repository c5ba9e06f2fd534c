"""What a study keeps of each round."""

from collections.abc import Sequence
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from loop.core.confidence import Confidence
from loop.core.score import LabelRule

LEAST_DISAGREEMENT = 0.0005  # of the members' chances; less is not worth a word


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Curve(Record):
    """A feature's ALE on the chance of one class: the members' mean and standard deviation at each code."""

    feature: str
    grid: list[float]
    mean: list[float]
    spread: list[float]
    threshold: float = 0.0
    label: int = 1


class Region(Record):
    box: dict[str, tuple[float, float]]
    reason: str  # "ale", "focus", "band", "prior" or "uniform"
    disagreement: float = 0.0
    decision: str | None = None  # the operator's: "accepted", "dropped" or "narrowed"
    proposed_box: dict[str, tuple[float, float]] | None = None  # before it was narrowed

    @property
    def is_disputed(self) -> bool:
        return self.disagreement >= LEAST_DISAGREEMENT


def models_agree(regions: Sequence[Region]) -> bool:
    """Whether models chose some of these regions, though they disagree in none."""
    chosen = [region for region in regions if region.reason not in ("prior", "uniform")]
    return bool(chosen) and not any(region.is_disputed for region in chosen)


class Trial(Record):
    family: str
    parameters: dict[str, float]
    loss: float  # balanced log loss, cross-validated
    balanced_accuracy: float
    regret: float = 0.0  # loss above the round's best, which is comparable across rounds
    leads_family: bool = False
    vote: float | None = None  # its weight in the committee; None if it is no member


class Estimate(Record):
    """A figure and its 95% interval."""

    estimate: float
    low: float
    high: float


class SimError(Record):
    """A part of the space in which real runs have shown `sim` to be wrong. Without bounds, it is the whole."""

    box: dict[str, tuple[float, float]]
    share: float
    scenarios: int  # inside, that were run for real
    gaps: dict[str, float]  # for each scheme that is off: the median of its real score less its simulated one


class MoreRuns(Record):
    """How many more runs a target is expected to need, and a likely range. None stands for out of reach."""

    estimate: int | None
    low: int | None
    high: int | None


class Round(Record):
    """The estimates are from validation scenarios. Their intervals hold at whichever round the loop stops."""

    number: int
    rule: LabelRule
    revision: int = 0  # of the study's runs; it rises when an edited scheme makes some of them outdated
    training_scenarios: int
    training_runs: int = 0
    simulated_scenarios: int = 0  # that the models of a real emulator have also learned from
    validation_scenarios: int = 0
    validation_runs: int = 0
    look_share: float | None = None  # of the study's allowance for missed intervals; None if there is only one look
    replaced_share: float = 0.0  # that earlier looks under this number spent, before the study went on with more runs
    looks: int = 1  # up to format 2, the allowance was split evenly over so many
    accuracy: Estimate | None = None  # of the label, balanced
    ceiling: Estimate | None = None  # that the noise between runs puts on it
    regret: Estimate | None = None  # of best_scheme, on average
    best_scheme_accuracy: Estimate | None = None
    throughput_share: float | None = None  # what best_scheme gets of the highest throughput, on average
    more_runs: MoreRuns | None = None  # while the target is in doubt
    band: float | None = None  # the reach of the widest partial-dependence band, if the study is to narrow it
    sim_errors: list[SimError] = []
    members: dict[str, float] = {}
    trials: list[Trial] = []  # none in a round that kept the members of an earlier search
    kernels: list[list[float]] = []  # the logarithms of the hyperparameters of each margin's Gaussian process
    curves: list[Curve] = []
    regions: list[Region] = []
    region_share: float | None = None

    @property
    def confidence(self) -> Confidence:
        return Confidence.of_look(self.look_share) if self.look_share else Confidence.of_equal_looks(self.looks)


class StopReason(StrEnum):
    TARGET = "target"
    BUDGET = "budget"
    PLATEAU = "plateau"
    CEILING = "ceiling"
    ONE_CLASS = "one_class"
    FAILURES = "failures"
    EXHAUSTED = "exhausted"


class Stopped(Record):
    reason: StopReason
    message: str
