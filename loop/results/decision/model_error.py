"""How wrong the model's mean gain may be for a population, judged by its errors on the validation scenarios.

The error of one gain is a scale, which the model's own doubt predicts, times a Gaussian process. The mean error over
a population is then normal (Bayesian quadrature; O'Hagan, 1991). Errors cancel over a broad population, and
validation corrects what they have in common. Over a narrow one, or far from all validation, they do neither, and
the interval is as wide as that of a single network.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from loop.core.accuracy import student_critical_value
from loop.core.examples import Examples
from loop.learning.surrogates.kernel_expansion import directions, matern
from loop.learning.surrogates.scheme_model import SchemeModel
from loop.results.decision.expectations import Expectations, expectations_of
from scenarios.features import Floats, Mask
from scenarios.population import Population, thinned
from scenarios.space import Space

MIN_SCENARIOS = 8
MAX_SCENARIOS = 700
QUADRATURE_POINTS = 600
# The parts of the error's variance: alike everywhere, alike over a broad stretch, alike nearby, and from run to run.
# A few hundred scenarios cannot tell the last two apart, so each gets a large share, and the sum is above 1.
COMMON, BROAD, NEAR, NOISE = 0.05, 0.3, 0.5, 0.6
BROAD_LENGTH, NEAR_LENGTH = 0.8, 0.15
USUAL_SPREAD = 0.1
TAIL_DEGREES_OF_FREEDOM = 0.5  # for each independent error in a mean
PRIOR_SCENARIOS = 4  # what the errors against the other schemes count for, in judging those against one


class Correction(NamedTuple):
    """What to add to the model's mean gain, and how far the truth may lie from the result."""

    shift: float
    deviation: float
    degrees_of_freedom: float

    def reach(self, other_variance: float = 0.0) -> float:
        return student_critical_value(self.degrees_of_freedom) * float(np.sqrt(self.deviation**2 + other_variance))


class ErrorScale(NamedTuple):
    """The standard deviation of a gain's error, up to a factor. It grows with the gain, and with the ensemble's spread.

    It grows only as the root of the spread, since the members also agree where they are all wrong.
    """

    least: float
    per_lead: float

    def __call__(self, expected: Expectations) -> Floats:
        """(sessions, schemes). A scheme's gain over itself has no error."""
        variances = self.least**2 + USUAL_SPREAD * expected.spreads + (self.per_lead * expected.leads) ** 2
        is_other = np.arange(variances.shape[1]) != expected.chosen[:, None]
        return np.asarray(np.sqrt(variances) * is_other)

    @staticmethod
    def fit(expected: Expectations, errors: Floats) -> "ErrorScale":
        """The likeliest on a grid, for normal errors."""
        is_other = np.arange(errors.shape[1]) != expected.chosen[:, None]
        squares = errors[is_other] ** 2 + 1e-12

        def cost(shape: ErrorScale) -> float:
            variances = shape(expected)[is_other] ** 2
            return float(np.log(variances).mean() + np.log(np.mean(squares / variances)))

        grid = product([0.02, 0.04, 0.08, 0.16], [0, 0.02, 0.04, 0.08])
        return min(map(ErrorScale._make, grid), key=cost)


class Process(NamedTuple):
    """The standardised errors of the gain over one scheme, where another is recommended."""

    points: Floats
    errors: Floats
    whitening: Floats  # the inverse of the Cholesky factor of the points' correlation

    @staticmethod
    def of(points: Floats, errors: Floats) -> "Process":
        correlation = _correlation(points, points) + NOISE * np.eye(len(points))
        return Process(points, errors, np.linalg.inv(np.linalg.cholesky(correlation)))


@dataclass(frozen=True)
class ModelError:
    space: Space
    scale: ErrorScale
    processes: list[Process]  # for each scheme
    scenarios: int

    @staticmethod
    def of(model: SchemeModel, validation: Examples, is_allowed: Mask) -> "ModelError | None":
        """None if too few validation scenarios have run every scheme."""
        if len(validation) < MIN_SCENARIOS:
            return None
        validation = validation[:MAX_SCENARIOS]
        expected = expectations_of(model, Population.of(model.space, validation.codes), is_allowed)
        scores = model.rule.scores(validation.measurements)
        errors = expected.of_chosen(scores)[:, None] - scores - expected.leads
        scale = ErrorScale.fit(expected, errors)
        points = _points(model.space, validation.codes)
        processes = []
        for own_errors, scales in zip(errors.T, scale(expected).T, strict=True):
            is_other = scales > 0
            processes.append(Process.of(points[is_other], own_errors[is_other] / scales[is_other]))
        return ModelError(model.space, scale, processes, len(validation))

    def correction(self, scheme: int, networks: Floats, weighted_scales: Floats) -> Correction:
        """For the mean gain over `scheme`. `weighted_scales` is each session's share times the scale of its error."""
        process, total = self.processes[scheme], float(weighted_scales.sum())
        scenarios = len(process.errors) + PRIOR_SCENARIOS
        if total == 0:
            return Correction(0.0, 0.0, scenarios)
        rows, masses = thinned(weighted_scales, QUADRATURE_POINTS)
        points = _points(self.space, networks[rows])
        explained = process.whitening @ _correlation(process.points, points)
        correlation = _correlation(points, points)
        shift = (process.whitening @ process.errors) @ explained @ masses

        # Each session's covariance with itself is counted exactly, and not by the points that stand for it.
        # The covariance is `correlation - explained.T @ explained`, of which only two sums are needed.
        own = np.diag(correlation) - np.sum(explained**2, axis=0)
        of_all_pairs = masses @ correlation @ masses - np.sum((explained @ masses) ** 2)
        between_sessions = max(float(of_all_pairs - masses**2 @ own), 0.0)
        within_sessions = np.sum(weighted_scales**2) * (masses @ own / total + NOISE)
        variance = self._variance(scheme) * (between_sessions + within_sessions)

        # Single errors have heavy tails, and a mean of few independent ones keeps them.
        independent_errors = (COMMON + BROAD + NEAR + NOISE) * total**2 / (between_sessions + within_sessions)
        degrees_of_freedom = 1 / (1 / scenarios + 1 / (2 + TAIL_DEGREES_OF_FREEDOM * independent_errors))
        return Correction(float(shift), float(np.sqrt(variance)), float(degrees_of_freedom))

    def chances_below(self, bound: float, gains: Floats, scales: Floats) -> Floats:
        """That a run's gain is below `bound`, if its error is like those that were seen."""
        seen = np.sort(self._pooled_errors)
        chances = np.searchsorted(seen, (bound - gains) / np.where(scales > 0, scales, 1)) / len(seen)
        return np.where(scales > 0, chances, gains < bound)

    @property
    def _pooled_errors(self) -> Floats:
        return np.concatenate([process.errors for process in self.processes])

    def _variance(self, scheme: int) -> float:
        errors = self.processes[scheme].errors
        squares = errors @ errors + PRIOR_SCENARIOS * np.mean(self._pooled_errors**2)
        return float(squares / (len(errors) + PRIOR_SCENARIOS))


def _points(space: Space, codes: Floats) -> Floats:
    return np.asarray(space.encode(codes) @ directions(space))


def _correlation(first: Floats, second: Floats) -> Floats:
    broad = matern(first / BROAD_LENGTH, second / BROAD_LENGTH)
    near = matern(first / NEAR_LENGTH, second / NEAR_LENGTH)
    return np.asarray(COMMON + BROAD * broad + NEAR * near)
