"""Groups what the search has seen into distinct regions, each with its worst network. Nothing here is confirmed yet."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from loop.tools.versus.boxes import Cells, Ends, Grid, holds
from loop.tools.versus.landscape import Landscape
from loop.tools.versus.networks import Networks
from loop.tools.versus.pairs import Pairs
from scenarios.features import Floats, Mask
from scenarios.region import Box

PLAIN_LOSS = math.log(1.25)  # a region is where the new scheme loses this much, or half as much as at its worst
PURITY = 0.45  # a box takes in a slice if it loses in more than this share of it
JOINING_PURITY = 0.3  # lower, since the search seldom looks between two parts of a region
TAKEN_GAIN = -1.0  # of a network in an earlier region, which keeps regions apart
LEAST_NEW_SHARE = 0.03  # that a region must add, unless a hill parts it from the earlier ones
MOST_ATTEMPTS = 8
TREES = 40


class Suspect(NamedTuple):
    codes: Floats  # of its worst network
    has_fault: bool  # the new scheme has failed there
    box: Box
    members: Floats  # a fair sample of the box, of which none has been run
    share: float  # of the space or the sessions


class Lead(NamedTuple):
    row: int  # of the landscape
    ends: Ends


def suspects(
    pairs: Pairs, networks: Networks, count: int, least_loss: float, rng: np.random.Generator
) -> list[Suspect]:
    """By sequential covering: the worst network that no region holds yet gets a region around it. Failures go first."""
    covering = _Covering(pairs, networks, rng)
    landscape = covering.landscape
    is_open = landscape.has_fault | (landscape.expected < -max(least_loss, min(landscape.noise, PLAIN_LOSS)))
    is_open[0] |= landscape.expected[0] < -least_loss  # the worst is worth a test even if it is within the noise
    for _ in range(MOST_ATTEMPTS):
        if not is_open.any():
            break
        lead = covering.lead_at(covering.next_row(is_open))
        if not covering.join(lead) and len(covering.leads) < count and covering.is_distinct(lead):
            covering.leads.append(lead)
        is_open &= ~holds(lead.ends, covering.tried_cells) & ~covering.is_near_a_lead(covering.tried_cells)
    return [covering.suspect(lead) for lead in covering.leads]


class _Covering:
    """Boxes are fitted to a forest's chances that the new scheme loses, since a fault's edges are often sharp."""

    def __init__(self, pairs: Pairs, networks: Networks, rng: np.random.Generator) -> None:
        self.landscape = Landscape(pairs, networks, rng)
        self.leads: list[Lead] = []
        self._pairs, self._networks, self._grid = pairs, networks, Grid(networks.space)
        # The networks that were tried count too, so that a region too small for the reference sample still has a shape.
        self._codes = np.concatenate([networks.reference, self.landscape.codes])
        self._cells = self._grid.cells(self._codes)
        self._reference_cells, self.tried_cells = np.split(self._cells, [len(networks.reference)])
        self._forest_seed = int(rng.integers(2**31))
        self._gains_by_loss: dict[float | None, Floats] = {}

    def next_row(self, is_open: Mask) -> int:
        """A failure; or else the worst network of a valley that has no box yet; or else the worst."""
        rows = np.flatnonzero(is_open)
        in_new_valleys = rows[self._is_in_new_valley(rows.tolist())]
        return int(np.concatenate([rows[self.landscape.has_fault[rows]], in_new_valleys, rows])[0])

    def lead_at(self, row: int) -> Lead:
        gains = self._gains(row).copy()
        for earlier in self.leads:
            gains[holds(earlier.ends, self._cells)] = TAKEN_GAIN
        return Lead(row, self._grid.best_box(self._cells, gains, self.tried_cells[row]))

    def join(self, lead: Lead) -> bool:
        """Widen an earlier box to hold this one too, if what lies between them may well be bad too."""
        for index, earlier in enumerate(self.leads):
            gains = self._gains(earlier.row)
            both = np.stack([earlier.ends, lead.ends])
            hull = np.column_stack([both[:, :, 0].min(axis=0), both[:, :, 1].max(axis=0)])
            is_same_kind = gains[len(self._reference_cells) + lead.row] > 0
            is_between = holds(hull, self._cells) & ~holds(earlier.ends, self._cells) & ~holds(lead.ends, self._cells)
            if is_same_kind and np.sum(gains[is_between] + PURITY - JOINING_PURITY) >= 0:
                self.leads[index] = earlier._replace(ends=self._grid.without_weak_conditions(self._cells, gains, hull))
                return True
        return False

    def is_distinct(self, lead: Lead) -> bool:
        is_new = holds(lead.ends, self._reference_cells) & ~self.is_near_a_lead(self._reference_cells)
        return bool(self._is_in_new_valley([lead.row])[0] or is_new.mean() >= LEAST_NEW_SHARE)

    def is_near_a_lead(self, cells: Cells) -> Mask:
        is_near = np.zeros(len(cells), bool)
        for lead in self.leads:
            is_near |= holds(self._grid.widened(lead.ends), cells)
        return is_near

    def suspect(self, lead: Lead) -> Suspect:
        is_member = holds(lead.ends, self._reference_cells)
        return Suspect(
            codes=self.landscape.codes[lead.row],
            has_fault=bool(self.landscape.has_fault[lead.row]),
            box=self._grid.box(lead.ends),
            members=self._networks.reference[is_member],
            share=float(is_member.mean()),
        )

    def _is_in_new_valley(self, rows: list[int]) -> Mask:
        is_new = np.ones(len(rows), bool)
        for lead in self.leads:
            is_new &= self.landscape.is_apart(rows, lead.row)
        return is_new

    def _gains(self, row: int) -> Floats:
        """What each network adds to a box around this one: its chance to be bad as well, less the purity.

        A plain win counts against a box, since a few large ones would outweigh the losses around them.
        """
        pairs, space = self._pairs, self._networks.space
        loss = None if self.landscape.has_fault[row] else min(-float(self.landscape.expected[row]) / 2, PLAIN_LOSS)
        if loss not in self._gains_by_loss:
            is_known = ~np.isnan(pairs.differences)
            wins = np.clip(pairs.differences - PLAIN_LOSS, 0, 1)
            badness = pairs.is_fault if loss is None else np.where(pairs.differences < -loss, 1.0, -wins)
            forest = ExtraTreesRegressor(TREES, random_state=self._forest_seed)
            forest.fit(space.encode(pairs.codes[is_known]), badness[is_known])
            self._gains_by_loss[loss] = forest.predict(space.encode(self._codes)) - PURITY
        return self._gains_by_loss[loss]
