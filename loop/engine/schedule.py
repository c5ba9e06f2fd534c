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


QUICK_LABELS = Sizes(first=60, batch=20, max_scenarios=2300, min_validation=120, max_validation=6000, min_repeats=30)
SLOW_LABELS = Sizes(first=16, batch=8, max_scenarios=200, min_validation=16, max_validation=600, min_repeats=0)
VALIDATION_PER_TRAINING = 0.5
MOST_VALIDATION_PER_TRAINING = 2
REPEATS_PER_VALIDATION = 0.08
MOST_REPEATS_PER_VALIDATION = 0.5
FIRST_LOOK_REPEATS = 60


class Batch(NamedTuple):
    """Numbers of scenarios."""

    training: int
    validation: int = 0
    repeats: int = 0


@dataclass(frozen=True)
class Schedule:
    settings: Settings

    @property
    def sizes(self) -> Sizes:
        usual = QUICK_LABELS if self.settings.traits.is_simulated else SLOW_LABELS
        rounds, stop = self.settings.rounds, self.settings.stop
        # The usual cap applies only if the user has set no budget of any kind.
        max_scenarios = stop.max_scenarios or (MAX_SCENARIOS if stop.max_runs or stop.max_time else usual.max_scenarios)
        most_validation = max(MOST_VALIDATION_PER_TRAINING * max_scenarios, usual.min_validation)
        return usual._replace(
            first=rounds.first or usual.first,
            batch=rounds.batch or usual.batch,
            max_scenarios=max_scenarios,
            max_validation=rounds.validation or min(usual.max_validation, most_validation),
        )

    @property
    def max_runs(self) -> float:
        return self.settings.stop.max_runs or math.inf

    @property
    def most_runs(self) -> int:
        """No study makes more, validation and repeats included."""
        sizes = self.sizes
        repeats = max(MOST_REPEATS_PER_VALIDATION * sizes.max_validation, sizes.min_repeats)
        scenarios = sizes.max_scenarios + sizes.max_validation + math.ceil(repeats)
        return round(min(scenarios * len(self.settings.label.schemes), self.max_runs))

    @property
    def planned_rounds(self) -> int:
        rounds, training = 1, self.sizes.first
        while training < min(self.sizes.max_scenarios, self.max_runs / 2):
            rounds += 1
            training += self.growth(training)
        return rounds

    def looks(self, round_number: int, past: list[Round]) -> int:
        """At how many rounds the loop might stop because of what it sees. A change of budget takes none back."""
        planned = 1 if self.settings.stop.target is None else max(self.planned_rounds, round_number)
        return max([planned, *(earlier.looks for earlier in past)])

    def growth(self, training: int) -> int:
        """How many training scenarios a round adds to so many."""
        return max(self.sizes.batch, round(self.settings.rounds.growth * training))

    def next_batch(self, drawn: Batch, runs: int, runs_per_label: float, last: Round | None) -> Batch:
        """What to add to the scenarios `drawn` so far. No training scenarios means that the budget is spent."""
        training = self._training_wanted(drawn.training)
        if training <= 0 or self.max_runs - runs < len(self.settings.label.schemes):
            return Batch(0)
        validation = max(self._validation_wanted(drawn, training, last) - drawn.validation, 0)
        repeats = max(self._repeats_wanted(drawn, last) - drawn.repeats, 0)
        affordable = (self.max_runs - runs) / runs_per_label
        share = min(affordable / (training + validation + repeats), 1.0)
        return Batch(math.ceil(training * share), int(validation * share), int(repeats * share))

    def _training_wanted(self, drawn: int) -> int:
        sizes = self.sizes
        if drawn == 0:
            wanted = sizes.first
        elif drawn < sizes.first:  # some were told
            wanted = max(sizes.first - drawn, sizes.batch)
        else:
            wanted = self.growth(drawn)
        return min(wanted, sizes.max_scenarios - drawn)

    def _validation_wanted(self, drawn: Batch, training: int, last: Round | None) -> int:
        """Enough to follow the accuracy; and more, once that could prove the target for less than training would."""
        sizes, target = self.sizes, self.settings.stop.target
        wanted = max(sizes.min_validation, VALIDATION_PER_TRAINING * (drawn.training + training))
        accuracy = last and last.accuracy
        if accuracy and target and accuracy.estimate > target:
            # An interval's reach shrinks with the root of the count.
            needed = drawn.validation * ((accuracy.estimate - accuracy.low) / (accuracy.estimate - target)) ** 2
            wanted = max(wanted, min(1.1 * needed, drawn.validation + MOST_VALIDATION_PER_TRAINING * training))
        wanted = self.settings.rounds.validation or min(wanted, sizes.max_validation)
        return int(min(round(wanted), self.settings.space.size / 3))

    def _repeats_wanted(self, drawn: Batch, last: Round | None) -> int:
        """A few, to show the noise ceiling; and more, while the target may lie above it."""
        target = self.settings.stop.target or 0
        wanted = max(REPEATS_PER_VALIDATION * drawn.validation, self.sizes.min_repeats)
        if last and last.accuracy and last.accuracy.high < target:
            many = MOST_REPEATS_PER_VALIDATION * drawn.validation
            if last.ceiling is None:
                wanted = max(wanted, min(many, FIRST_LOOK_REPEATS))
            elif last.ceiling.estimate < target:
                wanted = max(wanted, many)
        return min(round(wanted), drawn.validation)
