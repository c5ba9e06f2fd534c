"""What the pairs so far say of the difference in score, in the networks that were tried and in any other."""

import numpy as np

from loop.learning.surrogates import gaussian_process
from loop.learning.surrogates.kernel_expansion import directions
from loop.tools.versus.networks import Networks
from loop.tools.versus.pairs import Pairs
from scenarios.features import Floats, Mask

DRAWS = 24
SPREAD_INDUCING_POINTS = 60
CEILING_QUANTILE = 0.75  # how far the new scheme wins, where it does, is of no use to the search
LEAST_SCALE = 1e-3
SETTLED_ERROR = 0.03  # a standard error that is this share of the difference needs no more repeats
HILL_POINTS = np.linspace(0.15, 0.85, 5)
HILL_HEIGHT = 0.5  # as a share of the shallower valley's depth


class Landscape:
    """A Gaussian process of the difference. The arrays have a row for each network that was tried, the worst first."""

    def __init__(self, pairs: Pairs, networks: Networks, rng: np.random.Generator) -> None:
        self._space = space = networks.space
        is_known = ~np.isnan(pairs.differences)
        codes, differences = pairs.codes[is_known], pairs.differences[is_known]

        ceiling = max(float(np.quantile(differences, CEILING_QUANTILE)), 0.0)
        capped = np.minimum(differences, ceiling)
        self._level, self._scale = float(np.median(capped)), max(float(capped.std()), LEAST_SCALE)
        self.is_flat = self._scale == LEAST_SCALE
        inputs, targets = space.encode(codes), (capped - self._level) / self._scale
        kernel = gaussian_process.tune(inputs, targets, directions(space), 1.0, rng)
        self.noise = self._scale * kernel.noise  # of one pair, with all that the process cannot follow
        elsewhere = space.encode(rng.choice(networks.reference, SPREAD_INDUCING_POINTS))
        self._process = gaussian_process.posterior(inputs, targets, kernel, elsewhere, DRAWS, rng)

        tried, network_of_pair, counts = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        network_of_pair = network_of_pair.ravel()
        sums = np.bincount(network_of_pair, differences)
        squares = np.bincount(network_of_pair, (differences - (sums / counts)[network_of_pair]) ** 2)
        standard_errors = np.sqrt(squares / np.maximum(counts - 1, 1) / counts)
        # The process counts as one more pair. That damps a lucky draw, and keeps a narrow fault that it smooths over.
        expected = (sums + self.mean(tried)) / (counts + 1)
        worst_first = np.argsort(expected, kind="stable")
        self.codes: Floats = tried[worst_first]
        self.expected: Floats = expected[worst_first]
        self.counts = counts[worst_first]
        self.is_settled: Mask = ((counts >= 2) & (standard_errors <= SETTLED_ERROR * np.abs(expected)))[worst_first]
        self.has_fault: Mask = (np.bincount(network_of_pair, pairs.is_fault[is_known]) > 0)[worst_first]

    def mean(self, codes: Floats) -> Floats:
        return np.asarray(self._level + self._scale * self._process(self._space.encode(codes))[:, 0])

    def draws(self, codes: Floats) -> Floats:
        """(networks, draws) of the posterior, on a scale of their own."""
        return self._process(self._space.encode(codes))[:, 1:]

    def is_apart(self, rows: list[int], other: int) -> Mask:
        """Whether a hill lies between each of these networks and the other: Ursem's hill-valley test (1999)."""
        starts, end = self._space.to_unit(self.codes[rows]), self._space.to_unit(self.codes[[other]])
        between = starts[:, None] + HILL_POINTS[:, None] * (end - starts)[:, None]
        heights = self.mean(self._space.from_unit(between.reshape(-1, starts.shape[1]))).reshape(len(rows), -1)
        ends = np.maximum(self.mean(self.codes[rows]), self.mean(self.codes[[other]]))
        return np.asarray((ends < 0) & (heights.max(axis=1) > ends * (1 - HILL_HEIGHT)))
