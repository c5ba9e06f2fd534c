"""Congestion controllers, one a file. A module that defines `CONTROLLER` is a scheme."""
