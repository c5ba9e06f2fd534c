"""A neural network small enough to write out as a table of numbers."""

import warnings

import numpy as np
from sklearn.neural_network import MLPClassifier

from loop.core.score import Labels
from scenarios.features import Floats

LAYERS = (24, 16)
STEPS = 400
DIGITS = 5

Layers = list[tuple[Floats, Floats]]
"""Weights and biases."""


def fit(inputs: Floats, best: Labels, seed: int) -> tuple[Labels, Layers]:
    """The class of each output, and the layers."""
    classes = np.unique(best)
    if len(classes) == 1:
        return classes, [(np.zeros((inputs.shape[1], 1)), np.zeros(1))]
    with warnings.catch_warnings(action="ignore"):  # the step limit is deliberate
        network = MLPClassifier(LAYERS, solver="lbfgs", alpha=0.05, max_iter=STEPS, random_state=seed).fit(
            4 * inputs - 2, best
        )
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    layers[0] = (4 * layers[0][0], layers[0][1] - 2 * layers[0][0].sum(axis=0))
    if len(classes) == 2:  # scikit-learn gives two classes one output
        layers[-1] = (np.column_stack([0 * layers[-1][0], layers[-1][0]]), np.append(0, layers[-1][1]))
    return classes, [(weights.round(DIGITS), biases.round(DIGITS)) for weights, biases in layers]


def forward(layers: Layers, values: Floats) -> Floats:
    for index, (weights, biases) in enumerate(layers):
        values = (np.maximum(values, 0) if index else values) @ weights + biases
    return values
