"""A call over a controller that has only a window or a pace, and names no bitrate.

Such a controller was made for a sender that always has data. So padding fills whatever room the video leaves, and
the encoder follows the rate that is delivered. That is the design of Vidaptive (Karimi et al., arXiv 2309.16869).
"""

from emulators.compiled import compiled
from emulators.transport.flow import Flow

VIDEO_SHARE = 0.9  # of the delivered rate; the rest absorbs the encoder's scatter
PADDING_HEADROOM = 1.2  # over the highest bitrate, beyond which there is nothing to find out
MIN_SAMPLE_MS = 100.0
SAMPLE_WEIGHT = 0.5
DRAIN_MS = 500.0  # a backlog is made up for in this time
MAX_QUEUE_AGE_MS = 70.0  # beyond this, frames are skipped


class Follower:
    delivered_kbps: float
    sample_start_ms: float
    sample_start_bytes: int


@compiled
def start(follower: Follower, flow: Flow, now_ms: float) -> None:
    follower.delivered_kbps = flow.source.start_kbps
    follower.sample_start_ms = now_ms
    flow.padding_kbps = PADDING_HEADROOM * flow.source.max_kbps


@compiled
def target_kbps(follower: Follower, flow: Flow, now_ms: float) -> float:
    """Call before each frame. A sample lasts at least a round trip, since a window may leave in one burst."""
    sample_ms = now_ms - follower.sample_start_ms
    if sample_ms >= max(MIN_SAMPLE_MS, flow.srtt_ms):
        sample_kbps = (flow.delivered_bytes - follower.sample_start_bytes) * 8 / sample_ms
        follower.delivered_kbps += SAMPLE_WEIGHT * (sample_kbps - follower.delivered_kbps)
        follower.sample_start_ms = now_ms
        follower.sample_start_bytes = flow.delivered_bytes
    return VIDEO_SHARE * follower.delivered_kbps - flow.source.queued_bytes * 8 / DRAIN_MS
