"""Models of the measurements, and the strategies that choose the next scenarios with them."""
