"""The first half of a round: fit the committee, distil it, and score the result."""

from typing import NamedTuple

import numpy as np

from loop.core.accuracy import noise_ceiling, score
from loop.core.rounds import Round, Score
from loop.core.score import UNKNOWN
from loop.engine.schedule import Schedule
from loop.learning.automl.committee import Committee
from loop.learning.strategies.base import Situation, Strategy
from loop.learning.surrogates.distillation import distil
from loop.learning.surrogates.margins import MIN_ROWS
from loop.learning.surrogates.model import Answer
from loop.storage.ledger import REPEAT, TRAINING, VALIDATION, Ledger

MIN_REPEATS = 12  # fewer say nothing about the noise


class Assessment(NamedTuple):
    """There are no models while the data holds nothing to learn."""

    summary: Round
    committee: Committee | None = None
    answer: Answer | None = None


def assess(situation: Situation, strategy: Strategy, ledger: Ledger) -> Assessment:
    settings, training, schedule = situation.settings, situation.training, Schedule(situation.settings)
    validation = ledger.examples(ledger.in_role(VALIDATION))
    summary = Round(
        number=situation.round_number,
        rule=settings.label,
        training_scenarios=len(training),
        training_runs=ledger.runs_spent(TRAINING),
        validation_scenarios=len(validation),
        validation_runs=ledger.runs_spent(VALIDATION, REPEAT),
        ceiling=_ceiling(ledger),
    )
    if not (training.has_two_classes or (situation.guide and training.is_complete.sum() >= MIN_ROWS)):
        return Assessment(summary)
    committee = strategy.fit(situation)
    answer = distil(committee, training, ledger.examples(), settings.label, settings.domain, situation.rng)
    learned = {
        "score": score(
            validation.labels, answer.labels(validation.codes), validation.weights, schedule.looks(summary.number)
        ),
        "curves": situation.curves(committee, schedule.growth(len(training))),
        "members": dict(zip(committee.names, committee.weights.tolist(), strict=True)),
        "trials": list(committee.trials),
    }
    return Assessment(summary.model_copy(update=learned), committee, answer)


def _ceiling(ledger: Ledger) -> Score | None:
    labels = ledger.labels()
    pairs = [(row.repeat_of, row.id) for row in ledger.rows if row.repeat_of is not None]
    pairs = [pair for pair in pairs if UNKNOWN not in labels[list(pair)]]
    if len(pairs) < MIN_REPEATS:
        return None
    first, second = np.transpose(pairs)
    return noise_ceiling(labels[first], labels[second], np.array([ledger.rows[index].weight for index in first]))
