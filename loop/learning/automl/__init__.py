"""Committees of classifiers, found by a search."""
