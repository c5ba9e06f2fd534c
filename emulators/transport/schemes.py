"""The schemes that a name may stand for: a built-in controller, a user's file, or a variant of either."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from emulators.base import BASE, SchemeParameters, features_of_parameters, with_feature_values
from emulators.plugins.files import SCHEME_NAME, ControllerFile
from emulators.plugins.library import LibraryCode
from emulators.plugins.python_file import PythonFileCode
from emulators.transport.catalog import CONTROLLERS, MODULE_OF
from emulators.transport.code import Code, PythonCode
from emulators.transport.fingerprint import code_digest, controller_fingerprint
from emulators.transport.flow import ECT_0, ECT_1, MTU_BYTES, NOT_ECT, Wire
from scenarios.errors import InputError, located, require_known, unknown
from scenarios.network import VIDEO, Network, Scenario

Origin = str | ControllerFile
"""Where a controller's code is: the name of a built-in one, or a user's file."""


class Scheme(NamedTuple):
    """A controller and the values of all its parameters, for one run. It can be sent to another process."""

    origin: Origin
    parameters: tuple[tuple[str, Any], ...] = ()

    @property
    def code(self) -> Code:
        return code_at(self.origin)

    @property
    def is_users(self) -> bool:
        return isinstance(self.origin, ControllerFile)

    def carries_call(self, network: Network) -> bool:
        return network.workload == VIDEO or self.code.is_for_video


class Schemes:
    """`parameters` is a study's `[schemes]`, and `controller_files` are as `--controller` gives them.

    `is_settable` says whether the emulator can set the parameters of a controller that is not a user's.
    """

    def __init__(
        self,
        parameters: SchemeParameters | None = None,
        controller_files: Iterable[str] = (),
        is_settable: Callable[[str], bool] = lambda controller: True,
    ) -> None:
        self._given = {name: dict(given) for name, given in (parameters or {}).items()}
        self._features = features_of_parameters(self._given) - Network.model_fields.keys()
        self._origins: dict[str, Origin] = {name: name for name in CONTROLLERS}
        for option in dict.fromkeys(controller_files):
            self._add_file(ControllerFile.read(option))
        self._bases = {name: str(given.pop(BASE)) for name, given in self._given.items() if BASE in given}
        for name, base in self._bases.items():
            with located(f"schemes.{name}"):
                if name in self._origins:
                    raise InputError(f"{name} is a scheme already, so it can have no base; give the variant a new name")
                if base in self._bases:
                    raise InputError(f"its base, {base}, is a variant itself; name the controller")
        for name, given in self._given.items():
            if not given:
                continue
            if not (self.is_users(name) or is_settable(self.base_of(name))):
                raise InputError(f"schemes.{name}: this emulator cannot set that scheme's parameters")
            self.parameters_of(name)

    @property
    def names(self) -> list[str]:
        return [*self._origins, *self._bases]

    @property
    def users_names(self) -> list[str]:
        """Those of the controllers that came as files, in their order."""
        return [name for name, origin in self._origins.items() if isinstance(origin, ControllerFile)]

    def base_of(self, scheme: str) -> str:
        """The controller that a variant runs. For any other name, that name."""
        return self._bases.get(scheme, scheme)

    def is_users(self, scheme: str) -> bool:
        return isinstance(self._origins.get(self.base_of(scheme)), ControllerFile)

    def parameters_of(self, scheme: str) -> dict[str, Any]:
        """Every parameter, with its default where none is given. One that follows a feature has that feature's name."""
        given = self._given.get(scheme, {})
        followers = {name: value for name, value in given.items() if isinstance(value, str)}
        values = self._checked(scheme, {name: value for name, value in given.items() if name not in followers})
        with located(f"schemes.{scheme}"):
            require_known("key", followers, values)
        return values | followers

    def fingerprint(self, scheme: str) -> str:
        return controller_fingerprint(code_at(self._origin_of(scheme)).digest, self.parameters_of(scheme))

    def conditions(self, scenario: Scenario) -> Scenario:
        """The scenario without the features that only parameters follow."""
        return {name: value for name, value in scenario.items() if name not in self._features}

    def resolve(self, scheme: str, scenario: Scenario) -> Scheme:
        origin, given = self._origin_of(scheme), self._given.get(scheme, {})
        if not given:
            return _with_defaults(origin)
        values = with_feature_values(scheme, given, scenario)
        defaults = dict(_with_defaults(origin).parameters)
        for name, value in values.items():
            if isinstance(given[name], str) and isinstance(defaults[name], int) and not isinstance(value, str):
                values[name] = round(value)  # a feature need not be a whole number
        return Scheme(origin, tuple(self._checked(scheme, values).items()))

    def competitor(self, network: Network, scenario: Scenario) -> Scheme | None:
        """What the competing flows run, if there are any."""
        if network.competing_flows == 0:
            return None
        with located("competing_scheme"):
            return self.resolve(network.competing_scheme, scenario)

    def _origin_of(self, scheme: str) -> Origin:
        base = self.base_of(scheme)
        if base not in self._origins:
            raise InputError(f"{unknown('scheme', base, self.names)} (one of your own needs --controller FILE)")
        return self._origins[base]

    def _checked(self, scheme: str, given: Mapping[str, Any]) -> dict[str, Any]:
        defaults = code_at(self._origin_of(scheme)).parameters
        with located(f"schemes.{scheme}"):
            if defaults:
                return defaults.parse(defaults.model_dump() | dict(given)).model_dump()
            if given:
                raise InputError("this scheme has no parameters")
        return {}

    def _add_file(self, file: ControllerFile) -> None:
        code = code_at(file)
        name = file.alias or str(code.name).strip().lower()
        with located(file.origin):
            if not re.fullmatch(SCHEME_NAME, name):
                raise InputError(f"{name!r} cannot name a scheme: use letters, digits, - and _")
            if name in self._origins:
                raise InputError(f"there is a scheme {name} already; give another name, as --controller NAME=FILE")
            _check_wire(code.wire)
        self._origins[name] = file


@cache
def code_at(origin: Origin) -> Code:
    """Loaded once in each process."""
    if isinstance(origin, str):
        return PythonCode(CONTROLLERS[origin], partial(code_digest, MODULE_OF[origin]))
    return PythonFileCode(origin) if origin.is_python else LibraryCode(origin)


@cache
def _with_defaults(origin: Origin) -> Scheme:
    defaults = code_at(origin).parameters
    return Scheme(origin, tuple(defaults.model_dump().items()) if defaults else ())


def _check_wire(wire: Wire) -> None:
    if not (wire.payload_bytes > 0 and wire.header_bytes >= 0 and wire.payload_bytes + wire.header_bytes <= MTU_BYTES):
        raise InputError(f"its wire's payload_bytes must be above 0, and with header_bytes at most {MTU_BYTES}")
    if not 0 < wire.ack_bytes <= MTU_BYTES:
        raise InputError(f"its wire's ack_bytes must be from 1 to {MTU_BYTES}")
    if wire.burst_packets < 1 or wire.burst_packets.bit_count() > 1:
        raise InputError("its wire's burst_packets must be a power of two")
    if wire.ecn not in (NOT_ECT, ECT_0, ECT_1):
        raise InputError("its wire's ecn must be NOT_ECT, ECT_0 or ECT_1")
