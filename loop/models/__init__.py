"""Models of the measurements, and the portable answer that a study keeps."""
