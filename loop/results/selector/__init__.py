"""A small selector with no dependencies, for the user's own program."""
