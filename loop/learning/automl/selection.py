"""Greedy ensemble selection (Caruana and others, 2004). Predictions are (models, rows, classes)."""

import numpy as np

from loop.core.accuracy import balanced_accuracy
from loop.core.score import Labels
from scenarios.features import Floats

STEPS = 16
START_MODELS = 3  # starting from several keeps the selection from fitting the noise of the folds
LOSS_WEIGHT = 0.25  # accuracy moves in jumps; the loss tells near ties apart


def balanced_log_loss(labels: Labels, probabilities: Floats) -> float:
    losses = -np.log(np.clip(probabilities[np.arange(len(labels)), labels], 0.005, 1))
    counts = np.bincount(labels)
    return float((np.bincount(labels, losses)[counts > 0] / counts[counts > 0]).mean())


def merit(labels: Labels, probabilities: Floats) -> float:
    accuracy = balanced_accuracy(labels, probabilities.argmax(axis=1))
    return accuracy - LOSS_WEIGHT * balanced_log_loss(labels, probabilities)


def select_weights(labels: Labels, held_out: Floats) -> Floats:
    """Add, with replacement, whichever model most improves the vote."""
    votes = np.zeros(len(held_out))
    votes[np.argsort([-merit(labels, model) for model in held_out], kind="stable")[:START_MODELS]] = 2
    total = np.tensordot(votes, held_out, 1)
    for _ in range(STEPS):
        best = int(np.argmax([merit(labels, (total + model) / (votes.sum() + 1)) for model in held_out]))
        votes[best] += 1
        total += held_out[best]
    return np.asarray(votes / votes.sum())
