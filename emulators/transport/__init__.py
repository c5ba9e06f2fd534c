"""A sender and a receiver without I/O. The simulator and the UDP driver both run this code."""
