"""Strategies side by side, on the same seeds, start and test sets."""
