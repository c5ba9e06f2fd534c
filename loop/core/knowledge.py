"""What the operator knows beforehand: where to look, what to leave out, and how features act."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from scenarios.checked import Checked, Name, fold_keys
from scenarios.errors import InputError, located, require_known, unknown
from scenarios.features import Choice, Floats
from scenarios.region import Box, BoxUnion
from scenarios.space import Space

OUTSIDE_PRIOR = 0.05  # the prior's density away from the places to look, relative to inside them
FAVOUR = 2.0

Conditions = Annotated[dict[str, Any], BeforeValidator(fold_keys)]


class Knowledge(Checked):
    look: tuple[Conditions, ...] = ()
    confidence: float = Field(default=2.0, ge=0, le=100)
    leave_out: tuple[Conditions, ...] = ()
    favour: tuple[Name, ...] = ()
    ignore: tuple[Name, ...] = ()
    increasing: tuple[Name, ...] = ()
    decreasing: tuple[Name, ...] = ()
    independent: tuple[Name, ...] = ()

    def check(self, space: Space) -> None:
        for key in ("look", "leave_out"):
            with located(key):
                BoxUnion(space, [box_of(space, conditions) for conditions in getattr(self, key)])
        for key in ("favour", "ignore", "increasing", "decreasing", "independent"):
            with located(key):
                require_known("feature", getattr(self, key), space.varying)
        for name in (*self.increasing, *self.decreasing):
            if isinstance(space.varying[name], Choice) or (name in self.increasing and name in self.decreasing):
                raise InputError(f"{name}: only a range can be increasing or decreasing, and not both")
        if not self.allowed(BoxUnion(space)).boxes:
            raise InputError("leave_out: nothing of the space is left")

    def allowed(self, union: BoxUnion) -> BoxUnion:
        return union.without([box_of(union.space, conditions) for conditions in self.leave_out])

    def places(self, space: Space) -> list[Box]:
        return [box_of(space, conditions) for conditions in self.look]

    def prior_weights(self, space: Space, codes: Floats, round_number: int) -> Floats:
        """πBO: the prior, raised to a power that fades with each round."""
        if not self.look:
            return np.ones(len(codes))
        is_inside = BoxUnion(space, self.places(space)).membership(codes).any(axis=1)
        return np.asarray(np.where(is_inside, 1.0, OUTSIDE_PRIOR) ** (self.confidence / round_number))

    def emphasis(self, name: str) -> float:
        """The factor on a feature's disagreement."""
        return 0.0 if name in self.ignore else FAVOUR if name in self.favour else 1.0


def box_of(space: Space, conditions: Mapping[str, Any]) -> Box:
    """A box from `{name: [low, high]}` or `{name: value}`."""
    box = {}
    for name, given in conditions.items():
        if name not in space.varying:
            raise unknown("feature", name, space.varying)
        with located(name):
            if isinstance(given, Mapping):
                given = [given.get("low", -np.inf), given.get("high", np.inf)]
            ends = given if isinstance(given, list | tuple) else [given, given]
            try:
                low, high = space.varying[name].codes(ends).tolist()
            except InputError:
                raise
            except (TypeError, ValueError):
                raise InputError(f"give one value or [low, high], not {given!r}") from None
            if isinstance(space.varying[name], Choice) and low != high:
                raise InputError("give one choice in each region")
        box[name] = (low, high)
    return box
