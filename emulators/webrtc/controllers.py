"""How Chromium is told to use a congestion controller, and how its log shows which one it did use."""

from emulators.base import RunError

FIELD_TRIALS = {
    "gcc": "",
    "scream2": "WebRTC-RFC8888CongestionControlFeedback/Enabled,offer:true/WebRTC-Bwe-ScreamV2/mode:always/",
}
CONTROLLER_STARTED = "Creating Goog CC Factory"  # logged for either: the factory makes SCReAM too
SCREAM_STARTED = "ScreamV2 enabled always"
RFC_8888_FEEDBACK = "ack ccfb"


def controller_flags(scheme: str) -> list[str]:
    """For both ends, since SCReAM needs the receiver's feedback in the format of RFC 8888."""
    return [f"--force-fieldtrials={FIELD_TRIALS[scheme]}"] if FIELD_TRIALS[scheme] else []


def check_controller(scheme: str, sender_log: str, answer: str) -> None:
    """Chromium ignores an unknown field trial without a word, so one scheme could be measured as another."""
    has_rfc_8888 = RFC_8888_FEEDBACK in answer
    if SCREAM_STARTED in sender_log and has_rfc_8888:
        in_use = "scream2"
    elif CONTROLLER_STARTED in sender_log and "ScreamV2 enabled" not in sender_log:
        in_use = "gcc"
    else:
        in_use = "a controller that its log does not name"
    if in_use != scheme:
        raise RunError("wrong algorithm", f"Chromium ran {in_use}, not {scheme}")
