"""Gaussian process regression, about a mean of 0, that stays quick at any size.

Scikit-learn's is cubic in the rows and has no inducing points. This one tunes on a sample, and then
projects all rows on a few hundred inducing points (the subset of regressors; Rasmussen and Williams, 8.3.1).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from loop.learning.surrogates.kernel_expansion import KernelExpansion, matern
from scenarios.features import Floats

TUNING_ROWS = 250
TUNING_STEPS = 20
INDUCING_POINTS = 450
USUAL_ROWS = 1500
MAX_SIZE_FACTOR = 2
BLOCK_ROWS = 1000
JITTER = 1e-5
# Log-normal priors, as (median, standard deviation of the log), for targets of about unit size.
RELEVANCE_PRIOR = (1.0, 1.0)
AMPLITUDE_PRIOR_WIDTH = 1.0
NOISE_PRIOR = (0.25, 1.0)


@dataclass(frozen=True)
class Kernel:
    metric: Floats  # (inputs, directions): the directions, each scaled by its relevance
    amplitude: float
    noise: float


def size_factor(rows: int) -> float:
    """The factor on a model's size. Much data shows finer shapes than a model of the usual size can hold."""
    return float(np.clip(np.sqrt(rows / USUAL_ROWS), 1, MAX_SIZE_FACTOR))


def tune(
    inputs: Floats, targets: Floats, directions: Floats, usual_amplitude: float, rng: np.random.Generator
) -> Kernel:
    """The most probable relevance of each direction, amplitude and noise."""
    rows = rng.permutation(len(inputs))[: round(TUNING_ROWS * size_factor(len(inputs)))]
    points, amplitude_prior = inputs[rows] @ directions, (usual_amplitude, AMPLITUDE_PRIOR_WIDTH)
    medians, widths = np.array([RELEVANCE_PRIOR] * directions.shape[1] + [amplitude_prior, NOISE_PRIOR]).T

    def objective(logs: Floats) -> tuple[float, Floats]:
        value, gradient = negative_log_evidence(logs, points, targets[rows])
        off_prior = (logs - np.log(medians)) / widths
        return value + float(off_prior @ off_prior) / 2, gradient + off_prior / widths

    bounds = [(-4.0, 3.5)] * len(medians)
    found = optimize.minimize(
        objective,
        np.log(medians),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxfun": TUNING_STEPS, "ftol": 1e-4},
    )
    *relevances, amplitude, noise = np.exp(found.x)
    return Kernel(directions * relevances, amplitude, noise)


def negative_log_evidence(logs: Floats, points: Floats, targets: Floats) -> tuple[float, Floats]:
    """Its value and gradient (Rasmussen and Williams, 5.8 and 5.9). `logs`: relevances, amplitude, noise."""
    scaled, signal, noise = points * np.exp(logs[:-2]), np.exp(2 * logs[-2]), np.exp(2 * logs[-1])
    norms = (scaled**2).sum(axis=1)
    distances = np.sqrt(5 * np.maximum(norms[:, None] + norms - 2 * scaled @ scaled.T, 0))
    decay = signal * np.exp(-distances)
    covariance = (1 + distances + distances**2 / 3) * decay
    factor = linalg.cholesky(covariance + noise * np.eye(len(points)), lower=True, check_finite=False)
    inverse = linalg.lapack.dpotri(factor, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    alpha = inverse @ targets
    sensitivity = inverse - np.outer(alpha, alpha)
    slopes = sensitivity * decay * (1 + distances) * (-5 / 3)
    by_direction = slopes.sum(axis=1) @ scaled**2 - (scaled * (slopes @ scaled)).sum(axis=0)
    gradient = np.append(by_direction, [(sensitivity * covariance).sum(), noise * np.trace(sensitivity)])
    return float(targets @ alpha / 2 + np.log(np.diag(factor)).sum()), gradient


class Basis:
    """Kernels at fixed inducing points, whitened so that a standard normal prior on their weights is the process."""

    def __init__(self, metric: Floats, centres: Floats) -> None:
        self._metric, self._centres = metric, centres @ metric
        correlation = matern(self._centres, self._centres) + JITTER * np.eye(len(centres))
        self._whitening = linalg.lapack.dtrtri(linalg.cholesky(correlation, check_finite=False))[0]

    def __call__(self, inputs: Floats) -> Floats:
        return np.asarray(matern(inputs @ self._metric, self._centres) @ self._whitening)

    def moments(self, inputs: Floats, targets: Floats, emphasis: Floats | None = None) -> tuple[Floats, Floats]:
        """The features' products with themselves and with the targets, which is all that least squares needs.

        Whitening sums over blocks of rows is quicker than whitening each row, and needs little memory.
        """
        emphasis = np.ones(len(inputs)) if emphasis is None else emphasis
        gram, cross = np.zeros_like(self._whitening), np.zeros((len(self._centres), *targets.shape[1:]))
        for rows in np.array_split(np.arange(len(inputs)), 1 + len(inputs) // BLOCK_ROWS):
            kernels = matern(inputs[rows] @ self._metric, self._centres).T * emphasis[rows]
            gram += kernels @ kernels.T
            cross += (kernels * emphasis[rows]) @ targets[rows]
        rounding = 1e-15 * gram.max() * np.sqrt(len(gram)) / JITTER  # which could else make the result indefinite
        return self._whitening.T @ gram @ self._whitening + rounding * np.eye(len(gram)), self._whitening.T @ cross

    def expansion(self, weights: Floats, offsets: Floats) -> KernelExpansion:
        return KernelExpansion(self._metric, self._centres, self._whitening @ weights, offsets)


def ridge(gram: Floats, cross: Floats, penalty: float) -> Floats:
    return np.asarray(
        linalg.cho_solve(linalg.cho_factor(gram + penalty * np.eye(len(gram)), check_finite=False), cross)
    )


def posterior(
    inputs: Floats, targets: Floats, kernel: Kernel, elsewhere: Floats, draws: int, rng: np.random.Generator
) -> KernelExpansion:
    """The mean, then each draw. `elsewhere` are more inducing points, so that draws differ where there is no data."""
    centres = rng.permutation(inputs)[: round(INDUCING_POINTS * size_factor(len(inputs))) - len(elsewhere)]
    basis = Basis(kernel.metric, np.concatenate([centres, elsewhere]))
    gram, cross = basis.moments(inputs, targets)
    factor = linalg.cholesky(gram + (kernel.noise / kernel.amplitude) ** 2 * np.eye(len(gram)), check_finite=False)
    root = linalg.lapack.dtrtri(factor)[0]  # times its transpose, the weights' covariance over the noise's variance
    mean = root @ (root.T @ cross)
    deviations = kernel.noise * root @ rng.standard_normal((len(mean), draws // 2))
    weights = mean[:, None] + np.column_stack([np.zeros(len(mean)), deviations, -deviations])
    return basis.expansion(weights, np.zeros(weights.shape[1]))
