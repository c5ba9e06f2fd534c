"""Averages the model over the conditions that are unknown, and finds what it would be worth to measure them.

The worth is the expected value of partial perfect information (Howard, 1966): how much higher the expected score
is if the scheme may be chosen after the condition is known.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loop.core.score import NEAR_TIE, UNKNOWN, Labels
from loop.core.threads import in_threads
from loop.learning.surrogates.model import Model, Prediction
from loop.learning.surrogates.scheme_model import Forecast
from scenarios.features import Choice, Floats
from scenarios.population import Indices, Marginals, Population
from scenarios.wording import amount

# How many values are tried in a session, and into how many bands a measurement is taken to divide them.
DRAWS_FOR_ONE, BANDS_FOR_ONE = 16, 16
DRAWS_FOR_SEVERAL, BANDS_FOR_SEVERAL = 61, 6
LATTICE_FACTOR = 22  # of a Korobov lattice with 61 points; it spreads the first few conditions most evenly
BLOCK_NETWORKS = 20_000
CACHED_NETWORKS = 512  # so few that the work on them stays in the cache of one core
MIN_WORTH = 0.005  # a measurement that raises the expected score by less is not worth naming


class Completions(NamedTuple):
    """Some sessions, each as the same number of equally likely networks in which every condition is known."""

    sessions: Indices
    codes: Floats  # (sessions, draws, features)
    bands: Labels  # (sessions, draws, features): in which band of its distribution a value lies; -1 if it was known

    @property
    def networks(self) -> Floats:
        """(sessions × draws, features), as models take them."""
        return self.codes.reshape(-1, self.codes.shape[-1])

    def in_parts(self, most_networks: int) -> list["Completions"]:
        step = max(most_networks // self.codes.shape[1], 1)
        parts = [slice(start, start + step) for start in range(0, len(self.sessions), step)]
        return [Completions(self.sessions[part], self.codes[part], self.bands[part]) for part in parts]

    def by_draw(self, values: Floats) -> Floats:
        """(sessions × draws, ...) → (sessions, draws, ...)."""
        return values.reshape(*self.codes.shape[:2], *values.shape[1:])

    def mean(self, values: Floats) -> Floats:
        """(sessions × draws, ...) → (sessions, ...)."""
        return np.asarray(self.by_draw(values).mean(axis=1))


class Information(NamedTuple):
    """For each session and feature, what measuring that one would do. Both are 0 where it is known."""

    worth: Floats  # the rise of the expected score
    change_chance: Floats  # that another scheme would turn out better by more than a near tie


class BlockMeans(NamedTuple):
    """A model's prediction for some sessions, averaged over what is unknown."""

    sessions: Indices
    label_shares: Floats
    chances: Floats
    forecast: Forecast | None = None
    information: Information | None = None


def draws_of(codes: Floats) -> Labels:
    """For each session, over how many networks it is averaged."""
    unknowns = np.isnan(codes).sum(axis=1)
    return np.select([unknowns == 0, unknowns == 1], [1, DRAWS_FOR_ONE], DRAWS_FOR_SEVERAL)


def completions_of(population: Population) -> Iterator[Completions]:
    """Every session once, in blocks of a size that memory can bear."""
    draws = draws_of(population.codes)
    for count in np.unique(draws).tolist():
        sessions = np.flatnonzero(draws == count)
        for block in np.array_split(sessions, -(-len(sessions) * count // BLOCK_NETWORKS)):
            yield _completed(population, block, count)


def in_order(parts: Sequence[Any], sessions: Sequence[Indices], axis: int = 0) -> Any:
    """Arrays for the sessions of each block, as one array for all the sessions."""
    return np.concatenate(parts, axis).take(np.argsort(np.concatenate(sessions)), axis)


def mean_prediction(model: Model, population: Population) -> tuple[Prediction, Information]:
    """`Model.predict` for sessions with unknown conditions. Its forecast has the members' mean as its one member."""
    blocks: list[BlockMeans] = []
    for completions in completions_of(population):
        parts = completions.in_parts(CACHED_NETWORKS)
        blocks += in_threads(partial(_block_means, model), parts) if parts[1:] else [_block_means(model, completions)]
    sessions = [block.sessions for block in blocks]
    labels = (in_order([block.label_shares for block in blocks], sessions) >= 0.5).astype(int)
    all_chances = in_order([block.chances for block in blocks], sessions)
    forecasts = [block.forecast for block in blocks if block.forecast]
    informations = [block.information for block in blocks if block.information]
    if not forecasts:
        nothing = np.zeros(population.codes.shape)
        best = np.where(all_chances[:, 0] >= 0.5, 0, UNKNOWN)
        return Prediction(labels, all_chances, best, None), Information(nothing, nothing)

    forecast = Forecast(
        member_regrets=in_order([own.member_regrets for own in forecasts], sessions, axis=1),
        member_chances=in_order([own.member_chances for own in forecasts], sessions, axis=1),
        miss_chances=in_order([own.miss_chances for own in forecasts], sessions),
        failure_chances=in_order([own.failure_chances for own in forecasts], sessions),
        metrics={name: in_order([own.metrics[name] for own in forecasts], sessions) for name in forecasts[0].metrics},
    )
    information = Information(*(in_order(parts, sessions) for parts in zip(*informations, strict=True)))
    return Prediction(labels, all_chances, forecast.ranking[:, 0], forecast), information


def distribution_words(marginals: Marginals, column: int) -> str:
    """What an unknown value of a condition is averaged over."""
    name, feature = list(marginals.space.varying.items())[column]
    if column in marginals.observed:
        return f"its known values in {marginals.observed[column].source}"
    if isinstance(feature, Choice):
        return f"the {len(feature.choices)} studied choices alike"
    scale = " on a log scale" if feature.scale == "log" else ""
    return f"{amount(name, feature.low, with_unit=False)} to {amount(name, feature.high)}, evenly{scale}"


def mean_forecast(forecast: Forecast, completions: Completions) -> Forecast:
    """Its ranking puts first the one scheme that is best in expectation."""
    return Forecast(
        member_regrets=completions.mean(forecast.member_regrets.swapaxes(0, 1)).swapaxes(0, 1),
        member_chances=completions.mean(forecast.member_chances.swapaxes(0, 1)).swapaxes(0, 1),
        miss_chances=completions.mean(forecast.miss_chances),
        failure_chances=completions.mean(forecast.failure_chances),
        metrics={name: completions.mean(values) for name, values in forecast.metrics.items()},
    )


def value_of_information(regrets: Floats, chosen: Labels, completions: Completions) -> Information:
    """`regrets` is (sessions × draws, schemes), and `chosen` each session's scheme while nothing more is known."""
    regrets = completions.by_draw(regrets)
    sessions, draws, features = completions.codes.shape
    gains = regrets[np.arange(sessions), :, chosen][..., None] - regrets
    worth, change_chance = np.zeros((sessions, features)), np.zeros((sessions, features))
    for column in np.flatnonzero((completions.bands[:, 0] >= 0).any(axis=0)).tolist():
        bands = completions.bands[..., column]
        is_in_band = (bands[:, None] == np.arange(bands.max() + 1)[:, None]).astype(float)
        band_chances = is_in_band.mean(axis=2)
        gain_times_chance = (is_in_band @ gains).max(axis=2) / draws
        worth[:, column] = gain_times_chance.sum(axis=1)
        change_chance[:, column] = (band_chances * (gain_times_chance > NEAR_TIE * band_chances)).sum(axis=1)
    return Information(worth, change_chance)


def _block_means(model: Model, completions: Completions) -> BlockMeans:
    prediction = model.predict(completions.networks)
    label_shares, chances = completions.mean(prediction.labels.astype(float)), completions.mean(prediction.chances)
    if prediction.forecast is None:
        return BlockMeans(completions.sessions, label_shares, chances)
    mean = mean_forecast(prediction.forecast, completions)
    mean = mean._replace(member_regrets=mean.regrets[None], member_chances=mean.chances[None])
    information = value_of_information(prediction.forecast.regrets, mean.ranking[:, 0], completions)
    return BlockMeans(completions.sessions, label_shares, chances, mean, information)


def _completed(population: Population, sessions: Indices, draws: int) -> Completions:
    """A rank-1 lattice rule: each unknown takes evenly spaced quantiles, in an order of its own."""
    given = population.codes[sessions]
    is_unknown = np.isnan(given)
    codes = np.repeat(given[:, None], draws, axis=1)
    bands = np.full(codes.shape, -1)
    levels = (np.arange(draws) + 0.5) / draws
    band_count = BANDS_FOR_ONE if draws == DRAWS_FOR_ONE else BANDS_FOR_SEVERAL
    strides = np.array([pow(LATTICE_FACTOR, earlier, DRAWS_FOR_SEVERAL) for earlier in range(given.shape[1])])
    for column in np.flatnonzero(is_unknown.any(axis=0)).tolist():
        rows = np.flatnonzero(is_unknown[:, column])
        earlier_unknowns = is_unknown[rows, :column].sum(axis=1)
        order = strides[earlier_unknowns, None] * np.arange(draws) % draws
        values = population.marginals.quantiles(column, levels)
        codes[rows, :, column] = values[order]
        bands[rows, :, column] = _bands_of(values, band_count)[order]
    return Completions(sessions, codes, bands)


def _bands_of(sorted_values: Floats, band_count: int) -> Labels:
    """Equal values share a band, since no measurement could tell them apart."""
    distinct, first_places, ranks = np.unique(sorted_values, return_index=True, return_inverse=True)
    if len(distinct) <= band_count:
        return ranks
    return np.asarray(first_places[ranks] * band_count // len(sorted_values))
