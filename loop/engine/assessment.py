"""Scores a round's model on the validation scenarios, which it has never learned from."""

from typing import Any

import numpy as np

from loop.core.accuracy import estimate_balanced_accuracy, estimate_regret, estimate_share
from loop.core.examples import Examples
from loop.core.noise import noise_ceiling
from loop.core.rounds import Estimate
from loop.core.score import TINY, UNKNOWN, LabelRule, Labels, useful_rate
from loop.core.states import Role
from loop.learning.surrogates.model import Model
from loop.storage.ledger import Ledger

MIN_REPEATS = 12  # fewer say nothing about the noise


def assess(model: Model, ledger: Ledger, looks: int) -> dict[str, Any]:
    """The figures of a Round, by their fields' names."""
    validation = ledger.examples(Role.VALIDATION)
    predicted = model.label.labels(validation.codes)
    accuracy = estimate_balanced_accuracy(validation.labels, predicted, validation.weights, looks)
    figures = {"accuracy": accuracy, "ceiling": accuracy and _ceiling(ledger, validation, accuracy)}
    complete = ledger.complete_validation()
    if model.schemes is None or not len(complete):
        return figures
    return figures | assess_choices(model.predict(complete.codes).best, complete, ledger.rule, looks)


def assess_choices(chosen: Labels, complete: Examples, rule: LabelRule, looks: int) -> dict[str, Any]:
    """How a choice of scheme does in scenarios that tried every scheme."""
    rows = np.arange(len(complete))
    regrets = rule.regrets(complete.measurements)[rows, chosen]
    figures: dict[str, Any] = {
        "regret": estimate_regret(regrets, complete.weights, looks),
        "best_scheme_accuracy": estimate_share(regrets == 0, complete.weights, looks),
    }
    throughput_mbps = complete.measurements.metric(useful_rate(complete.measurements.metrics))
    if not np.isnan(throughput_mbps[complete.measurements.has_result]).any():
        throughput_mbps = np.nan_to_num(throughput_mbps)  # a scheme that fails delivers nothing
        shares = throughput_mbps[rows, chosen] / np.maximum(throughput_mbps.max(axis=1), TINY)
        figures["throughput_share"] = float(np.average(shares, weights=complete.weights))
    return figures


def _ceiling(ledger: Ledger, validation: Examples, accuracy: Estimate) -> Estimate | None:
    labels = ledger.labels()
    pairs = [(row.repeat_of, row.id) for row in ledger.rows if row.repeat_of is not None]
    pairs = [(first, second) for first, second in pairs if UNKNOWN not in (labels[first], labels[second])]
    if len(pairs) < MIN_REPEATS:
        return None
    firsts, seconds = np.transpose(pairs)
    weights = np.array([ledger.rows[first].weight for first in firsts])
    positive_share = float(np.average(validation.labels, weights=validation.weights))
    ceiling = noise_ceiling(labels[firsts], labels[seconds], weights, positive_share)
    # The repeats are few, and the best of all models does at least as well as this one.
    return Estimate(
        estimate=max(ceiling.estimate, accuracy.estimate),
        low=max(ceiling.low, accuracy.low),
        high=max(ceiling.high, accuracy.high),
    )
