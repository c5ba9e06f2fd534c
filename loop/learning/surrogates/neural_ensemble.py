"""A deep ensemble (Lakshminarayanan and others, 2017): several small neural networks, each from its own random start.

Scikit-learn's networks take one kind of loss and no missing targets. These take the gradient of any loss.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loop.core.threads import in_threads

Array = NDArray[Any]  # in single precision, which is twice as quick
Layers = list[tuple[Array, Array]]
"""For each layer its weights, (members, inputs, outputs), and its biases, (members, 1, outputs)."""

LossGradient = Callable[[Array, Array], Array]
"""Outputs of (members, batch, outputs), and the rows of (members, batch) that gave them → the loss's gradient."""

HIDDEN_WIDTHS = (64, 64, 64)
GROUPS = 2  # each trains in a thread; their number is fixed, so that results do not depend on the cores
MEMBERS_PER_GROUP = 3
MEMBERS = GROUPS * MEMBERS_PER_GROUP
BATCH_ROWS = 128
STEPS_PER_ROOT_ROW = 50
STEP_LIMITS = (300, 6000)
WARM_UP_STEPS = 50
LEARNING_RATE = 0.02
WEIGHT_DECAY_ROWS = 200  # the decay is this over the rows, within its limits
WEIGHT_DECAY_LIMITS = (0.1, 0.3)
MEAN_RATE, SQUARE_RATE = 0.1, 0.01  # of Adam's running averages of the gradient and of its square
STORED_DECIMALS = 4


@dataclass(frozen=True)
class NeuralEnsemble:
    layers: Layers

    def __call__(self, inputs: Array) -> Array:
        """(rows, inputs) → (members, rows, outputs)."""
        return _activations(self.layers, inputs.astype(self.layers[0][0].dtype, copy=False))[-1]

    def in_single_precision(self) -> "NeuralEnsemble":
        return NeuralEnsemble(
            [(weights.astype(np.float32), biases.astype(np.float32)) for weights, biases in self.layers]
        )

    def dump(self) -> list[Any]:
        return [[array.tolist() for array in layer] for layer in self.layers]

    @staticmethod
    def load(dumped: list[Any]) -> "NeuralEnsemble":
        return NeuralEnsemble([(np.array(weights, float), np.array(biases, float)) for weights, biases in dumped])


def train(
    inputs: Array, shares: Array, outputs: int, gradient: LossGradient, rng: np.random.Generator
) -> NeuralEnsemble:
    """Each step draws rows by their `shares`. The result is rounded as it will be stored."""
    inputs = inputs.astype(np.float32)
    groups = in_threads(lambda own_rng: _train_group(inputs, shares, outputs, gradient, own_rng), rng.spawn(GROUPS))

    def joined(arrays: tuple[Array, ...]) -> Array:
        return np.concatenate(arrays).astype(float).round(STORED_DECIMALS)

    layers = []
    for layer_of_each_group in zip(*groups, strict=True):
        weights, biases = zip(*layer_of_each_group, strict=True)
        layers.append((joined(weights), joined(biases)))
    return NeuralEnsemble(layers)


def _train_group(
    inputs: Array, shares: Array, outputs: int, gradient: LossGradient, rng: np.random.Generator
) -> Layers:
    """AdamW (Loshchilov and Hutter, 2019), with a learning rate that warms up and then falls to 0."""
    widths = [inputs.shape[1], *HIDDEN_WIDTHS, outputs]
    parameters, layers = _zero_layers(widths)
    slopes, layer_slopes = _zero_layers(widths)
    for weights, _ in layers:
        weights[:] = rng.normal(0, weights.shape[1] ** -0.5, weights.shape)

    steps = int(np.clip(STEPS_PER_ROOT_ROW * math.sqrt(len(inputs)), *STEP_LIMITS))
    weight_decay = float(np.clip(WEIGHT_DECAY_ROWS / len(inputs), *WEIGHT_DECAY_LIMITS))
    batches = rng.choice(len(inputs), (steps, MEMBERS_PER_GROUP, min(BATCH_ROWS, len(inputs))), p=shares)
    mean_slopes, mean_squares = np.zeros_like(slopes), np.zeros_like(slopes)
    for step, rows in enumerate(batches):
        activations = _activations(layers, inputs[rows])
        errors = gradient(activations[-1], rows) / rows.shape[1]
        _backpropagate(layers, activations, errors, layer_slopes)
        mean_slopes += MEAN_RATE * (slopes - mean_slopes)
        mean_squares += SQUARE_RATE * (slopes * slopes - mean_squares)
        rate = LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / steps)
        parameters -= rate * (mean_slopes / (np.sqrt(mean_squares) + 1e-6) + weight_decay * parameters)
        if step % WARM_UP_STEPS == 0:
            # An idle unit's averages decay to subnormal numbers, on which a CPU is a hundred times slower.
            mean_slopes[np.abs(mean_slopes) < 1e-20] = 0
            np.maximum(mean_squares, 1e-20, out=mean_squares)
    return layers


def _zero_layers(widths: list[int]) -> tuple[Array, Layers]:
    """One flat array, and layers that are views of it, so that a step updates them all at once."""
    sizes = [MEMBERS_PER_GROUP * (ins + 1) * outs for ins, outs in pairwise(widths)]
    flat = np.zeros(sum(sizes), np.float32)
    layers = []
    for part, outs in zip(np.split(flat, np.cumsum(sizes)[:-1]), widths[1:], strict=True):
        matrices = part.reshape(MEMBERS_PER_GROUP, -1, outs)
        layers.append((matrices[:, :-1], matrices[:, -1:]))
    return flat, layers


def _activations(layers: Layers, inputs: Array) -> list[Array]:
    """The inputs, and then each layer's outputs. All but the last are rectified."""
    activations = [inputs]
    for number, (weights, biases) in enumerate(layers, 1):
        values = activations[-1] @ weights
        values += biases
        activations.append(values if number == len(layers) else np.maximum(values, 0, out=values))
    return activations


def _backpropagate(layers: Layers, activations: list[Array], errors: Array, slopes: Layers) -> None:
    """Fill in `slopes`: the loss's gradient for each weight and bias, given its gradient for the outputs."""
    for index in reversed(range(len(layers))):
        weight_slopes, bias_slopes = slopes[index]
        np.matmul(activations[index].swapaxes(1, 2), errors, out=weight_slopes)
        bias_slopes[:] = errors.sum(axis=1, keepdims=True)
        if index:
            errors = errors @ layers[index][0].swapaxes(1, 2)
            errors *= activations[index] > 0
