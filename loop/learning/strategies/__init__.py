"""Ways to choose the next scenarios."""
