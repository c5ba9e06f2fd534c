"""The label rule: which scheme is best, given measurements.

Arrays are (..., schemes), with the candidate first and NaN where a scheme has no measurement.
"""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from scenarios.checked import AnyCase, Checked, Name
from scenarios.errors import InputError
from scenarios.features import Floats

UNKNOWN = -1
TINY = 1e-9  # keeps the logarithm of a zero finite

Labels = NDArray[np.int64]


class LabelRule(Checked):
    candidate: Name = "scream"
    rivals: tuple[Name, ...] = ("cubic", "bbr", "ledbat", "copa")
    objective: Annotated[Literal["delay", "throughput", "ratio"], AnyCase] = "delay"
    floor_mbps_per_flow: float = Field(default=1.0, ge=0)
    floor_share: float = Field(default=0.5, ge=0, le=1)
    tie_margin: float = Field(default=0.0, ge=0)

    @model_validator(mode="after")
    def _check_schemes(self) -> Self:
        if not self.rivals or len(set(self.schemes)) < len(self.schemes):
            raise InputError("rivals must be one or more schemes, all different and none the candidate")
        return self

    @property
    def schemes(self) -> tuple[str, ...]:
        return (self.candidate, *self.rivals)

    def floor_mbps(self, throughput_mbps: Floats, flows: Floats) -> Floats:
        """(..., 1): by the schemes measured so far. Further runs can only raise it."""
        highest = np.fmax.reduce(throughput_mbps, axis=-1)
        return np.asarray(np.fmin(self.floor_mbps_per_flow * flows, self.floor_share * highest)[..., None])

    def costs(self, throughput_mbps: Floats, delay_ms: Floats) -> Floats:
        """The objective as something to minimise, with the tie margin credited to the candidate."""
        costs = np.ones_like(delay_ms) if self.objective == "throughput" else delay_ms.copy()
        if self.objective != "delay":
            costs /= np.maximum(throughput_mbps, TINY)
        costs[..., 0] /= 1 + self.tie_margin
        return costs

    def winners(self, throughput_mbps: Floats, delay_ms: Floats, flows: Floats) -> Labels:
        """The index of the best of the schemes measured. An exact tie goes to the earlier."""
        qualifies = throughput_mbps >= self.floor_mbps(throughput_mbps, flows)
        return np.asarray(np.where(qualifies, self.costs(throughput_mbps, delay_ms), np.inf).argmin(axis=-1))

    def labels(self, throughput_mbps: Floats, delay_ms: Floats, flows: Floats) -> Labels:
        """1 or 0 where no missing run could change it, and UNKNOWN elsewhere."""
        own_mbps, costs = throughput_mbps[..., :1], self.costs(throughput_mbps, delay_ms)
        is_below_floor = (own_mbps < self.floor_mbps(throughput_mbps, flows))[..., 0]
        # Such a rival qualifies whenever the candidate does, however high the floor turns out.
        highest_floor_mbps = self.floor_mbps_per_flow * flows[..., None] * (self.floor_share > 0)
        is_beaten = (throughput_mbps >= np.minimum(own_mbps, highest_floor_mbps)) & (costs < costs[..., :1])
        is_complete = ~np.isnan(throughput_mbps).any(axis=-1)
        partial = np.where(is_below_floor | is_beaten.any(axis=-1), 0, UNKNOWN)
        return np.where(is_complete, self.winners(throughput_mbps, delay_ms, flows) == 0, partial)
