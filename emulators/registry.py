"""The emulators by name. Each is imported only when it is wanted, since some are slow to load."""

from emulators.base import Emulator, EmulatorOptions, SchemeParameters
from scenarios.errors import unknown

EMULATORS = ("sim", "mahimahi", "pantheon", "command")


def make_emulator(
    name: str, parameters: SchemeParameters | None = None, options: EmulatorOptions | None = None
) -> Emulator:
    parameters, options = parameters or {}, options or EmulatorOptions()
    match name:
        case "sim":
            from emulators.sim.emulator import Sim

            return Sim(parameters)
        case "mahimahi":
            from emulators.mahimahi.emulator import Mahimahi

            return Mahimahi(parameters, options)
        case "pantheon":
            from emulators.pantheon.emulator import Pantheon

            return Pantheon(parameters, options)
        case "command":
            from emulators.command import Command

            return Command(parameters, options)
    raise unknown("emulator", name, EMULATORS)
