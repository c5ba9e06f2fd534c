"""The emulator `mahimahi`."""

from emulators.base import Cost, EmulatorOptions, Outcome, SchemeParameters
from emulators.real import common
from emulators.real.sandbox import check_sandbox, run_in_sandbox
from emulators.transport.catalog import CONTROLLERS
from scenarios.errors import InputError, unknown
from scenarios.network import Scenario

CORES_PER_MBPS = 0.005
OVERHEAD_S = 2.0
UDP_SCHEMES = CONTROLLERS.keys() - {*common.KERNEL_SCHEMES, "scream-pantheon"}


class Mahimahi:
    name = "mahimahi"
    version = "1"
    is_real_time = True

    def __init__(self, parameters: SchemeParameters, options: EmulatorOptions) -> None:
        common.check_parameters(parameters, UDP_SCHEMES)
        self._parameters = parameters
        self._options = options

    def fingerprint(self, scheme: str) -> str:
        return common.fingerprint(scheme, self._parameters, UDP_SCHEMES)

    def check(self) -> None:
        check_sandbox()
        common.load_udp_driver()

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        if scheme in common.KERNEL_SCHEMES:
            common.require_kernel_algorithm(scheme)
        elif scheme == "scream-pantheon":
            raise InputError("scream-pantheon is Pantheon's own program; use the emulator pantheon or sim")
        elif scheme not in UDP_SCHEMES:
            raise unknown("scheme", scheme, sorted([*UDP_SCHEMES, *common.KERNEL_SCHEMES]))
        network = common.parse_network(scenario)
        return Cost(common.busy_cores(network, scheme, CORES_PER_MBPS), network.duration_s + OVERHEAD_S)

    def run(self, scenario: Scenario, scheme: str, seed: int) -> Outcome:
        network = common.parse_network(scenario)
        job = common.make_job(network, scheme, seed, self._parameters, self._options)
        return run_in_sandbox("emulators.mahimahi.session", job, 2 * network.duration_s + 60)
