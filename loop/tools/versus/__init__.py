"""One scheme against another: on average, and where it does worst."""
