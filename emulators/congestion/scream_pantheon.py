"""SCReAM as Pantheon ships it.

Its client passes the library's arguments one place off, which caps the bitrate at 200 kbit/s and all but
stops the ramp-up. It also sends at most one packet each time it wakes.
"""

from dataclasses import replace

from emulators.compiled import inlined
from emulators.congestion import media_rate, scream
from emulators.transport.flow import Flow


@inlined
def on_sent(state: scream.Scream, flow: Flow, now_ms: float) -> None:
    scream.on_sent(state, flow, now_ms)
    flow.ready_bytes = 0  # until the next frame or ACK


CONTROLLER = replace(
    scream.CONTROLLER,
    name="scream-pantheon",
    on_sent=on_sent,
    parameters=media_rate.Parameters(
        start_bitrate_mbps=0.2,
        max_bitrate_mbps=0.2,
        ramp_up_mbps_per_s=2e-6,
        max_send_queue_ms=500,
        send_queue_factor=0.3,
    ),
)
