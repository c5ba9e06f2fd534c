"""What is explained: a chance over a space, by a committee."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample
from scenarios.space import Space


@dataclass(frozen=True)
class Subject:
    space: Space
    models: Callable[[Floats], Floats]  # codes → (rows, the vote and then each member)
    domain: BoxUnion | None = None  # if parts of the space were left out

    def __call__(self, codes: Floats) -> Floats:
        """The vote, for codes of any shape (..., features)."""
        return self.models(codes.reshape(-1, codes.shape[-1]))[:, 0].reshape(codes.shape[:-1])

    def uniform(self, count: int, seed: int = 0) -> Floats:
        """Explanations average over these, not over the samples, which crowd the boundary. `count` is a power of 2."""
        return self.space.from_unit(qmc.Sobol(len(self.space.varying), rng=np.random.default_rng(seed)).random(count))

    def studied(self, count: int, seed: int = 0) -> Floats:
        """Like `uniform`, but not where the model knows nothing."""
        if self.domain is None or self.domain.boxes == [{}]:
            return self.uniform(count, seed)
        return sample(self.domain, count, np.random.default_rng(seed))


def varied(codes: Floats, column: int, values: Floats) -> Floats:
    """(rows, values, features): each row with one feature set to each value."""
    copies = np.repeat(codes[:, None], len(values), axis=1)
    copies[..., column] = values
    return copies
