"""The order of the tests, and which of them share a worker. It changes no result, only how long they take."""

from pathlib import Path

import pytest

# The first group compiles the simulator. The next ones need none for a while, so it is not compiled twice.
# Then come the longest, so that the workers end together.
FIRST_GROUPS = (
    "emulators",
    "test_automl",
    "test_choice",
    "test_study",
    "test_decide",
    "test_report",
    "test_cli",
    "test_answers",
    "test_own_controller",
    "test_cluster",
    "test_durability",
    "test_research",
    "test_models",
    "test_ask_and_tell",
    "test_formats",
    "test_proof",
    "test_video",
)


def group_of(path: Path) -> str:
    """A file's tests share its fixtures. The emulators' share Numba's compiled parts, which no cache keeps."""
    return "emulators" if path.parent.name == "emulators" else path.stem


def arrange(items):
    ranks = {group: rank for rank, group in enumerate(FIRST_GROUPS)}
    items.sort(key=lambda item: ranks.get(group_of(item.path), len(ranks)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item.path)))
