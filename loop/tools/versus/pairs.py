"""Runs of both schemes in the same networks, on the same seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from loop.core.states import RunState
from loop.storage.rows import RunRow
from loop.tools.experiment.trials import Trial, TrialLoop
from scenarios.features import Floats, Mask

# A run in which too little arrived is a bad score, and may be chance. Any other failure is a fault of the scheme.
STARVED = "no packets"
MOST_FAULTS = 12  # each costs seconds, and the verdict is clear by then


@dataclass(frozen=True)
class Pairs:
    codes: Floats
    differences: Floats  # the new scheme's score less the old one's; NaN if the runs cannot tell
    new_runs: Sequence[RunRow]
    old_runs: Sequence[RunRow]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "Pairs":
        return Pairs(self.codes[rows], self.differences[rows], self.new_runs[rows], self.old_runs[rows])

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(
            codes=np.concatenate([self.codes, other.codes]),
            differences=np.concatenate([self.differences, other.differences]),
            new_runs=[*self.new_runs, *other.new_runs],
            old_runs=[*self.old_runs, *other.old_runs],
        )

    @property
    def is_fault(self) -> Mask:
        """Whether the new scheme failed where the old one worked."""
        runs = zip(self.new_runs, self.old_runs, strict=True)
        return np.array(
            [new.state == RunState.FAILED and new.cause != STARVED and old.state == RunState.OK for new, old in runs],
            dtype=bool,
        )


class Comparison:
    """Every pair gets a seed that no earlier one had."""

    def __init__(self, loop: TrialLoop, new: str, old: str) -> None:
        self.loop, self.new, self.old = loop, new, old
        self.space = loop.ledger.space
        self.so_far = Pairs(np.empty((0, len(self.space.axes))), np.empty(0), [], [])

    @property
    def keeps_failing(self) -> bool:
        return bool(self.so_far.is_fault.sum() >= MOST_FAULTS)

    def measure(self, codes: Floats) -> Pairs:
        draws = enumerate(self.space.scenarios(codes), start=len(self.so_far))
        runs = self.loop.make(
            [Trial(draw, scenario, name) for draw, scenario in draws for name in (self.new, self.old)]
        )
        new_runs, old_runs = runs[0::2], runs[1::2]
        pairs = Pairs(codes, self.loop.run_differences(new_runs, old_runs), new_runs, old_runs)
        self.so_far += pairs
        return pairs

    def measure_each(self, activity: str, groups: Sequence[Floats]) -> list[Pairs]:
        """In one wave, so that real runs can be made side by side."""
        if not groups:
            return []
        ends = np.cumsum([0, *map(len, groups)]).tolist()
        self.loop.progress.begin(activity, 2 * ends[-1])
        pairs = self.measure(np.concatenate(groups))
        return [pairs[start:end] for start, end in pairwise(ends)]
