"""What a study keeps of each round."""

from pydantic import BaseModel, ConfigDict

from loop.core.score import LabelRule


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
    reason: str  # "ale", "focus", "prior" or "uniform"
    disagreement: float = 0.0
    decision: str | None = None  # the operator's: "accepted", "dropped" or "narrowed"
    proposed_box: dict[str, tuple[float, float]] | None = None  # before it was narrowed


class Trial(Record):
    family: str
    parameters: dict[str, float]
    loss: float  # balanced log loss, cross-validated
    balanced_accuracy: float
    regret: float = 0.0  # loss above the round's best, which is comparable across rounds
    leads_family: bool = False


class Score(Record):
    """Balanced accuracy, with an interval that holds over all the looks that the loop may take."""

    accuracy: float
    low: float
    high: float


class Round(Record):
    number: int
    rule: LabelRule
    training_scenarios: int
    training_runs: int
    validation_scenarios: int
    validation_runs: int
    score: Score | None = None
    ceiling: Score | None = None
    members: dict[str, float] = {}
    trials: list[Trial] = []
    curves: list[Curve] = []
    regions: list[Region] = []
    region_share: float | None = None
