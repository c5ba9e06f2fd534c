"""Features, values and regions in a network engineer's words and units."""

from scenarios.features import Choice, Varying
from scenarios.network import Value
from scenarios.region import Box
from scenarios.space import Space

# The word, the unit, and the factor that turns a value into that unit.
TERMS = {
    "rate_mbps": ("rate", "Mbit/s", 1),
    "ack_rate_mbps": ("ACK rate", "Mbit/s", 1),
    "delay_ms": ("one-way delay", "ms", 1),
    "loss_rate": ("loss", "%", 100),
    "queue": ("queue type", "", 1),
    "queue_packets": ("queue", "packets", 1),
    "queue_bdp": ("queue", "BDP", 1),
    "flow_interval_s": ("flow interval", "s", 1),
    "competing_flows": ("competing flows", "", 1),
    "duration_s": ("duration", "s", 1),
    "call_fps": ("frame rate", "frames/s", 1),
    "call_min_mbps": ("lowest bitrate", "Mbit/s", 1),
    "call_start_mbps": ("first bitrate", "Mbit/s", 1),
    "call_max_mbps": ("highest bitrate", "Mbit/s", 1),
}
SCHEME_NAMES = {
    "scream": "SCReAM v1",
    "scream2": "SCReAM v2",
    "gcc": "GCC",
    "scream-pantheon": "Pantheon's SCReAM",
    "cubic": "Cubic",
    "bbr": "BBR",
    "ledbat": "LEDBAT",
    "copa": "Copa",
    "copa-pantheon": "Pantheon's Copa",
    "reno": "Reno",
    "vegas": "Vegas",
}


def scheme_name(scheme: str) -> str:
    return SCHEME_NAMES.get(scheme, scheme)


def term(name: str) -> tuple[str, str, int]:
    return TERMS.get(name, (name, "", 1))


def axis_title(name: str) -> str:
    word, unit, _ = term(name)
    return f"{word} ({unit})" if unit else word


def number(value: float) -> str:
    """Three significant digits, or the whole number, with no exponent in the usual range."""
    if abs(value) >= 100 or float(value).is_integer():
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value:.3g}" if abs(value) >= 1e-4 else f"{value:.2g}"


def amount(name: str, value: Value, with_unit: bool = True) -> str:
    if isinstance(value, str):
        return value.rpartition("/")[2] if name == "trace" else value
    _, unit, factor = term(name)
    suffix = "" if not (unit and with_unit) else unit if unit == "%" else f" {unit}"
    return number(value * factor) + suffix


def condition(name: str, feature: Varying, low: float, high: float) -> str:
    """For example `rate 4.2 to 17 Mbit/s`."""
    word = term(name)[0]
    if isinstance(feature, Choice):
        return f"{word} {' or '.join(amount(name, c) for c in feature.choices[int(low) : int(high) + 1])}"
    if low == high:
        return f"{word} {amount(name, low)}"
    if low <= feature.low < high < feature.high:
        return f"{word} up to {amount(name, high)}"
    if feature.low < low < feature.high <= high:
        return f"{word} from {amount(name, low)}"
    return f"{word} {amount(name, low, with_unit=False)} to {amount(name, high)}"


def describe(space: Space, box: Box) -> str:
    parts = [condition(name, space.varying[name], *box[name]) for name in space.varying if name in box]
    return ", ".join(parts) or "the whole space"


def percent(share: float) -> str:
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def duration(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else f"{seconds:.1f} s"
