"""How much a decision depends on each condition that is unknown."""

import numpy as np

from loop.results.decision.expectations import best_allowed
from loop.results.decision.outlook import Outlook
from loop.results.decision.summary import Unknown
from loop.results.unknowns import distribution_words
from scenarios.features import Floats
from scenarios.population import Marginals, thinned

GUESS_LEVELS = np.array([0.02, 0.26, 0.5, 0.74, 0.98])  # quantiles at which the condition is tried
FINE_LEVELS = 120
MAX_SESSIONS = 1500
MAX_NETWORKS = 15_000


def unknowns_of(outlook: Outlook) -> list[Unknown]:
    """The most worth measuring first."""
    columns = np.flatnonzero(np.isnan(outlook.population.codes).any(axis=0)).tolist()
    sessions = min(MAX_SESSIONS, MAX_NETWORKS // len(GUESS_LEVELS) // max(len(columns), 1))
    return sorted((_unknown(outlook, column, sessions) for column in columns), key=lambda unknown: -unknown.worth)


def _unknown(outlook: Outlook, column: int, max_sessions: int) -> Unknown:
    """Tries one guess at a time in every session that lacks the condition."""
    population, expected, shares = outlook.population, outlook.expected, outlook.shares
    is_unknown = np.isnan(population.codes[:, column])
    rows, weights = thinned(shares * is_unknown, max_sessions)
    schemes, places = len(outlook.schemes), np.arange(len(rows))

    known_shares = np.bincount(expected.chosen[~is_unknown], shares[~is_unknown], schemes)
    gains, scheme_shares = [], []
    guesses = population.marginals.quantiles(column, GUESS_LEVELS)
    for guess in guesses:
        networks = expected.networks[rows]
        networks[:, column] = guess
        forecast = outlook.model.forecast(networks)
        regrets = forecast.regrets
        gains.append(weights @ (regrets[:, outlook.incumbent] - regrets[places, expected.chosen[rows]]))
        scheme_shares.append(known_shares + np.bincount(best_allowed(forecast, outlook.is_allowed), weights, schemes))

    # These gains are for one draw of the other unknowns, so they are shifted to have the stated gain as their mean.
    deviations = np.array(gains) - _chances_of(guesses, population.marginals, column) @ gains
    stated_gain = outlook.gains[outlook.incumbent].estimate
    least_shares, most_shares = np.min(scheme_shares, axis=0), np.max(scheme_shares, axis=0)
    swing = int(np.argmax(most_shares - least_shares))
    return Unknown(
        condition=list(population.space.varying)[column],
        share=float(shares @ is_unknown),
        averaged_over=distribution_words(population.marginals, column),
        change_share=float(shares @ expected.change_chances[:, column]),
        worth=float(shares @ expected.worth[:, column]),
        gain_range=(stated_gain + float(deviations.min()), stated_gain + float(deviations.max())),
        swing_scheme=outlook.schemes[swing],
        swing_shares=(float(least_shares[swing]), float(most_shares[swing])),
    )


def _chances_of(guesses: Floats, marginals: Marginals, column: int) -> Floats:
    """For each guess, the share of the condition's values that lie nearest to it."""
    axis = list(marginals.space.axes.values())[column]
    values = marginals.quantiles(column, (np.arange(FINE_LEVELS) + 0.5) / FINE_LEVELS)
    distances = np.abs(axis.to_unit(values)[:, None] - axis.to_unit(guesses))
    return np.bincount(distances.argmin(axis=1), minlength=len(guesses)) / FINE_LEVELS
