"""The operator's say on a round's regions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from loop.core.knowledge import box_of
from loop.core.rounds import Region
from loop.learning.strategies.base import Proposal, Situation
from scenarios.errors import InputError
from scenarios.region import BoxUnion
from scenarios.space import Space

DROP = "drop"

Decisions = Mapping[int, str | Mapping[str, Any]]
"""By a region's index: "drop", or conditions such as `{"rate_mbps": [2, 10]}` to narrow it to. Others stand."""

Reviewer = Callable[[Space, Sequence[Region]], Decisions]


def decided(space: Space, region: Region, decision: str | Mapping[str, Any] | None) -> Region:
    if decision is None or decision == DROP:
        return region.model_copy(update={"decision": "dropped" if decision else "accepted"})
    if isinstance(decision, str):
        raise InputError(f"{decision!r} is no decision; give {DROP!r} or conditions")
    box = dict(region.box)
    for name, (low, high) in box_of(space, decision).items():
        old_low, old_high = box.get(name, (space.axes[name].low, space.axes[name].high))
        box[name] = (max(low, old_low), min(high, old_high))
    BoxUnion(space, [box])  # refuses an empty one
    return region.model_copy(update={"decision": "narrowed", "box": box, "proposed_box": region.box})


def reviewed(situation: Situation, proposal: Proposal, decisions: Decisions) -> Proposal:
    """The same number of scenarios, with those of dropped and narrowed regions drawn again."""
    space = situation.settings.space
    regions = [decided(space, region, decisions.get(index)) for index, region in enumerate(proposal.regions)]
    stays = [index is None or regions[index].decision == "accepted" for index in proposal.region_of]
    result = Proposal(
        proposal.codes[np.array(stays, bool)],
        regions,
        [i for i, kept in zip(proposal.region_of, stays, strict=True) if kept],
    )
    for index, region in enumerate(regions):
        if region.decision == "narrowed":
            result = result.with_sample(situation, [region], proposal.region_of.count(index))
    left = [region for region in regions if region.decision != "dropped"]
    if left:
        return result.with_sample(situation, left, len(proposal.codes) - len(result.codes))
    rest = situation.settings.domain.without([region.box for region in regions])
    elsewhere = [Region(box=dict(box), reason="uniform") for box in rest.boxes]
    return result.with_sample(situation, elsewhere, len(proposal.codes) - len(result.codes)).filled(
        situation, len(proposal.codes)
    )
