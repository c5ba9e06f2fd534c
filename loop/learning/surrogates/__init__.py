"""Gaussian-process surrogates of the measurements, and the portable model that a study keeps."""
