"""Runs made by a Pantheon checkout, and the result folders that it writes."""
