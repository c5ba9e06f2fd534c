"""Accuracy with its interval, and comparisons of strategies."""
