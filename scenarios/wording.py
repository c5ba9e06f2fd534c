"""Features, values and regions in a network engineer's words and units."""

from collections.abc import Sequence

from scenarios.features import Choice, Range, Varying
from scenarios.network import TRACES, Value
from scenarios.region import Box
from scenarios.space import Space
from scenarios.trace_names import short_name

# The word, the unit, and the factor that turns a value into that unit.
TERMS = {
    "rate_mbps": ("rate", "Mbit/s", 1),
    "rate_variation": ("rate variation", "%", 100),
    "rate_hold_s": ("hold time", "s", 1),
    "outage_share": ("time in outage", "%", 100),
    "outage_s": ("longest outage", "s", 1),
    "link_seed": ("link seed", "", 1),
    "ack_trace": ("ACK trace", "", 1),
    "ack_rate_mbps": ("ACK rate", "Mbit/s", 1),
    "delay_ms": ("one-way delay", "ms", 1),
    "jitter_ms": ("jitter", "ms", 1),
    "loss_rate": ("loss", "%", 100),
    "loss_burst_packets": ("loss burst", "packets", 1),
    "ecn": ("ECN", "", 1),
    "l4s_threshold_ms": ("L4S threshold", "ms", 1),
    "queue": ("queue type", "", 1),
    "queue_packets": ("queue", "packets", 1),
    "queue_bdp": ("queue", "BDP", 1),
    "flow_interval_s": ("flow interval", "s", 1),
    "competing_flows": ("competing flows", "", 1),
    "competing_scheme": ("competing scheme", "", 1),
    "duration_s": ("duration", "s", 1),
    "call_fps": ("frame rate", "frames/s", 1),
    "call_min_mbps": ("lowest bitrate", "Mbit/s", 1),
    "call_start_mbps": ("first bitrate", "Mbit/s", 1),
    "call_max_mbps": ("highest bitrate", "Mbit/s", 1),
}
COUNTS = ("flows", "competing_flows")  # the number goes before the word
MOST_NAMED_TRACES = 5
METRIC_TERMS = {
    "throughput_mbps": ("throughput", "Mbit/s", 1),
    "delay_p95_ms": ("p95 delay", "ms", 1),
    "loss_observed": ("packet loss", "%", 100),
    "video_mbps": ("video bitrate", "Mbit/s", 1),
    "video_delay_p95_ms": ("p95 video delay", "ms", 1),
    "freeze_share": ("time frozen", "%", 100),
    "competitor_mbps": ("competitors' throughput", "Mbit/s", 1),
    "competitor_share": ("competitors' part of their fair share", "%", 100),
    "fairness": ("Jain's fairness index", "", 1),
    "throughput_ratio": ("highest over lowest throughput", "", 1),
}
SCHEME_NAMES = {
    "scream": "SCReAM v1",
    "scream2": "SCReAM v2",
    "gcc": "GCC",
    "nada": "NADA",
    "prague": "Prague",
    "scream-pantheon": "Pantheon's SCReAM",
    "cubic": "Cubic",
    "bbr": "BBR",
    "ledbat": "LEDBAT",
    "copa": "Copa",
    "copa-pantheon": "Pantheon's Copa",
    "reno": "Reno",
    "vegas": "Vegas",
}
SCHEME_NOTES = {
    "scream": "SCReAM v1 is version 1 of SCReAM (RFC 8298), not the version 2 that is to replace it.",
    "scream-pantheon": "Pantheon's SCReAM is version 1 (RFC 8298), with faults of its client that cap its rate.",
}


def scheme_name(scheme: str) -> str:
    return SCHEME_NAMES.get(scheme, scheme)


def term(name: str) -> tuple[str, str, int]:
    """Of a condition or a metric."""
    return TERMS.get(name) or METRIC_TERMS.get(name, (name, "", 1))


def axis_title(name: str) -> str:
    word, unit, _ = term(name)
    return f"{word} ({unit})" if unit else word


def number(value: float) -> str:
    """Three significant digits, or the whole number, with no exponent in the usual range."""
    if abs(value) >= 100 or float(value).is_integer():
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value:.3g}" if abs(value) >= 1e-4 else f"{value:.2g}"


def round_code(axis: Range, code: float, tolerance: float = 0.015) -> float:
    """The number with the fewest digits near `code`. `tolerance` is a share of the axis, on its scale."""
    position = axis.to_unit(code)
    for digits in range(1, 16):
        rounded = float(f"{code:.{digits}g}")
        is_close = abs(axis.to_unit(rounded) - position) <= tolerance
        if is_close and axis.low <= rounded <= axis.high:
            return rounded
    return code


def amount(name: str, value: Value, with_unit: bool = True) -> str:
    if isinstance(value, str):
        return short_name(value) if name in TRACES else value
    _, unit, factor = term(name)
    suffix = "" if not (unit and with_unit) else unit if unit == "%" else f" {unit}"
    return number(value * factor) + suffix


def condition(name: str, feature: Varying, low: float, high: float) -> str:
    """For example `rate 4.2 to 17 Mbit/s`."""
    word = term(name)[0]
    if name in COUNTS and isinstance(feature, Range):
        return _count(word, low, high)
    if isinstance(feature, Choice):
        chosen = [amount(name, choice) for choice in feature.choices[int(low) : int(high) + 1]]
        if name in TRACES and len(chosen) > MOST_NAMED_TRACES:
            return f"the {len(chosen)} {word}s from {chosen[0]} to {chosen[-1]}"
        return f"{word} {' or '.join(chosen)}"
    if low == high:
        return f"{word} {amount(name, low)}"
    if low <= feature.low < high < feature.high:
        return f"{word} up to {amount(name, high)}"
    if feature.low < low < feature.high <= high:
        return f"{word} from {amount(name, low)}"
    return f"{word} {amount(name, low, with_unit=False)} to {amount(name, high)}"


def _count(plural: str, low: float, high: float) -> str:
    if low == high:
        return f"{number(low) if low else 'no'} {plural.removesuffix('s') if low == 1 else plural}"
    return f"{number(low)} {'or' if high - low == 1 else 'to'} {number(high)} {plural}"


def describe(space: Space, box: Box, joint: str = ", ") -> str:
    parts = [condition(name, space.varying[name], *box[name]) for name in space.varying if name in box]
    return joint.join(parts) or "the whole space"


def counted(count: int, noun: str) -> str:
    """For example `1 region` and `1,200 stretches`."""
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    return f"{count:,} {noun}{ending}"


def joined(words: Sequence[str]) -> str:
    """For example `Cubic, BBR and Copa`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def percent(share: float) -> str:
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def roughly(share: float) -> str:
    """For a share that is estimated, and so need not be any count's."""
    words = percent(share)
    return f"about {words}" if words[0].isdigit() else words


def duration(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else f"{seconds:.1f} s"
