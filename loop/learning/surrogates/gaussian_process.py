"""Gaussian process regression, about a mean of 0, that stays quick at any size.

Scikit-learn's is cubic in the rows and has no inducing points. This one tunes on a sample, and then
projects all rows on a few hundred inducing points (the subset of regressors; Rasmussen and Williams, 8.3.1).
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg

from loop.core.threads import in_threads
from loop.learning.surrogates.compiled_kernel import correlations, matern_with_slopes
from loop.learning.surrogates.kernel_expansion import KernelExpansion
from scenarios.features import Floats

TUNING_ROWS = 250
TUNING_STEPS = 10
RETUNING_ROWS = 450  # a kernel that was tuned before gets as many steps as see this many rows in all
DAMPING = 1.0
SETTLED_STEP, MAX_STEP = 0.05, 1.0  # of any logarithm
LOG_LIMITS = (-4.0, 3.5)
INDUCING_POINTS = 450
USUAL_ROWS = 1500
MAX_SIZE_FACTOR = 2
BLOCK_ROWS = 2000
PARTS = 2  # that are summed side by side; a fixed number, so that the sum is the same on any host
JITTER = 1e-5
# Log-normal priors, as (median, standard deviation of the log), for targets of about unit size.
RELEVANCE_PRIOR = (1.0, 1.0)
AMPLITUDE_PRIOR_WIDTH = 1.0
NOISE_PRIOR = (0.25, 1.0)


@dataclass(frozen=True)
class Kernel:
    directions: Floats  # (inputs, directions)
    logs: Floats  # the logarithms of each direction's relevance, of the amplitude and of the noise

    @property
    def metric(self) -> Floats:
        """The directions, each scaled by its relevance."""
        return np.asarray(self.directions * np.exp(self.logs[:-2]))

    @property
    def amplitude(self) -> float:
        return float(np.exp(self.logs[-2]))

    @property
    def noise(self) -> float:
        return float(np.exp(self.logs[-1]))


class Slopes(NamedTuple):
    """Of the negative log evidence, by the logarithms of a `Kernel`."""

    gradient: Floats
    curvature: Floats


def size_factor(rows: int) -> float:
    """The factor on a model's size. Much data shows finer shapes than a model of the usual size can hold."""
    return float(np.clip(np.sqrt(rows / USUAL_ROWS), 1, MAX_SIZE_FACTOR))


def tune(
    inputs: Floats,
    targets: Floats,
    directions: Floats,
    usual_amplitude: float,
    rng: np.random.Generator,
    start: Floats | None = None,
    max_steps: int = TUNING_STEPS,
) -> Kernel:
    """The most probable relevance of each direction, amplitude and noise, by damped Newton steps.

    `start` has the logarithms of a kernel that was tuned on most of the same rows, from which a step or two will do.
    """
    amplitude_prior = (usual_amplitude, AMPLITUDE_PRIOR_WIDTH)
    medians, widths = np.array([RELEVANCE_PRIOR] * directions.shape[1] + [amplitude_prior, NOISE_PRIOR]).T
    if start is None:
        logs, count, steps = np.log(medians), round(TUNING_ROWS * size_factor(len(inputs))), max_steps
    else:
        logs, count, steps = start, RETUNING_ROWS, int(np.clip(round(RETUNING_ROWS / len(inputs)), 1, max_steps))
    rows = rng.permutation(len(inputs))[:count]
    points = inputs[rows] @ directions

    for _ in range(steps):
        slopes = evidence_slopes(logs, points, targets[rows])
        gradient = slopes.gradient + (logs - np.log(medians)) / widths**2
        curvature = slopes.curvature + np.diag(1 / widths**2 + DAMPING)
        is_free = np.where(gradient > 0, logs > LOG_LIMITS[0], logs < LOG_LIMITS[1])
        step = np.zeros(len(logs))
        step[is_free] = -np.linalg.solve(curvature[np.ix_(is_free, is_free)], gradient[is_free])
        length = np.abs(step).max()
        logs = np.clip(logs + step / max(length / MAX_STEP, 1), *LOG_LIMITS)
        if length < SETTLED_STEP:
            break
    return Kernel(directions, logs)


def evidence_slopes(logs: Floats, points: Floats, targets: Floats) -> Slopes:
    """The gradient is Rasmussen and Williams's 5.9.

    The curvature is the average information (Gilmour, Thompson and Cullis, 1995), which costs next to nothing more.
    """
    signal, noise = np.exp(2 * logs[-2:])
    scaled = (points - points.mean(axis=0)) * np.exp(logs[:-2])
    covariance, by_distance = matern_with_slopes(scaled, signal, noise)
    factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    lower_inverse = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    alpha = linalg.blas.dsymv(1.0, lower_inverse, targets, lower=True)

    # For each parameter, the covariance's derivative times alpha, and the trace of its product with the inverse.
    weighted = by_distance * alpha
    moved_by_direction = scaled**2 * weighted.sum(axis=1)[:, None] - 2 * scaled * (weighted @ scaled)
    moved_by_direction += weighted @ scaled**2
    moved = np.column_stack([moved_by_direction, 2 * (targets - noise * alpha), 2 * noise * alpha])
    pairs = lower_inverse.T * by_distance  # each pair of rows once
    squares = (pairs.sum(axis=0) + pairs.sum(axis=1)) @ scaled**2 - 2 * (scaled * (pairs @ scaled)).sum(axis=0)
    noise_trace = noise * np.trace(lower_inverse)
    traces = 2 * np.append(squares, [len(targets) - noise_trace, noise_trace])

    curvature = moved.T @ linalg.blas.dsymm(1.0, lower_inverse, moved, lower=True) / 2
    return Slopes((traces - alpha @ moved) / 2, curvature)


class Regression:
    """Least squares on kernels at fixed inducing points, with the process's own norm as the penalty."""

    def __init__(self, points: Floats, centres: Floats, targets: Floats, penalty: float, emphasis: Floats) -> None:
        """Points and centres are (rows, directions), already scaled. `targets` is (rows, outputs)."""

        def normal_equations(part: "np.typing.NDArray[np.intp]") -> tuple[Floats, Floats]:
            gram, cross = np.zeros((len(centres), len(centres))), np.zeros((len(centres), targets.shape[1]))
            for rows in np.array_split(part, 1 + len(part) // BLOCK_ROWS):
                kernels = correlations(points[rows], centres) * emphasis[rows, None]
                gram += kernels.T @ kernels
                cross += kernels.T @ (targets[rows] * emphasis[rows, None])
            return gram, cross

        parts = np.array_split(np.arange(len(points)), PARTS if len(points) > BLOCK_ROWS else 1)
        gram, cross = (reduce(np.add, sums) for sums in zip(*in_threads(normal_equations, parts), strict=True))
        rounding = 1e-15 * np.trace(gram)  # which could else make the sum indefinite
        gram += penalty * matern_with_slopes(centres, 1.0, JITTER + rounding / penalty)[0]
        self._factor = linalg.cholesky(gram.T, overwrite_a=True, check_finite=False)
        self.weights: Floats = linalg.cho_solve((self._factor, False), cross, check_finite=False)

    def deviations(self, count: int, rng: np.random.Generator) -> Floats:
        """(inducing points, count): draws of the weights' error, where the noise is 1."""
        normal = rng.standard_normal((len(self._factor), count))
        return np.asarray(linalg.solve_triangular(self._factor, normal, check_finite=False))


def posterior(
    inputs: Floats,
    targets: Floats,
    kernel: Kernel,
    elsewhere: Floats,
    draws: int,
    rng: np.random.Generator,
    usual_inducing_points: int = INDUCING_POINTS,
) -> KernelExpansion:
    """The mean, then each draw. `elsewhere` are more inducing points, so that draws differ where there is no data."""
    chosen = rng.permutation(inputs)[: round(usual_inducing_points * size_factor(len(inputs))) - len(elsewhere)]
    metric = narrowed(kernel.metric)
    centres = np.concatenate([chosen, elsewhere]) @ metric
    penalty = (kernel.noise / kernel.amplitude) ** 2
    regression = Regression(inputs @ metric, centres, targets[:, None], penalty, np.ones(len(inputs)))
    deviations = kernel.noise * regression.deviations(draws // 2, rng)
    weights = regression.weights + np.column_stack([np.zeros(len(centres)), deviations, -deviations])
    return KernelExpansion(metric, centres, weights, np.zeros(weights.shape[1]))


def narrowed(metric: Floats) -> Floats:
    """A metric that gives the same distances with no more directions than inputs."""
    return np.asarray(np.linalg.qr(metric.T, mode="r")).T
