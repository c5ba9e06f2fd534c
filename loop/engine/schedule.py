"""How many scenarios each round gets, within the budget."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from loop.core.rounds import Round
from loop.core.settings import MAX_SCENARIOS, Settings


class Sizes(NamedTuple):
    first: int
    batch: int
    max_scenarios: int
    min_validation: int
    max_validation: int
    min_repeats: int


QUICK_LABELS = Sizes(first=60, batch=20, max_scenarios=1500, min_validation=120, max_validation=6000, min_repeats=30)
SLOW_LABELS = Sizes(first=16, batch=8, max_scenarios=200, min_validation=16, max_validation=600, min_repeats=0)
VALIDATION_PER_TRAINING = 0.5
REPEATS_PER_VALIDATION = 0.08
SUSPECT_REPEATS_PER_VALIDATION = 0.5
FIRST_LOOK_REPEATS = 60


class Batch(NamedTuple):
    training: int
    validation: int
    repeats: int = 0


@dataclass(frozen=True)
class Schedule:
    settings: Settings

    @property
    def sizes(self) -> Sizes:
        usual = QUICK_LABELS if self.settings.emulator == "sim" else SLOW_LABELS
        rounds, stop = self.settings.rounds, self.settings.stop
        # The usual cap applies only if the user has set no budget of any kind.
        cap = MAX_SCENARIOS if stop.max_runs or stop.max_time else usual.max_scenarios
        return usual._replace(
            first=rounds.first or usual.first,
            batch=rounds.batch or usual.batch,
            max_scenarios=stop.max_scenarios or cap,
        )

    @property
    def max_runs(self) -> float:
        return self.settings.stop.max_runs or math.inf

    @property
    def limits(self) -> tuple[float, float]:
        """In runs, and in training scenarios."""
        return self.max_runs, self.sizes.max_scenarios

    @property
    def most_runs(self) -> int:
        """About as many as the budget allows, validation included."""
        training = self.sizes.max_scenarios
        validation = self.settings.rounds.validation or max(
            self.sizes.min_validation, VALIDATION_PER_TRAINING * training
        )
        return round(min((training + validation) * len(self.settings.label.schemes), self.max_runs))

    @property
    def planned_rounds(self) -> int:
        rounds, training = 1, self.sizes.first
        while training < min(self.sizes.max_scenarios, self.max_runs / 2):
            rounds, training = rounds + 1, training + self.growth(training)
        return rounds

    def looks(self, round_number: int) -> int:
        """At how many rounds the loop might stop because of what it sees."""
        return 1 if self.settings.stop.target is None else max(self.planned_rounds, round_number)

    def next_batch(self, drawn: Batch, runs: int, runs_per_label: float, last: Round | None) -> Batch:
        """What to add to the scenarios `drawn` so far. No training scenarios means that the budget is spent."""
        sizes = self.sizes
        training = self.growth(drawn.training) if drawn.training >= sizes.first else sizes.first - drawn.training
        training = min(max(training, sizes.batch * bool(drawn.training)), sizes.max_scenarios - drawn.training)
        if training <= 0 or self.max_runs - runs < len(self.settings.label.schemes):
            return Batch(0, 0)
        validation = max(self._validation_wanted(drawn, training, last) - drawn.validation, 0)
        repeats = max(self._repeats_wanted(drawn, last) - drawn.repeats, 0)
        if math.isfinite(size := self.settings.space.size):
            validation = max(min(validation, int(size // 3) - drawn.validation), 0)
        share = min((self.max_runs - runs) / runs_per_label / (training + validation + repeats), 1.0)
        return Batch(math.ceil(training * share), int(validation * share), int(repeats * share))

    def growth(self, training: int) -> int:
        return max(self.sizes.batch, round(self.settings.rounds.growth * training))

    def _validation_wanted(self, drawn: Batch, training: int, last: Round | None) -> int:
        """Enough to follow the accuracy; and more, once that could prove the target for less than training would."""
        if self.settings.rounds.validation:
            return self.settings.rounds.validation
        sizes, target = self.sizes, self.settings.stop.target
        wanted = max(sizes.min_validation, VALIDATION_PER_TRAINING * (drawn.training + training))
        if last and last.score and target and last.score.accuracy > target:
            # An interval's reach shrinks with the root of the count.
            needed = drawn.validation * ((last.score.accuracy - last.score.low) / (last.score.accuracy - target)) ** 2
            wanted = max(wanted, min(1.1 * needed, drawn.validation + 2 * training))
        return round(min(wanted, sizes.max_validation))

    def _repeats_wanted(self, drawn: Batch, last: Round | None) -> int:
        """A few, to show the noise ceiling; and more, while the target may lie above it."""
        target = self.settings.stop.target or 0
        wanted = max(REPEATS_PER_VALIDATION * drawn.validation, self.sizes.min_repeats)
        if last and last.score and last.score.high < target:
            many = SUSPECT_REPEATS_PER_VALIDATION * drawn.validation
            if last.ceiling is None:
                wanted = max(wanted, min(many, FIRST_LOOK_REPEATS))
            elif last.ceiling.accuracy < target:
                wanted = max(wanted, many)
        return min(round(wanted), drawn.validation)
