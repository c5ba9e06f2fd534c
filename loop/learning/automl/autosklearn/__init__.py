"""auto-sklearn 0.15, which needs Python 3.9, behind a subprocess."""
