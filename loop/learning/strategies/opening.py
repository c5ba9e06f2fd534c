"""A batch for when there is no model yet, mixed as PriorBand mixes its policies."""

import numpy as np

from loop.core.rounds import Region
from loop.learning.strategies.base import Proposal, Situation, empty_proposal

PRIOR_SHARE = 0.5  # at the cheapest fidelity; the rest is uniform
PRIOR_SHARE_AFTER_SIM = 0.75  # the simulator has already looked everywhere, so the dear runs may trust the prior more


def opening(situation: Situation, count: int) -> Proposal:
    knowledge = situation.settings.knowledge
    places = [Region(box=dict(box), reason="prior") for box in knowledge.places(situation.settings.space)]
    share = PRIOR_SHARE_AFTER_SIM if situation.prior else PRIOR_SHARE
    share *= np.tanh(knowledge.confidence / max(situation.round_number, 1))
    return empty_proposal(situation).with_sample(situation, places, round(share * count)).filled(situation, count)
