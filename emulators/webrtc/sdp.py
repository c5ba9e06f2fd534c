"""Edits of the session descriptions (RFC 8866) on their way from one browser to the other."""

import re

from scenarios.network import Network

# libwebrtc's own. They are left unsaid, so that a call with the default settings is the one that any page gets.
OWN_MIN_MBPS = 0.03
OWN_START_MBPS = 0.3


def without_candidates(sdp: str) -> str:
    return re.sub(r"^a=candidate:.*\n", "", sdp, flags=re.MULTILINE)


def udp_candidate(answer: str) -> str:
    """The call's one route: the sender reaches the receiver's only address by UDP, through Mahimahi's NAT."""
    return str(re.findall(r"^a=(candidate:\S+ \d+ udp .*?)\r?$", answer, re.MULTILINE)[0])


def with_bitrates(answer: str, network: Network) -> str:
    """Chromium takes the lowest and the first target from parameters of the codec, in kbit/s."""
    start_mbps = min(max(network.call_start_mbps, network.call_min_mbps), network.call_max_mbps)
    parameters = []
    if network.call_min_mbps != OWN_MIN_MBPS:
        parameters.append(f"x-google-min-bitrate={round(1000 * network.call_min_mbps)}")
    if start_mbps != OWN_START_MBPS:
        parameters.append(f"x-google-start-bitrate={round(1000 * start_mbps)}")
    if not parameters:
        return answer
    return re.sub(r"a=rtpmap:(\d+) VP8/90000\r\n", rf"\g<0>a=fmtp:\1 {';'.join(parameters)}\r\n", answer)
