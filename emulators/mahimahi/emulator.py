"""The emulator `mahimahi`."""

from emulators.base import Cost, EmulatorOptions, Outcome, SchemeParameters
from emulators.call.calls import carries_call
from emulators.real import common
from emulators.real.sandbox import check_sandbox, run_in_sandbox
from emulators.transport.catalog import CONTROLLERS
from scenarios.errors import InputError, unknown
from scenarios.network import BULK, VIDEO, Scenario

CORES_PER_MBPS = 0.005
OVERHEAD_S = 2.0
# This project's code sends for these, over UDP. The kernel's TCP cannot carry a call, so in one its models stand in.
UDP_SCHEMES = {
    BULK: CONTROLLERS.keys() - {*common.KERNEL_SCHEMES, "scream-pantheon"},
    VIDEO: CONTROLLERS.keys() - {"scream-pantheon"},
}


class Mahimahi:
    name = "mahimahi"
    version = "1"
    is_real_time = True

    def __init__(self, parameters: SchemeParameters, options: EmulatorOptions) -> None:
        common.check_parameters(parameters, UDP_SCHEMES[BULK])
        self._parameters = parameters
        self._options = options
        self._wanted_senders: set[tuple[str, bool]] = set()

    def fingerprint(self, scheme: str, workload: str = BULK) -> str:
        return common.fingerprint(scheme, self._parameters, UDP_SCHEMES[workload])

    def check(self) -> None:
        check_sandbox()
        common.load_udp_driver(self._wanted_senders)

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        network = common.parse_network(scenario)
        if scheme in UDP_SCHEMES[network.workload]:
            self._wanted_senders.add((scheme, carries_call(network, scheme)))
        elif scheme in common.KERNEL_SCHEMES:
            common.require_kernel_algorithm(scheme)
        elif scheme == "scream-pantheon":
            raise InputError("scream-pantheon is Pantheon's own program; use the emulator pantheon or sim")
        else:
            raise unknown("scheme", scheme, sorted(UDP_SCHEMES[VIDEO]))
        return Cost(common.busy_cores(network, scheme, CORES_PER_MBPS), network.duration_s + OVERHEAD_S)

    def run(self, scenario: Scenario, scheme: str, seed: int) -> Outcome:
        network = common.parse_network(scenario)
        job = common.make_job(network, scheme, seed, self._parameters, self._options)
        return run_in_sandbox("emulators.mahimahi.session", job, 2 * network.duration_s + 60)
