"""What a study's model expects of every scheme in every session."""

from typing import NamedTuple

import numpy as np

from loop.core.measurements import Measurements
from loop.core.score import TINY, Labels
from loop.learning.surrogates.scheme_model import Forecast, SchemeModel
from loop.results.unknowns import Completions, completions_of, in_order, mean_forecast, value_of_information
from scenarios.features import Floats, Mask
from scenarios.population import Population

BARRED = 1e6  # the regret of a scheme that may not be chosen


class Expectations(NamedTuple):
    """Each array is (sessions, schemes), unless it says otherwise, and is averaged over what is unknown."""

    chosen: Labels  # (sessions,): the recommended scheme
    scores: Floats
    metrics: Floats  # (sessions, metrics, schemes), in the order of the model's scales
    log_metrics: Floats  # likewise
    failure_chances: Floats
    miss_chances: Floats
    gain_variances: Floats  # of the chosen scheme's gain over each, among the networks that the session may be
    # One of the networks that each session may be, and there for each scheme, the chosen one's lead and its doubt.
    networks: Floats  # (sessions, features)
    leads: Floats
    spreads: Floats  # the ensemble's standard deviation of that lead
    worth: Floats  # (sessions, features): of measuring each
    change_chances: Floats  # (sessions, features)

    def of_chosen(self, values: Floats) -> Floats:
        """(sessions, ..., schemes) → (sessions, ...)."""
        return values[np.arange(len(values)), ..., self.chosen]

    def gains_over(self, scheme: int) -> Floats:
        """(sessions,): of the chosen scheme."""
        return np.asarray(self.of_chosen(self.scores) - self.scores[:, scheme])


def expectations_of(model: SchemeModel, population: Population, is_allowed: Mask) -> Expectations:
    """`is_allowed` says for each scheme whether it may be chosen."""
    rng = np.random.default_rng(0)
    sessions, blocks = [], []
    for completions in completions_of(population):
        sessions.append(completions.sessions)
        blocks.append(_of_block(model, completions, is_allowed, rng))
    return Expectations(*(in_order(parts, sessions) for parts in zip(*blocks, strict=True)))


def best_allowed(forecast: Forecast, is_allowed: Mask) -> Labels:
    ranking = forecast.ranking
    return np.asarray(ranking[np.arange(len(ranking)), is_allowed[ranking].argmax(axis=1)])


def _of_block(model: SchemeModel, completions: Completions, is_allowed: Mask, rng: np.random.Generator) -> Expectations:
    forecast = model.forecast(completions.networks)
    mean = mean_forecast(forecast, completions)
    chosen = best_allowed(mean, is_allowed)
    regrets = forecast.regrets
    information = value_of_information(regrets + BARRED * ~is_allowed, chosen, completions)
    metrics = np.stack(list(forecast.metrics.values()), axis=1)

    sessions, draws, _ = completions.codes.shape
    regrets_by_draw = completions.by_draw(regrets)
    gains_by_draw = regrets_by_draw - regrets_by_draw[np.arange(sessions), :, chosen][..., None]
    drawn = np.arange(sessions) * draws + rng.integers(draws, size=sessions)
    member_regrets = forecast.member_regrets[:, drawn]
    member_leads = member_regrets - member_regrets[:, np.arange(sessions), chosen, None]
    return Expectations(
        chosen=chosen,
        scores=completions.mean(_best_scores(model, forecast)[:, None] - regrets),
        metrics=completions.mean(metrics),
        log_metrics=completions.mean(np.log(np.maximum(metrics, TINY))),
        failure_chances=mean.failure_chances,
        miss_chances=mean.miss_chances,
        gain_variances=gains_by_draw.var(axis=1),
        networks=completions.networks[drawn],
        leads=member_leads.mean(axis=0),
        spreads=member_leads.std(axis=0),
        worth=information.worth,
        change_chances=information.change_chance,
    )


def _best_scores(model: SchemeModel, forecast: Forecast) -> Floats:
    """The level from which regrets are counted down: the advised scheme's objective, and its own regret."""
    rows, advised = np.arange(len(forecast.regrets)), forecast.ranking[:, 0]
    objectives = model.rule.objectives(Measurements.of(forecast.metrics))
    return np.asarray(np.nan_to_num(objectives[rows, advised]) + forecast.regrets[rows, advised])
