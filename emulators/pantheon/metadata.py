"""The JSON files of a Pantheon result folder."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from emulators.base import Outcome
from emulators.pantheon.commands import Setup
from scenarios.checked import Checked, listed
from scenarios.errors import InputError, located
from scenarios.files import read_text

METADATA = "pantheon_metadata.json"
FIGURES = "pantheon_perf.json"
AS_TABLE = "import its figures as a run table"


class Metadata(Checked):
    """What test.py was asked to do. It writes this before it runs, over whatever was there."""

    cc_schemes: Annotated[list[str], BeforeValidator(lambda given: listed(given) if isinstance(given, str) else given)]
    flows: int
    runtime: float
    interval: float = 0
    run_times: int = Field(default=1, ge=1, le=1000)
    start_run_id: int = 1
    uplink_trace: str = "unnamed"
    downlink_trace: str = "unnamed"
    prepend_mm_cmds: str = ""
    append_mm_cmds: str = ""
    extra_mm_link_args: str = ""
    git_summary: str = ""

    @model_validator(mode="after")
    def _check_tunnelled(self) -> Self:
        if self.flows == 0:
            raise InputError("with 0 flows Pantheon uses no tunnel, and logs no one-way delay; run it again with -f 1")
        return self

    @staticmethod
    def read(folder: Path) -> "Metadata":
        if not (folder / METADATA).exists():
            raise InputError(f"{folder}: has results but no {METADATA}; put that back, or {AS_TABLE}")
        content = read_json(folder / METADATA)
        with located(folder / METADATA):
            if content.get("mode", "local") != "local":
                raise InputError(f"a run between two real hosts has no known network conditions; {AS_TABLE}")
            if content.get("test_config"):
                raise InputError("a test configuration puts several schemes on one link; run each with --schemes")
            known = {key: value for key, value in content.items() if key in Metadata.model_fields and value is not None}
            return Metadata.parse(known)

    @property
    def runs(self) -> list[tuple[str, int]]:
        """Each scheme with each of its repeats."""
        repeats = range(self.start_run_id, self.start_run_id + self.run_times)
        return [(scheme, repeat) for scheme in self.cc_schemes for repeat in repeats]

    @property
    def setup(self) -> Setup:
        after_link = f"{self.extra_mm_link_args} {self.append_mm_cmds}".split()
        return Setup.parse(self.prepend_mm_cmds.split(), [self.uplink_trace, self.downlink_trace, *after_link])


class _Figures(Checked):
    tput: float = Field(ge=0)
    delay: float = Field(ge=0)
    loss: float | None = None


def read_figures(folder: Path, scheme: str, repeat: int) -> Outcome | None:
    """A run's metrics by Pantheon's own analysis, if that was made and found a result."""
    if not (folder / FIGURES).exists():
        return None
    entry: Any = read_json(folder / FIGURES)
    for key in (scheme, str(repeat), "all"):
        entry = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(entry, dict):
        return None
    with located(FIGURES):
        figures = _Figures.parse({name: entry.get(name) for name in _Figures.model_fields})
    return Outcome(throughput_mbps=figures.tput, delay_p95_ms=figures.delay, loss_observed=figures.loss)


def read_mean_capacity_mbps(folder: Path, scheme: str, repeat: int) -> float | None:
    """By Pantheon's summary of a run, which does not say whether the link was constant."""
    path = folder / f"{scheme}_stats_run{repeat}.log"
    found = re.search(r"Average capacity: (\d+\.\d+) Mbit/s", read_text(path)) if path.is_file() else None
    return float(found[1]) if found else None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object")
    return content
