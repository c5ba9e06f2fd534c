"""What a decision says. Scores and gains are natural logarithms, and shares are of the answered sessions' weight."""

from typing import NamedTuple

from loop.core.score import LabelRule
from scenarios.region import Box
from scenarios.space import Space

RECOMMENDED = "recommended"


class Gain(NamedTuple):
    """The mean rise of the score. Its 95% interval includes the model's error."""

    estimate: float
    interval: tuple[float, float] | None  # None if nothing has measured that error


class Policy(NamedTuple):
    """One scheme for every session, or for each its recommended one."""

    name: str
    score: float
    metrics: dict[str, float | None]  # means over the sessions in which it works; None if there are none
    failure_share: float
    miss_share: float  # where it misses a limit of the score
    recommended_share: float  # where it is the recommended scheme
    gain: float  # over the incumbent
    better_share: float  # where it is expected to beat the incumbent by more than a near tie
    worse_share: float  # and to fall behind it


class Group(NamedTuple):
    """Some of the sessions, and what the recommended choice does for them."""

    name: str
    share: float
    gain: Gain
    schemes: dict[str, float]  # the share of the group that each is recommended for, the commonest first
    before: dict[str, float | None]  # the mean metrics under the incumbent
    after: dict[str, float | None]
    unanswered_share: float = 0.0  # of the group's own weight


class Sacrifice(NamedTuple):
    """The sessions in which the recommended scheme is expected to make one metric of the score clearly worse."""

    metric: str
    share: float
    change: float  # the mean logarithm of the metric's ratio there, after over before
    where: Box | None  # if a condition or two describe most of them


class SideEffect(NamedTuple):
    """A metric outside the score whose mean the recommended choice makes clearly worse."""

    metric: str
    before: float
    after: float
    switch_to: str | None  # if that holds only among the sessions that switch to one scheme


class Branch(NamedTuple):
    box: Box
    scheme: str
    share: float


class ShortRule(NamedTuple):
    """A choice by at most three conditions. Its boxes do not overlap, and together hold the whole space."""

    branches: list[Branch]
    kept_share: float  # of the recommended choice's gain over the incumbent
    single_scheme: str  # the best choice by no condition at all
    single_kept_share: float


class Unknown(NamedTuple):
    """A condition that some sessions do not give, and what measuring it would do."""

    condition: str
    share: float  # in which it is unknown
    averaged_over: str  # in words
    change_share: float  # in which another scheme would then be better by more than a near tie
    worth: float  # the rise of the mean score
    gain_range: tuple[float, float]  # of the gain, if it had its least or its most favourable value everywhere
    swing_scheme: str  # the scheme whose share of the recommendations would depend most on that value
    swing_shares: tuple[float, float]  # that share, at the least and at the most


class Confirmation(NamedTuple):
    """The gain as runs on an emulator measure it."""

    emulator: str
    gain: Gain
    runs: int
    scenarios: int  # that gave a result
    lost_scenarios: int  # that gave none, through the rig's fault or since both schemes failed
    failures: dict[str, int]  # the runs in which a scheme failed, which count against it
    predictor: str  # what stood in for the runs that were not made: "sim" or "the model"
    predictor_gain: float  # what that alone says
    stop_reason: str  # "width" or "budget"
    folder: str  # where its runs are, inside the study's


class Decision(NamedTuple):
    space: Space  # of the boxes
    rule: LabelRule
    emulator: str  # that the study ran on
    simulated_scenarios: int  # that the model of a real emulator has also learned from
    subject: str  # what the averages are over, such as "the 5,000 sessions of calls.csv"
    sessions: int | None  # None for the space itself
    unanswered_share: float  # of all the sessions' weight: it lies outside the studied space, and is in no other figure
    outside: dict[str, float]  # the same, by each reason
    incumbent: str
    is_incumbent_given: bool  # if not, it is the best single scheme
    policies: list[Policy]  # each scheme in the rule's order, and then RECOMMENDED
    gain: Gain  # of RECOMMENDED over the incumbent
    validation_scenarios: int  # that measured the model's error
    changes: dict[str, float]  # for each metric of the score, the mean logarithm of its ratio, after over before
    loss_share: float | None  # where a run would score worse by more than a near tie, through the model's error
    switches: list[Group]  # by the scheme that is switched to, the largest first
    sacrifices: list[Sacrifice]
    side_effects: list[SideEffect]
    groups: list[Group]  # by the user's column
    short_rule: ShortRule | None  # None if there is no gain to keep
    unknowns: list[Unknown]  # the most worth measuring first
    among: tuple[str, ...]  # the schemes that may be recommended
    confirmations: list[Confirmation]  # of this same decision

    def policy(self, name: str) -> Policy:
        return next(policy for policy in self.policies if policy.name == name)
