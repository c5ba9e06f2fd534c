"""Units as people write them, in a column's header or after a number."""

import re
from functools import lru_cache
from typing import NamedTuple

PACKET_BYTES = 1500  # a full packet, as a link's trace counts them


class Unit(NamedTuple):
    symbol: str
    dimension: str
    size: float  # in the dimension's base unit

    def convert(self, number: float, to: "Unit") -> float:
        """To 15 digits, so that 0.07% is 0.0007 and not 0.0007000000000000001."""
        return number if self.size == to.size else float(f"{number * self.size / to.size:.15g}")


RATE, TIME, SIZE, RATIO = "rate", "time", "size", "ratio"

MBPS = Unit("Mbit/s", RATE, 1e6)
MILLISECONDS = Unit("ms", TIME, 1e-3)
SECONDS = Unit("s", TIME, 1)
PACKETS = Unit("packets", SIZE, 8 * PACKET_BYTES)
FRACTION = Unit("fractions of 1", RATIO, 1)
PERCENT = Unit("%", RATIO, 0.01)

_PREFIXES = {
    "": ("", 1),
    "k": ("k|kilo", 1e3),
    "M": ("m|mega", 1e6),
    "G": ("g|giga", 1e9),
    "Ki": ("ki", 2**10),
    "Mi": ("mi", 2**20),
    "Gi": ("gi", 2**30),
}
_PER_SECOND = "(ps|( per)? (s|secs?|second))"


def _spellings() -> dict[str, Unit]:
    """Each unit under a regular expression for its `words_of`."""
    units = {
        "ns|nanoseconds?": Unit("ns", TIME, 1e-9),
        "[uµμ]s(ecs?)?|micros(econds?)?": Unit("µs", TIME, 1e-6),
        "ms(ecs?)?|millis(econds?)?": MILLISECONDS,
        "s(ecs?|econds?)?": SECONDS,
        "mins?|minutes?": Unit("min", TIME, 60),
        "h|hrs?|hours?": Unit("h", TIME, 3600),
        "packets|pkts?|pckts": PACKETS,
        f"pps|(packets|pkts?){_PER_SECOND}": Unit("packets/s", RATE, PACKETS.size),
        "fraction|frac|0 1": FRACTION,
        "percent(age)?|per cent|pct|perc": PERCENT,
        "per ?mille": Unit("‰", RATIO, 1e-3),
        "ppm": Unit("ppm", RATIO, 1e-6),
    }
    for symbol, (prefix, size) in _PREFIXES.items():
        units[f"({prefix}) ?b(its?)?{_PER_SECOND}"] = Unit(f"{symbol}bit/s", RATE, size)
        units[f"({prefix}) ?bytes?{_PER_SECOND}"] = Unit(f"{symbol}B/s", RATE, 8 * size)
        units[f"({prefix}) ?bytes?"] = Unit(f"{symbol}B", SIZE, 8 * size)
        if prefix:
            units[f"({prefix})b"] = Unit(f"{symbol}B", SIZE, 8 * size)
            units[f"({prefix})bits?"] = Unit(f"{symbol}bit/s", RATE, size)  # as tc writes a rate
    return units


_UNITS = {re.compile(spelling): unit for spelling, unit in _spellings().items()}
_LONGEST_UNIT_WORDS = 4
_BYTE_SYMBOL = re.compile(r"(?<![A-Za-z])([kKMG]i?)?B(?=ps\b|ps_|\s*/\s*[sS]|_s\b|[)\]])")
_BIT_SYMBOL = re.compile(r"(?<![A-Za-z])([KMG])b(?![A-Za-z])")
_AMOUNT = re.compile(r"(.*\d)\s*([^\d\s.,][^\d]*)")


def spelt_out(text: str) -> str:
    """With words for the signs that would be lost with punctuation and letter case: %, ‰, MB and Mb."""
    text = text.replace("%", " percent ").replace("‰", " permille ")
    text = _BIT_SYMBOL.sub(r"\1bit", text)
    return _BYTE_SYMBOL.sub(lambda found: f"{found[1] or ''}byte", text)


def words_of(text: str) -> list[str]:
    """In lower case. `lossRate`, `loss_rate` and `Loss rate` have the same words."""
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", spelt_out(text))
    return re.findall(r"[^\W_]+", spelt_out(parted).lower())


@lru_cache(maxsize=4096)
def unit_named(text: str) -> Unit | None:
    spelling = " ".join(words_of(text))
    return next((unit for pattern, unit in _UNITS.items() if pattern.fullmatch(spelling)), None)


class Heading(NamedTuple):
    """A column's header, taken apart: `Link rate (kbit/s)` has the subject `link rate`."""

    subject: str
    unit: Unit | None

    @staticmethod
    def of(header: str) -> "Heading":
        words = words_of(header)
        for start in range(max(1, len(words) - _LONGEST_UNIT_WORDS), len(words)):
            if unit := unit_named(" ".join(words[start:])):
                return Heading(" ".join(words[:start]).removesuffix(" in"), unit)
        if "percent" in words:  # % loss
            return Heading(" ".join(word for word in words if word != "percent"), PERCENT)
        return Heading(" ".join(words), None)


def split_amount(text: str) -> tuple[str, Unit | None]:
    """The number and the unit of a cell such as `20 ms`. Any other cell is returned whole."""
    if text[-1:].isdigit():
        return text, None
    found = _AMOUNT.fullmatch(text.strip())
    unit = unit_named(found[2]) if found else None
    return (found[1], unit) if found and unit else (text, None)
