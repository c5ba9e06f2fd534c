"""The settings of a new study, fitted to the results that are imported into it."""

from collections.abc import Collection, Sequence
from typing import Any

from emulators.pantheon.checkout import OWN_SCREAM, PANTHEON_SCREAM
from loop.core.settings import Settings
from scenarios.network import DEFAULTS, Network, Scenario

USUAL_EMULATOR = "pantheon"


def settings_for(scenarios: Sequence[Scenario], schemes: Sequence[str]) -> Settings:
    """The default space, widened to hold the scenarios, which all have the same conditions."""
    usual = Settings()
    ranges = usual.space.dump()
    space: dict[str, Any] = {}
    for name in Network.model_fields:
        values: list[Any] = sorted({scenario[name] for scenario in scenarios if name in scenario})
        if name in usual.space.varying and values:
            space[name] = _widened(name, ranges[name], values)
        elif len(values) > 1:
            space[name] = {"choices": values} if isinstance(values[0], str) else {"low": values[0], "high": values[-1]}
        elif values and (values[0] != DEFAULTS[name] or name in usual.space.fixed):
            space[name] = values[0]
    candidate = PANTHEON_SCREAM if PANTHEON_SCREAM in schemes and OWN_SCREAM not in schemes else OWN_SCREAM
    rivals = [scheme for scheme in schemes if scheme not in (OWN_SCREAM, PANTHEON_SCREAM)] or usual.label.rivals
    label = {"candidate": candidate, "rivals": rivals}
    return Settings.parse({"emulator": USUAL_EMULATOR, "space": space, "label": label})


def spelt_with(names: Collection[str], scenario: Scenario) -> Scenario:
    """The same network for a space with these features. Without an ACK rate, ACKs have the data link's."""
    spelt = {name: value for name, value in scenario.items() if name != "link_seed" or name in names}
    if "rate_mbps" in spelt:
        ack_rate_mbps = spelt.pop("ack_rate_mbps", spelt["rate_mbps"])
        if "ack_rate_mbps" in names or ack_rate_mbps != spelt["rate_mbps"]:
            spelt["ack_rate_mbps"] = ack_rate_mbps
    return spelt


def _widened(name: str, usual: dict[str, Any], values: list[float]) -> dict[str, Any]:
    # The lower end of the range of loss stands for none.
    low = min(value for value in [*values, usual["low"]] if value > 0 or name != "loss_rate")
    return usual | {
        "low": low,
        "high": max(values[-1], usual["high"]),
        "scale": usual["scale"] if low > 0 else "linear",
    }
