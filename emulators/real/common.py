"""What the real emulators do alike outside the sandbox."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from emulators.base import EmulatorOptions
from emulators.sharing import sharing_metric_names
from scenarios.errors import InputError
from scenarios.network import DEFAULTS, MAHIMAHI_QUEUES, VIDEO, Network, Scenario
from scenarios.space import Space
from scenarios.wording import joined

KERNEL_SCHEMES = ("cubic", "bbr", "reno", "vegas")
IDLE_CORES = 0.1
SCREAM_USUAL_MBPS = 12
CPU_FACTORS = {
    "copa": 3,  # it aims at a queue of two packets, so on a fast link it takes any wait for the CPU for congestion
    "copa-pantheon": 2,  # each datagram is two packets
}
MAX_RATE_MBPS = 1000
MAX_LOGGED_MEGABITS = 200_000  # the packet logs are held in memory


class SimOnly(NamedTuple):
    """Something that Mahimahi's shells cannot do."""

    conditions: tuple[str, ...]  # the first is the one to blame
    is_asked_for: Callable[..., bool]  # given the values of `conditions`
    reason: str  # {} stands for the first value


SIM_ONLY = (
    SimOnly(
        ("queue",),
        lambda queue: queue not in MAHIMAHI_QUEUES,
        f"Mahimahi has only {joined(list(MAHIMAHI_QUEUES))}; {{}} runs on sim",
    ),
    SimOnly(("ecn",), lambda ecn: ecn != "off", "Mahimahi's queues cannot mark packets; {} runs on sim"),
    SimOnly(("jitter_ms",), lambda jitter_ms: jitter_ms > 0, "Mahimahi's delay is constant; jitter runs on sim"),
    SimOnly(
        ("loss_burst_packets", "loss_rate"),
        lambda burst_packets, loss_rate: burst_packets > 1 and loss_rate > 0,
        "Mahimahi loses packets independently; bursts run on sim",
    ),
)


def parse_network(scenario: Scenario) -> Network:
    """Refuses what Mahimahi's shells cannot do. Every real emulator is built on them."""
    network = Network.parse(scenario)
    _refuse_what_only_sim_has(network)
    if network.mean_rate_mbps > MAX_RATE_MBPS:
        raise InputError(f"rate_mbps: Mahimahi's limit is {MAX_RATE_MBPS} Mbit/s")
    if network.mean_rate_mbps * network.duration_s > MAX_LOGGED_MEGABITS:
        raise InputError(f"rate_mbps × duration_s is over Mahimahi's limit of {MAX_LOGGED_MEGABITS:,} Mbit")
    return network


def needs_sim(space: Space) -> bool:
    """Whether some network of the space has a condition that no real emulator has."""
    names = [name for sim_only in SIM_ONLY for name in sim_only.conditions]
    try:
        for values in product(*(space.listed(name) or [DEFAULTS[name]] for name in names)):
            parse_network({"rate_mbps": 1, "delay_ms": 1, **dict(zip(names, values, strict=True))})
    except InputError:
        return True
    return False


def _refuse_what_only_sim_has(network: Network) -> None:
    for conditions, is_asked_for, reason in SIM_ONLY:
        values = [getattr(network, name) for name in conditions]
        if is_asked_for(*values):
            raise InputError(f"{conditions[0]}: {reason.format(values[0])}")


def require_kernel_competitor(network: Network, algorithm: str, emulator: str) -> None:
    """For an emulator whose competing flows can only be the kernel's."""
    if network.competing_flows == 0:
        return
    if algorithm not in KERNEL_SCHEMES:
        raise InputError(
            f"competing_scheme: on {emulator}, only the kernel's {joined(KERNEL_SCHEMES)} can compete; "
            f"{network.competing_scheme} needs sim or mahimahi"
        )
    require_kernel_algorithm(algorithm)


def require_kernel_algorithm(scheme: str) -> None:
    available = Path("/proc/sys/net/ipv4/tcp_available_congestion_control")
    if available.exists() and scheme not in available.read_text().split():
        raise InputError(f"this kernel has no {scheme}; try `sudo modprobe tcp_{scheme}`")


def busy_cores(network: Network, scheme: str, cores_per_mbps: float) -> float:
    """The CPU to set aside for a run: a few times its mean use, since packets must never wait."""
    rate_mbps = network.mean_rate_mbps
    if network.workload == VIDEO and not network.competing_flows:
        rate_mbps = min(rate_mbps, 2 * network.call_max_mbps * network.flows)
    elif scheme.startswith("scream") and not network.competing_flows:
        rate_mbps = min(rate_mbps, SCREAM_USUAL_MBPS * network.flows)
    return IDLE_CORES + cores_per_mbps * rate_mbps * CPU_FACTORS.get(scheme, 1)


def make_job(scenario: Scenario, network: Network, scheme: str, seed: int, options: EmulatorOptions) -> dict[str, Any]:
    if options.keep_logs:
        options.keep_logs.mkdir(parents=True, exist_ok=True)
    return {
        "network": network.model_dump(),
        "scheme": scheme,
        "competitor": network.competing_scheme,
        "sharing_names": sharing_metric_names(scenario),
        "seed": seed,
        "records_state": options.records_state,
        "keep_logs": options.keep_logs and str(options.keep_logs.resolve()),
    }
