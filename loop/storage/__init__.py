"""A study on disk and in memory, and which changes it can be resumed with."""
