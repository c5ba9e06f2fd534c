"""The best parameters of a scheme over many networks."""
