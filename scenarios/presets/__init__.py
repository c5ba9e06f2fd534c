"""Commented study files to start from."""

from importlib import resources

from scenarios.errors import unknown

PRESETS = ("default", "paper", "cellular", "competing")


def preset_text(name: str) -> str:
    """The preset's own space and label rule, between the settings that all of them share."""
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    folder = resources.files(__name__)
    return "\n".join((folder / f"{part}.toml").read_text("utf-8") for part in ("_head", name, "_tail"))
