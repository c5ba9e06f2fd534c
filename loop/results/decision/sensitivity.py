"""How much a decision depends on each condition that is unknown."""

import numpy as np

from loop.results.decision.expectations import best_allowed
from loop.results.decision.outlook import Outlook
from loop.results.decision.summary import Unknown
from loop.results.unknowns import distribution_words
from scenarios.population import thinned

GUESS_LEVELS = np.array([0.02, 0.26, 0.5, 0.74, 0.98])  # quantiles at which the condition is tried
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

    known_gain = shares[~is_unknown] @ expected.gains_over(outlook.incumbent)[~is_unknown]
    known_shares = np.bincount(expected.chosen[~is_unknown], shares[~is_unknown], schemes)
    gains, scheme_shares = [], []
    for guess in population.marginals.quantiles(column, GUESS_LEVELS):
        networks = expected.networks[rows]
        networks[:, column] = guess
        forecast = outlook.model.forecast(networks)
        regrets = forecast.regrets
        gains.append(known_gain + weights @ (regrets[:, outlook.incumbent] - regrets[places, expected.chosen[rows]]))
        scheme_shares.append(known_shares + np.bincount(best_allowed(forecast, outlook.is_allowed), weights, schemes))

    stated_gain = outlook.gains[outlook.incumbent].estimate
    correction = stated_gain - shares @ expected.gains_over(outlook.incumbent)
    least_shares, most_shares = np.min(scheme_shares, axis=0), np.max(scheme_shares, axis=0)
    swing = int(np.argmax(most_shares - least_shares))
    return Unknown(
        condition=list(population.space.varying)[column],
        share=float(shares @ is_unknown),
        averaged_over=distribution_words(population.marginals, column),
        change_share=float(shares @ expected.change_chances[:, column]),
        worth=float(shares @ expected.worth[:, column]),
        gain_range=(min(float(min(gains) + correction), stated_gain), max(float(max(gains) + correction), stated_gain)),
        swing_scheme=outlook.schemes[swing],
        swing_shares=(float(least_shares[swing]), float(most_shares[swing])),
    )
