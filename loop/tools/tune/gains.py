"""Measures what settings gain over the current one, in the same network and on the same seed."""

from typing import NamedTuple

import numpy as np

from loop.core.states import RunState
from loop.tools.experiment.trials import Trial, TrialLoop
from loop.tools.tune.parameters import Parameters
from scenarios.features import Floats, Mask
from scenarios.space import Space


class Gains(NamedTuple):
    networks: Floats  # (networks, features), as codes
    settings: Floats  # (networks, settings, parameters), as codes
    values: Floats  # (networks, settings); NaN if the runs cannot tell
    has_failed: Mask  # likewise

    def joined(self, other: "Gains") -> "Gains":
        return Gains(*(np.concatenate(arrays) for arrays in zip(self, other, strict=True)))


class GainMeter:
    """Every network gets a seed that no earlier one had, and one run of the current setting."""

    def __init__(self, loop: TrialLoop, parameters: Parameters, space: Space) -> None:
        self.loop, self._parameters, self._space = loop, parameters, space
        self._draws = 0

    def announce(self, runs: int, typical: Floats) -> None:
        (values,) = self._parameters.feature_values(self._parameters.current_setting[None])
        scenarios = [{**network, **values} for network in self._space.scenarios(typical)]
        self.loop.announce(runs, scenarios, self._parameters.scheme)

    def measure(self, networks: Floats, settings: Floats) -> Gains:
        parameters, (count, each, _) = self._parameters, settings.shape
        trials = [
            Trial(draw, {**network, **values}, parameters.scheme)
            for draw, (network, own) in enumerate(
                zip(self._space.scenarios(networks), settings, strict=True), self._draws
            )
            for values in parameters.feature_values(np.vstack([parameters.current_setting, own]))
        ]
        self._draws += count
        runs = self.loop.make(trials)
        current_runs = runs[:: each + 1]
        other_runs = [run for index, run in enumerate(runs) if index % (each + 1)]
        gains = self.loop.run_differences(other_runs, [run for run in current_runs for _ in range(each)])

        gains = gains.reshape(count, each)
        current_works = np.array([run.state == RunState.OK for run in current_runs])
        if np.count_nonzero(current_works & ~np.isnan(gains[:, 0])) < 2:
            raise self.loop.broken(f"fewer than two of {count} networks gave a result to compare with", runs)
        has_failed = np.reshape([run.state == RunState.FAILED for run in other_runs], gains.shape)
        return Gains(networks, settings, gains, has_failed)
