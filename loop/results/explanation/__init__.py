"""Why a model answers as it does. The methods work on any function over a space."""
