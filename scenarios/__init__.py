"""What can be measured: networks, spaces of them, regions, link traces and tables."""
