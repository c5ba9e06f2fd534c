"""Looks for the best setting. It tries a few in each of many networks, where a full evaluation would try one in all."""

from typing import NamedTuple

import numpy as np

from loop.tools.experiment import points
from loop.tools.tune.gain_model import DRAWS, GainModel
from loop.tools.tune.gains import GainMeter
from loop.tools.tune.parameters import Parameters
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample_independently

SETTINGS_PER_NETWORK = 4
RUNS_PER_NETWORK = SETTINGS_PER_NETWORK + 1
OPENING_SHARE = 0.25  # of the networks, whose settings are random
MOST_ROUNDS = 8
LEAST_BATCH = 4
TYPICAL_NETWORKS = 1000
CANDIDATES = 400
SPREAD = 2.0  # on the posterior's deviations: the aim is to know the best setting, not to gain while searching
STEP_SIZES = (0.25, 0.12)  # as a share of each range, in the first round and in the last
POLISHING_PASSES = 3
NEGLIGIBLE_GAIN = 0.001  # a parameter whose change gains less keeps its current value
ROUNDING = 0.01  # of a range


class Choice(NamedTuple):
    best: Floats  # one setting for all networks
    model: GainModel
    candidates: Floats  # among which a network's own setting is chosen

    def for_each(self, networks: Floats) -> Floats:
        """The best one of all, unless another is expected to do better there."""
        gains = self.model.in_each(networks, np.vstack([self.best, self.candidates]))
        gains[:, 0] += NEGLIGIBLE_GAIN
        return np.asarray(np.vstack([self.best, self.candidates])[gains.argmax(axis=1)])


def search(meter: GainMeter, parameters: Parameters, domain: BoxUnion, count: int, rng: np.random.Generator) -> Choice:
    """On `count` networks. A setting's mean gain is never measured; the model infers it from all the runs."""
    space, width = parameters.space, len(parameters.current)
    networks = sample_independently(domain, count, rng)
    typical = sample_independently(domain, TYPICAL_NETWORKS, rng)
    opening, rest = np.split(networks, [max(round(OPENING_SHARE * count), LEAST_BATCH)])
    rounds = min(len(rest) // LEAST_BATCH, MOST_ROUNDS)
    meter.loop.progress.begin(f"tuning {parameters.scheme}", RUNS_PER_NETWORK * count)

    at_random = space.from_unit(_stratified(len(opening), width, rng).reshape(-1, width))
    gains = meter.measure(opening, at_random.reshape(len(opening), -1, width))
    model = GainModel(gains, parameters, domain.space, typical, rng)
    for number, batch in enumerate(np.array_split(rest, rounds) if rounds else []):
        step_size = float(np.interp(number, (0, max(rounds - 1, 1)), STEP_SIZES))
        gains = gains.joined(meter.measure(batch, _next_settings(model, parameters, batch, step_size, rng)))
        model = GainModel(gains, parameters, domain.space, typical, rng)

    candidates = _candidates(model, parameters, rng)
    best = _with_needless_changes_undone(candidates[model.mean(candidates).argmax()], model, parameters)
    return Choice(best, model, candidates)


def _stratified(networks: int, width: int, rng: np.random.Generator) -> Floats:
    """(networks, settings, parameters): a Latin hypercube in each network, so that its contrasts are large."""
    shape = (networks, SETTINGS_PER_NETWORK, width)
    strata = rng.random(shape).argsort(axis=1)
    return np.asarray((strata + rng.random(shape)) / SETTINGS_PER_NETWORK)


def _candidates(model: GainModel, parameters: Parameters, rng: np.random.Generator) -> Floats:
    """Round settings from all over the ranges, and more and more near the best."""
    space = parameters.space
    positions = points.with_ends(CANDIDATES, len(space.axes), rng)
    for _ in range(POLISHING_PASSES):
        best = positions[model.mean(space.from_unit(positions)).argmax()]
        positions = np.vstack([positions, points.neighbours(np.tile(best, (CANDIDATES // 8, 1)), rng)])
    return np.unique(points.rounded(space, space.from_unit(positions), ROUNDING), axis=0)


def _next_settings(
    model: GainModel, parameters: Parameters, networks: Floats, step_size: float, rng: np.random.Generator
) -> Floats:
    """For each network, by Thompson sampling: a best setting for all, a step to either side of another, and its own."""
    space, count = parameters.space, len(networks)
    candidates = _candidates(model, parameters, rng)
    best_of_draws = candidates[model.mean_draws(candidates, SPREAD).argmax(axis=0)]
    drawn, centres = best_of_draws[rng.integers(DRAWS, size=(2, count))]
    steps = rng.normal(0, step_size, centres.shape)
    sides = [space.from_unit(np.clip(space.to_unit(centres) + sign * steps, 0, 1)) for sign in (1, -1)]
    own = candidates[model.in_each(networks, candidates, is_drawn=True).argmax(axis=1)]
    return np.stack([drawn, *sides, own], axis=1)


def _with_needless_changes_undone(best: Floats, model: GainModel, parameters: Parameters) -> Floats:
    highest = model.mean(best[None])[0]
    for column in np.flatnonzero(parameters.is_current_inside):
        undone = best.copy()
        undone[column] = parameters.current_setting[column]
        if model.mean(undone[None])[0] >= highest - NEGLIGIBLE_GAIN:
            best = undone
    return best
