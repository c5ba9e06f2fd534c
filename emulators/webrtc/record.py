"""What the two pages logged of a call, as tables whose times count from its first frame."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emulators.base import TIMELINE_INTERVALS
from emulators.call.playback import Frames
from scenarios.features import Floats

Table = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class CallRecord:
    start_ms: float  # Unix time
    frames: Table  # a row for each encoded frame
    stats: Table  # a row for each of the sender's reports, as call.js names its columns

    @staticmethod
    def of(sender: Mapping[str, Any], receiver: Mapping[str, Any]) -> "CallRecord":
        """From what `hangUp` of call.js returns at each end."""
        rtp_timestamps, encoded_ms, sizes, is_key = map(np.array, zip(*sender["frames"], strict=True))
        start_ms = float(encoded_ms[0])
        # A frame can be completed twice, if a repair was needless.
        first_received_ms = {timestamp: time_ms for timestamp, time_ms, *_ in reversed(receiver["frames"])}
        received_ms = np.array([first_received_ms.get(timestamp, np.inf) for timestamp in rtp_timestamps.tolist()])
        frames = {
            "rtp_timestamp": rtp_timestamps,
            "bytes": sizes,
            "is_key": is_key.astype(int),
            "encoded_ms": encoded_ms - start_ms,
            "received_ms": received_ms - start_ms,
            "playable_ms": playable_times(received_ms, is_key) - start_ms,
        }
        stats = {name: np.array([report[name] for report in sender["stats"]]) for name in sender["stats"][0]}
        stats["time_ms"] = stats["time_ms"] - start_ms
        return CallRecord(start_ms, frames, stats)

    @property
    def played(self) -> Frames:
        return Frames(self.frames["encoded_ms"], self.frames["playable_ms"], self.frames["bytes"].astype(float))

    def target_series(self, duration_ms: float) -> Floats:
        """The encoder's target in the middle of each interval of a timeline."""
        middles_ms = (np.arange(TIMELINE_INTERVALS) + 0.5) * duration_ms / TIMELINE_INTERVALS
        return np.asarray(np.interp(middles_ms, self.stats["time_ms"], self.stats["target_mbps"]))

    def write(self, folder: Path) -> None:
        for name, table in (("frames.csv", self.frames), ("targets.csv", self.stats)):
            with (folder / name).open("w", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(table)
                writer.writerows(zip(*(column.round(4).tolist() for column in table.values()), strict=True))


def playable_times(received_ms: Floats, is_key: NDArray[np.bool_]) -> Floats:
    """Without layers, each VP8 frame depends on the one before it, back to the last key frame."""
    groups = np.split(received_ms, np.flatnonzero(is_key))
    return np.concatenate([np.maximum.accumulate(group) for group in groups])
