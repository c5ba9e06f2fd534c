"""The packet logs of mm-link and of Pantheon's tunnel: a time, a sign and up to three numbers a line."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emulators.base import RunError
from emulators.real.packets import LinkLog, Packets
from scenarios.features import Floats

SIGNS = {b" + ": 1, b" - ": 2, b" # ": 3, b" d ": 4}
SENT, RECEIVED, CAPACITY, DROPPED = SIGNS.values()
GIT_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class Log:
    numbers: Floats
    starts: "np.typing.NDArray[np.intp]"
    origin_ms: float
    header: str  # the comment lines at the top

    @staticmethod
    def read(path: Path) -> "Log":
        try:
            return Log.parse(path.read_bytes())
        except OSError as error:
            raise RunError("missing log", f"{path.name}: {error.strerror}") from None
        except ValueError as error:
            raise RunError("truncated log", f"{path.name}: {error}") from None

    @staticmethod
    def parse(text: bytes) -> "Log":
        """Logs reach millions of lines, so signs become numbers and NumPy reads the whole at once."""
        if text.startswith(GIT_LFS_POINTER):
            raise ValueError("it is only a Git LFS pointer; fetch the log with `git lfs pull`")
        text = text.removeprefix(codecs.BOM_UTF8)
        header = re.match(rb"(?:#.*\n)*", text)
        origin = header and re.search(rb"init timestamp: (\d{1,15}(?:\.\d+)?)", header[0])
        if not (header and origin):
            raise ValueError("no init timestamp")
        # The writer is killed at the end of a run, and may leave half a line.
        body = text[header.end() : text.rfind(b"\n") + 1].replace(b"\r", b"")
        for sign, code in SIGNS.items():
            body = body.replace(sign, b" %d " % code)
        if body.translate(None, b"0123456789.- \n"):
            raise ValueError("a line is not a packet record")
        numbers = np.fromstring(b"nan " + body.replace(b"\n", b" nan "), sep=" ")
        ends = np.flatnonzero(np.isnan(numbers))
        lengths = np.diff(ends) - 1
        if ((lengths > 0) & (lengths < 3)).any() or np.isinf(numbers).any():
            raise ValueError("a line is cut short")
        starts = ends[:-1][lengths > 0] + 1
        return Log(np.append(numbers, [np.nan] * 2), starts, float(origin[1]), header[0].decode(errors="replace"))

    def noted(self, key: str) -> str | None:
        """What the header says after `# key:`."""
        found = re.search(rf"^# {key}: *(.*?)\s*$", self.header, re.MULTILINE)
        return found[1] if found else None

    def rows(self, sign: int, values: int) -> Floats:
        """(1 + values, lines): the Unix time of each line with this sign, then its values."""
        starts = self.starts[self.numbers[self.starts + 1] == sign]
        rows = self.numbers[starts + np.array([0, *range(2, 2 + values)])[:, None]]
        if np.isnan(rows).any():
            raise RunError("truncated log", "a line lacks a value")
        rows[0] += self.origin_ms
        return np.asarray(rows)

    @property
    def end_ms(self) -> float:
        return self.origin_ms + float(self.numbers[self.starts].max(initial=0))

    def as_link(self) -> LinkLog:
        left_ms, _, delay_ms = self.rows(RECEIVED, 2)
        return LinkLog(left_ms - delay_ms, delay_ms, self.end_ms)

    def as_tunnel(self) -> Packets:
        sent_ms, sent_bytes, sent_flow = self.rows(SENT, 2)
        received_ms, received_bytes, delay_ms, received_flow = self.rows(RECEIVED, 3)
        return Packets(
            sent_ms,
            sent_bytes.astype(int),
            sent_flow.astype(int) - 1,
            received_ms,
            received_bytes.astype(int),
            received_flow.astype(int) - 1,
            delay_ms,
        )
