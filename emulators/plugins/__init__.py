"""Controllers that users bring as files: Python, or a shared library behind `aleloop.h`."""
