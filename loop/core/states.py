"""What a scenario is for, which of its runs are planned, and where each run stands."""

from enum import StrEnum
from typing import NamedTuple

from emulators.base import INTERRUPTED, OK, RIG_FAULTS


class Role(StrEnum):
    TRAINING = "training"
    VALIDATION = "validation"  # scores the model, and never trains it
    REPEAT = "repeat"  # a second measurement of another scenario, which shows the noise
    PROBE = "probe"  # a run of one scheme where the simulator may be wrong about it; it needs no label


class RunState(StrEnum):
    PENDING = "pending"  # not made so far
    OK = "ok"
    FAILED = "failed"  # the scheme gave no result, which counts against it
    INCONCLUSIVE = "inconclusive"  # the rig gave no result, which says nothing of the scheme
    INTERRUPTED = "interrupted"  # begun but not finished, so it is asked for again
    SKIPPED = "skipped"  # needless under the present rule; it is asked for if another rule needs it

    @staticmethod
    def of(status: str) -> "RunState":
        """The state of a run with this status, which is "ok" or else names a cause."""
        if status in (OK, INTERRUPTED, RunState.SKIPPED):
            return RunState(status)
        return RunState.INCONCLUSIVE if status in RIG_FAULTS else RunState.FAILED

    @property
    def is_finished(self) -> bool:
        """Whether the run was made. It then counts against the budget, and is not asked for again."""
        return self in _FINISHED

    @property
    def is_failure(self) -> bool:
        return self in _FAILURES


# Made once, since these are asked of every run, and an enum's members are slow to look up.
_FAILURES = frozenset({RunState.FAILED, RunState.INCONCLUSIVE})
_FINISHED = _FAILURES | {RunState.OK}


class RunPlan(NamedTuple):
    """Which runs a scenario gets. Whatever the plan, it gets those that it takes to settle its label."""

    runs_all: bool = False
    contenders: tuple[str, ...] = ()  # run first and in any case, since each may be the best
    rival_order: tuple[str, ...] = ()  # the likeliest to settle the label first


EVERY_SCHEME = RunPlan(runs_all=True)
LABEL_ONLY = RunPlan()
