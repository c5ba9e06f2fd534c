"""Link traces as Mahimahi defines them: the milliseconds at which the link may deliver a packet."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenarios.errors import InputError, located
from scenarios.files import read_text

BYTES_PER_OPPORTUNITY = 1500
MBPS_AT_ONE_PER_MS = BYTES_PER_OPPORTUNITY * 8 / 1000
MAX_RATE_MBPS = 10_000
MAX_PERIOD_MS = 10_000_000
DEBIAN_TRACES = Path("/usr/share/mahimahi/traces")

_TIMESTAMPS = "a trace has one timestamp in whole milliseconds for each 1,500-byte packet"
_RATES = f"this looks like a rate, not timestamps; {_TIMESTAMPS} (for a constant link, set rate_mbps)"


@dataclass(frozen=True, eq=False)
class Trace:
    """`opportunities[i]` packets may leave in millisecond `i + 1`. The pattern then repeats."""

    opportunities: NDArray[np.int64]

    @staticmethod
    def constant(rate_mbps: float) -> "Trace":
        """Evenly spaced opportunities, within 0.1% of the rate."""
        per_ms = rate_mbps / MBPS_AT_ONE_PER_MS
        count = max(1, round(1000 * per_ms))
        period_ms = round(count / per_ms)
        so_far = np.arange(0, (period_ms + 1) * count, count, dtype=np.int64) // period_ms
        return Trace(so_far[1:] - so_far[:-1])

    @staticmethod
    def read(path: Path) -> "Trace":
        if not path.is_file():
            hint = "; `sudo aleloop setup mahimahi` installs it" if path.parent == DEBIAN_TRACES else ""
            raise InputError(f"{path}: no such trace file{hint}")
        status = path.stat()
        return _read(path.resolve(), (status.st_mtime_ns, status.st_size))

    @staticmethod
    def parse(text: str) -> "Trace":
        timestamps_ms = _timestamps_ms(text)
        period_ms = int(timestamps_ms[-1])
        if period_ms == 0:
            raise InputError(f"the last timestamp must be above 0; {_TIMESTAMPS}")
        # Mahimahi reads a lone "12" as 1 Mbit/s, which is hardly what its writer meant.
        if timestamps_ms[0] == period_ms > 1:
            raise InputError(f"every line is {period_ms}: {_RATES}")
        if period_ms > MAX_PERIOD_MS:
            raise InputError(f"the last timestamp is over the limit of {MAX_PERIOD_MS:,} ms")
        # Millisecond 0 of one repetition is the last millisecond of the one before.
        trace = Trace(np.bincount((timestamps_ms - 1) % period_ms, minlength=period_ms))
        if trace.mean_rate_mbps > MAX_RATE_MBPS:
            raise InputError(f"the mean rate is over the limit of {MAX_RATE_MBPS:,} Mbit/s")
        return trace

    @property
    def mean_rate_mbps(self) -> float:
        return float(self.opportunities.mean()) * MBPS_AT_ONE_PER_MS

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.opportunities.astype("<i8").tobytes()).hexdigest()[:16]

    def text(self) -> str:
        """The trace as Mahimahi reads it."""
        timestamps_ms = np.repeat(np.arange(1, len(self.opportunities) + 1), self.opportunities)
        return "".join(f"{timestamp}\n" for timestamp in timestamps_ms.tolist())


def _timestamps_ms(text: str) -> NDArray[np.int64]:
    """A minute of a fast link has millions of lines, so no Python runs for each."""

    def place(found: re.Match[str]) -> str:
        line = text.count("\n", 0, found.start()) + 1
        return f"line {line}: {found[0].strip()[:40]!r}"

    if wrong := re.search(r"^(?![ \t]*+[0-9]{0,12}+[ \t\r]*+$).*", text, re.MULTILINE):
        is_rate = re.search(r"\d[.,]\d|bps|bit/s|\d\s*[kmg]b?$", wrong[0].strip(), re.IGNORECASE)
        raise InputError(f"{place(wrong)}: {_RATES if is_rate else _TIMESTAMPS}")
    if not text.strip():
        raise InputError(f"the file is empty; {_TIMESTAMPS}")
    timestamps_ms = np.fromstring(text, np.int64, sep=" ")
    if len(falls := np.flatnonzero(np.diff(timestamps_ms) < 0)):
        fallen = next(islice(re.finditer(r"\d+", text), falls[0] + 1, None))
        raise InputError(f"{place(fallen)} is below the line before, so {_RATES}")
    return timestamps_ms


@lru_cache(maxsize=64)
def _read(path: Path, _revision: tuple[int, int]) -> Trace:
    text = read_text(path)
    with located(path):
        return Trace.parse(text)
