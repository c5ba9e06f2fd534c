"""The networks that may be tried: those of the space, or the sessions of the population."""

import numpy as np
from scipy.spatial import KDTree

from loop.tools.experiment.points import rounded
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample_independently

REFERENCE_NETWORKS = 10_000
ROUNDING = 0.002  # of a feature's range; it keeps the commands short


class Networks:
    def __init__(self, domain: BoxUnion, rng: np.random.Generator) -> None:
        self.domain, self.space = domain, domain.space
        self.reference = sample_independently(domain, REFERENCE_NETWORKS, rng)  # a fair sample, which is not run
        self._distinct = np.unique(self.reference, axis=0)
        self._tree = KDTree(self.space.to_unit(self._distinct))

    def nearest(self, positions: Floats) -> Floats:
        """The codes of the network that may be tried at each point of the unit cube, or else of one near it."""
        codes = self.space.from_unit(positions)
        is_barred = ~self.domain.may_hold(codes) | (self.domain.population is not None)
        if is_barred.any():
            codes[is_barred] = self._distinct[self._tree.query(positions[is_barred])[1]]
        return codes

    def rounded(self, codes: Floats) -> Floats:
        """A session keeps its values, and no network is moved into a region that is left out."""
        if self.domain.population is not None or not len(codes):
            return codes
        near = rounded(self.space, codes, ROUNDING)
        return np.where(self.domain.may_hold(near)[:, None], near, codes)
