"""Looks for the networks in which the new scheme does worst.

Each round spends its pairs in five ways: at random; where a draw of the Gaussian process is lowest (Thompson
sampling); on the worst networks so far with one feature changed; near them; and on them again, with other seeds.
Its weight moves from the first to the last.
"""

import numpy as np

from loop.tools.experiment import points
from loop.tools.versus.landscape import DRAWS, Landscape
from loop.tools.versus.networks import Networks
from loop.tools.versus.pairs import Comparison
from scenarios.features import Floats

MOST_ROUNDS = 14
LEAST_BATCH = 6
# Shares of a batch, in the first round and in the last. Neighbours get the rest.
RANDOM_SHARES = (0.25, 0.0)
THOMPSON_SHARES = (0.35, 0.05)
REDRAWN_SHARES = (0.25, 0.1)
REPEAT_SHARES = (0.0, 0.35)
CANDIDATES = 1500
NEIGHBOURS = 16  # among which the process picks one
ELITE = 8  # the worst networks, of which a share are repeated and have their neighbours tried
VALLEY_CANDIDATES = 150
OTHER_VALLEYS_SHARE = 0.25


def search(comparison: Comparison, networks: Networks, pairs: int, valleys: int, rng: np.random.Generator) -> None:
    """Adds so many pairs to the comparison. It follows up to `valleys` separate leads."""
    rounds = min(max(pairs // LEAST_BATCH, 1), MOST_ROUNDS)
    comparison.loop.progress.begin(f"searching for where {comparison.new} does worst", 2 * pairs)
    for number, batch in enumerate(np.array_split(np.arange(pairs), rounds)):
        if comparison.keeps_failing or not len(batch):
            return
        landscape = Landscape(comparison.so_far, networks, rng)
        stage = number / max(rounds - 1, 1)
        comparison.measure(_next_batch(landscape, networks, count=len(batch), stage=stage, valleys=valleys, rng=rng))


def _next_batch(
    landscape: Landscape, networks: Networks, *, count: int, stage: float, valleys: int, rng: np.random.Generator
) -> Floats:
    """`stage` runs from 0 in the first round to 1 in the last."""

    def share_of_batch(shares: tuple[float, float]) -> int:
        return int(count * np.interp(stage, (0, 1), shares) + rng.random())

    anywhere = networks.nearest(points.with_ends(CANDIDATES + count, len(networks.space.axes), rng))
    if landscape.is_flat:
        return networks.rounded(anywhere[:count])
    bottoms = _valley_bottoms(landscape, valleys)
    repeats = _repeats(landscape, bottoms, share_of_batch(REPEAT_SHARES))
    by_thompson = _lowest_of_draws(landscape, anywhere[count:], share_of_batch(THOMPSON_SHARES))
    at_random = anywhere[: share_of_batch(RANDOM_SHARES)]
    # The process cannot foresee a cliff in a feature that has not mattered so far, so it has no say in these.
    centres = _among_the_worst(landscape, networks, bottoms, share_of_batch(REDRAWN_SHARES), rng)
    redrawn = networks.nearest(points.with_one_redrawn(centres, rng))
    nearby = _best_neighbours(landscape, networks, _among_the_worst(landscape, networks, bottoms, count, rng), rng)
    new_networks = np.concatenate([by_thompson, redrawn, at_random, nearby])[: count - len(repeats)]
    return np.concatenate([repeats, networks.rounded(new_networks)])


def _valley_bottoms(landscape: Landscape, count: int) -> list[int]:
    """The worst network, and then the worst of each other valley in which the new scheme loses."""
    bottoms = [0]
    others = [row for row in range(1, min(VALLEY_CANDIDATES, len(landscape.codes))) if landscape.expected[row] < 0]
    while others and len(bottoms) < count:
        others = np.compress(landscape.is_apart(others, bottoms[-1]), others).tolist()
        if others:
            bottoms.append(others.pop(0))
    return bottoms


def _repeats(landscape: Landscape, bottoms: list[int], count: int) -> Floats:
    """The leads whose difference is least sure, so that the worst is not just the luckiest."""
    leads = dict.fromkeys([*bottoms, *range(min(max(ELITE, count), len(landscape.codes)))])
    unsettled = [row for row in leads if not landscape.is_settled[row]]
    fewest_pairs_first = sorted(
        unsettled, key=lambda row: landscape.counts[row] * (1 + row / ELITE * (row not in bottoms))
    )
    return landscape.codes[fewest_pairs_first[:count]]


def _lowest_of_draws(landscape: Landscape, candidates: Floats, count: int) -> Floats:
    """Each draw's lowest candidate, then each draw's second, and so on, without any twice."""
    ranked = np.argsort(landscape.draws(candidates), axis=0)
    return candidates[list(dict.fromkeys(ranked.ravel().tolist()))[:count]]


def _among_the_worst(
    landscape: Landscape, networks: Networks, bottoms: list[int], count: int, rng: np.random.Generator
) -> Floats:
    """Points of the unit cube: mostly of the very worst networks, and some of the other valleys."""
    rows = np.minimum(rng.geometric(2 / ELITE, count), len(landscape.codes)) - 1
    if len(bottoms) > 1:
        rows = np.where(rng.random(count) < OTHER_VALLEYS_SHARE, rng.choice(bottoms[1:], count), rows)
    return networks.space.to_unit(landscape.codes[rows])


def _best_neighbours(landscape: Landscape, networks: Networks, centres: Floats, rng: np.random.Generator) -> Floats:
    """For each centre, the lowest of some neighbours in one draw of the process."""
    count = len(centres)
    candidates = networks.nearest(points.neighbours(np.repeat(centres, NEIGHBOURS, axis=0), rng))
    heights = landscape.draws(candidates).reshape(count, NEIGHBOURS, DRAWS)
    own_draw = heights[np.arange(count), :, np.arange(count) % DRAWS]
    return np.asarray(candidates.reshape(count, NEIGHBOURS, -1)[np.arange(count), own_draw.argmin(axis=1)])
