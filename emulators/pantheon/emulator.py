"""The emulator `pantheon`."""

from emulators.base import Cost, EmulatorOptions, Outcome, SchemeParameters
from emulators.call.calls import carries_call
from emulators.pantheon.checkout import PANTHEON_COPA, RENAMED_PROGRAMS, Checkout
from emulators.real import common
from emulators.real.programs import find_program
from emulators.real.sandbox import check_sandbox, run_in_sandbox
from emulators.transport.catalog import CONTROLLERS
from scenarios.errors import InputError, unknown
from scenarios.network import BULK, Scenario

CORES_PER_MBPS = 0.0065
SPINNING_SCHEMES = (PANTHEON_COPA, "vivace", "pcc", "pcc_experimental")  # their senders poll without sleeping
OVERHEAD_S = 7.0
MAX_DURATION_S = 60
# This project's code sends for these. The other controllers are models of programs that Pantheon runs itself.
OWN_SENDERS = CONTROLLERS.keys() - {*common.KERNEL_SCHEMES, *RENAMED_PROGRAMS, "ledbat"}


class Pantheon:
    name = "pantheon"
    is_real_time = True

    def __init__(self, parameters: SchemeParameters, options: EmulatorOptions) -> None:
        common.check_parameters(parameters, OWN_SENDERS)
        self._parameters = parameters
        self._options = options
        self._checkout = Checkout.at(options.pantheon)
        self._wanted_senders: set[tuple[str, bool]] = set()

    @property
    def version(self) -> str:
        return f"1+{self._checkout.revision}"

    def fingerprint(self, scheme: str, workload: str = BULK) -> str:
        return common.fingerprint(scheme, self._parameters, OWN_SENDERS)

    def check(self) -> None:
        check_sandbox()
        _ = self._checkout.python, self._checkout.tunnels
        common.load_udp_driver(self._wanted_senders)

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        renamed = [ours for ours, theirs in RENAMED_PROGRAMS.items() if theirs in self._checkout.wrappers]
        schemes = {*self._checkout.wrappers, *renamed, *OWN_SENDERS}
        if scheme not in schemes:
            raise unknown("scheme", scheme, sorted(schemes))
        if scheme in common.KERNEL_SCHEMES:
            common.require_kernel_algorithm(scheme)
            find_program("iperf", f"Pantheon's {scheme} needs it (version 2)")
        network = common.parse_network(scenario)
        if scheme in OWN_SENDERS:
            self._wanted_senders.add((scheme, carries_call(network, scheme)))
        if network.workload != BULK:
            raise InputError(f"workload: Pantheon has only {BULK}; {network.workload} runs on sim, mahimahi and webrtc")
        if network.duration_s > MAX_DURATION_S or not network.duration_s.is_integer():
            raise InputError(f"duration_s: Pantheon takes whole seconds, at most {MAX_DURATION_S}")
        if not network.flow_interval_s.is_integer():
            raise InputError("flow_interval_s: Pantheon takes whole seconds")
        # Spinning gives way to a process that wakes, so it need not be paid for in full.
        spinning_cores = min(0.3 + 0.2 * network.flows, 1.0) if scheme in SPINNING_SCHEMES else 0.0
        cores = common.busy_cores(network, scheme, CORES_PER_MBPS) + spinning_cores
        return Cost(cores, network.duration_s + OVERHEAD_S)

    def run(self, scenario: Scenario, scheme: str, seed: int) -> Outcome:
        network, checkout = common.parse_network(scenario), self._checkout
        job = common.make_job(network, scheme, seed, self._parameters, self._options)
        job |= {"checkout": str(checkout.folder), "python": checkout.python, "tunnels": checkout.tunnels}
        job |= {"wrapper": checkout.wrapper_of(scheme), "is_own_sender": scheme in OWN_SENDERS}
        return run_in_sandbox("emulators.pantheon.session", job, 3 * network.duration_s + 90)
