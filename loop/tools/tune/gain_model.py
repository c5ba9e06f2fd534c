"""A Gaussian process of the gain, over settings and networks together.

Its kernel is the product of one over settings and one over networks, so its mean over the networks is cheap and exact,
as in Swersky, Snoek and Adams's multi-task optimisation (2013). It learns only from the contrasts within each network,
which share a seed, so whatever lifts all of a network's runs alike does not disturb it.
"""

import numpy as np
from scipy import linalg

from loop.learning.surrogates import gaussian_process
from loop.learning.surrogates.kernel_expansion import directions, matern
from loop.tools.tune.gains import Gains
from loop.tools.tune.parameters import Parameters
from scenarios.features import Floats
from scenarios.space import Space

DRAWS = 32
INDUCING_POINTS = 400
COMMON_SHARE = 0.3  # of the variance, which is the same in every network
SETTING_RELEVANCE = 2.0  # expected of a parameter, against a feature: the user chose it because it matters
LEAST_SCALE = 1e-4
LEAST_NOISE = 0.15


class GainModel:
    """Gains are relative: only differences between settings have a meaning."""

    def __init__(
        self, gains: Gains, parameters: Parameters, space: Space, typical: Floats, rng: np.random.Generator
    ) -> None:
        """`typical` are the networks that the mean is over."""
        self._settings_space, self._space = parameters.space, space
        networks, settings, values = _rows(gains)
        self._scale = max(float(np.sqrt(np.mean(values**2))), LEAST_SCALE)
        width = settings.shape[1]
        inputs = np.hstack([parameters.space.encode(settings), space.encode(networks)])
        all_directions = linalg.block_diag(SETTING_RELEVANCE * np.eye(width), directions(space))
        kernel = gaussian_process.tune(inputs, values / self._scale, all_directions, 1.0, rng)
        self._settings_metric, self._networks_metric = kernel.metric[:width, :width], kernel.metric[width:, width:]

        centres = rng.permutation(len(values))[:INDUCING_POINTS]
        self._centre_settings = self._place_settings(settings[centres])
        self._centre_networks = self._place_networks(networks[centres])
        correlation = self._over_settings(settings[centres]) * self._over_networks(networks[centres])
        factor = linalg.cholesky(correlation + gaussian_process.JITTER * np.eye(len(centres)))
        whitening = linalg.solve_triangular(factor, np.eye(len(centres)))

        if parameters.is_current_inside.all():
            gains = _with_current(gains, parameters.current_setting)
        gram, cross = self._moments_of_contrasts(gains, whitening)
        noise = max(kernel.noise, LEAST_NOISE)
        root = linalg.inv(linalg.cholesky(gram + (noise / kernel.amplitude) ** 2 * np.eye(len(gram))))
        self._weights = self._scale * whitening @ root @ (root.T @ cross)
        self._deviations = self._scale * noise * whitening @ root @ rng.standard_normal((len(gram), DRAWS))
        self._over_typical = self._over_networks(typical).mean(axis=0)

    def mean(self, settings: Floats) -> Floats:
        """The gain of each setting, over the typical networks."""
        return np.asarray(self._over_settings(settings) @ (self._over_typical * self._weights))

    def mean_draws(self, settings: Floats, spread: float) -> Floats:
        """(settings, draws) of the posterior, with its deviations multiplied by `spread`."""
        weights = self._weights[:, None] + spread * self._deviations
        return np.asarray(self._over_settings(settings) @ (self._over_typical[:, None] * weights))

    def in_each(self, networks: Floats, settings: Floats, *, is_drawn: bool = False) -> Floats:
        """(networks, settings): the posterior's mean, or for each network a draw."""
        deviations = self._deviations.T[np.arange(len(networks)) % DRAWS] if is_drawn else 0.0
        return np.asarray(
            (self._over_networks(networks) * (self._weights + deviations)) @ self._over_settings(settings).T
        )

    def _moments_of_contrasts(self, gains: Gains, whitening: Floats) -> tuple[Floats, Floats]:
        """Least squares with a fixed effect for each network: features and gains, less their network's mean."""
        gram, cross = np.zeros_like(whitening), np.zeros(len(whitening))
        for rows in np.array_split(np.arange(len(gains.networks)), 1 + len(gains.networks) // 200):
            settings, is_known = gains.settings[rows], ~np.isnan(gains.values[rows])
            over_settings = self._over_settings(settings.reshape(-1, settings.shape[2])).reshape(*is_known.shape, -1)
            kernels = over_settings * self._over_networks(gains.networks[rows])[:, None]
            shares = is_known / np.maximum(is_known.sum(axis=1, keepdims=True), 1)
            contrasts = (kernels - (shares[..., None] * kernels).sum(axis=1, keepdims=True))[is_known] @ whitening
            gram += contrasts.T @ contrasts
            cross += contrasts.T @ gains.values[rows][is_known] / self._scale
        return gram, cross

    def _place_settings(self, settings: Floats) -> Floats:
        return np.asarray(self._settings_space.encode(settings) @ self._settings_metric)

    def _place_networks(self, networks: Floats) -> Floats:
        return np.asarray(self._space.encode(networks) @ self._networks_metric)

    def _over_settings(self, settings: Floats) -> Floats:
        return matern(self._place_settings(settings), self._centre_settings)

    def _over_networks(self, networks: Floats) -> Floats:
        return COMMON_SHARE + (1 - COMMON_SHARE) * matern(self._place_networks(networks), self._centre_networks)


def _rows(gains: Gains) -> tuple[Floats, Floats, Floats]:
    """The network, the setting and the gain of each run that has a gain."""
    networks, settings = np.nonzero(~np.isnan(gains.values))
    return gains.networks[networks], gains.settings[networks, settings], gains.values[networks, settings]


def _with_current(gains: Gains, current: Floats) -> Gains:
    """Its run is one more in each network, with a gain of 0."""
    count = len(gains.networks)
    settings = np.concatenate([gains.settings, np.tile(current, (count, 1, 1))], axis=1)
    return gains._replace(settings=settings, values=np.column_stack([gains.values, np.zeros(count)]))
