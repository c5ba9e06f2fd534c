"""Which schemes this project's own code sends for on a real emulator, and how they reach the sandbox."""

import base64
import pickle
from collections.abc import Container, Mapping
from typing import Any

from emulators.base import EmulatorOptions, SchemeParameters
from emulators.real import udp
from emulators.transport.fingerprint import program_fingerprint
from emulators.transport.schemes import Origin, Scheme, Schemes
from scenarios.network import BULK, Network, Scenario


class OwnSenders:
    """`built_in` names, for each workload, the controllers of this project that the emulator runs as they are.

    A user's controller always runs as it is. Any other name is a program of the kernel or of Pantheon, which can
    be told nothing.
    """

    def __init__(
        self, parameters: SchemeParameters, options: EmulatorOptions, built_in: Mapping[str, Container[str]]
    ) -> None:
        self._built_in = built_in
        self._wanted: dict[tuple[Origin, str], tuple[Scheme, Network]] = {}
        self.schemes = Schemes(parameters, options.controllers, is_settable=self._is_own_in_every_workload)

    def sends_for(self, scheme: str, workload: str) -> bool:
        return self.schemes.is_users(scheme) or self.schemes.base_of(scheme) in self._built_in[workload]

    def fingerprint(self, scheme: str, workload: str) -> str:
        if self.sends_for(scheme, workload):
            return self.schemes.fingerprint(scheme)
        return program_fingerprint(self.schemes.base_of(scheme))

    def want(self, scheme: str, scenario: Scenario, network: Network) -> None:
        """Check the scheme's parameters in this scenario, and note it for `load`."""
        resolved = self.schemes.resolve(scheme, scenario)
        self._wanted.setdefault((resolved.origin, network.workload), (resolved, network))

    def load(self) -> None:
        """Compile the UDP driver and the wanted schemes here, so that no run has to."""
        for scheme, network in self._wanted.values():
            udp.load(scheme, network)

    def job_entries(self, scheme: str, scenario: Scenario, network: Network) -> dict[str, Any]:
        """`sender` and `competing_sender` are schemes as text, for `scheme_in`, or None for a program."""
        competitor = network.competing_scheme
        sends_for_competitor = network.competing_flows > 0 and self.sends_for(competitor, BULK)
        return {
            "sender": self._as_text(scheme, scenario) if self.sends_for(scheme, network.workload) else None,
            "competitor": self.schemes.base_of(competitor),
            "competing_sender": self._as_text(competitor, scenario) if sends_for_competitor else None,
        }

    def _is_own_in_every_workload(self, controller: str) -> bool:
        return all(controller in names for names in self._built_in.values())

    def _as_text(self, scheme: str, scenario: Scenario) -> str:
        return base64.b64encode(pickle.dumps(self.schemes.resolve(scheme, scenario))).decode()


def scheme_in(text: str) -> Scheme:
    scheme: Scheme = pickle.loads(base64.b64decode(text))
    return scheme


def for_competitors(network: Network) -> Network:
    """The network as a competing flow has it, which is a download unless its scheme is one for video."""
    return network.model_copy(update={"workload": BULK})
