"""Loads a controller from a Python file, and turns what goes wrong with it into a line and a reason."""

import contextlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator
from functools import cached_property

import numba

from emulators.compiled import record_dtype
from emulators.plugins.files import ControllerFile, local_copy
from emulators.transport.code import PythonCode
from emulators.transport.fingerprint import source_digest
from emulators.transport.flow import Controller
from scenarios.errors import InputError

# Lines of Numba's messages that say where it was, and not what is wrong.
NUMBA_PREAMBLE = re.compile(r"Failed in \w+ mode pipeline|During:|$")


class PythonFileCode(PythonCode):
    def __init__(self, file: ControllerFile) -> None:
        self._file = file
        with self._explaining():
            controller = self._import()
            has_room = "parameters" in (record_dtype(controller.state).names or ())
            if controller.parameters and not has_room:
                raise InputError(f"the class {controller.state.__name__} needs the field `parameters`")
            super().__init__(controller, lambda: source_digest(file.content))

    @cached_property
    def hook_addresses(self) -> dict[str, int]:
        """An index out of range raises an error in a user's code, where ours trusts itself."""
        was_checking, numba.config.BOUNDSCHECK = numba.config.BOUNDSCHECK, 1
        try:
            with self._explaining(is_compiling=True):
                return self._compile()
        finally:
            numba.config.BOUNDSCHECK = was_checking

    def _import(self) -> Controller:
        path = local_copy(self._file)
        spec = importlib.util.spec_from_file_location(f"aleloop_controller_{path.parent.name}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
            spec.loader.exec_module(module)
        controller = getattr(module, "CONTROLLER", None)
        if not isinstance(controller, Controller):
            raise InputError(
                "it must end with `CONTROLLER = Controller(...)`; `aleloop init mine.py` writes an example"
            )
        return controller

    @contextlib.contextmanager
    def _explaining(self, is_compiling: bool = False) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            line = self._line_of(error)
            place = f"{self._file.origin}, line {line}" if line else self._file.origin
            reason = _numbas_reason(error) if is_compiling else _reason(error)
            raise InputError(f"{place}: {reason}") from None

    def _line_of(self, error: BaseException) -> int | None:
        """The innermost line of the user's file that the error speaks of."""
        copy = local_copy(self._file)
        if isinstance(error, SyntaxError) and error.filename == str(copy):
            return error.lineno
        if named := re.search(rf'{copy.parent.name}.{re.escape(copy.name)}(?:", line | \()(\d+)', str(error)):
            return int(named[1])
        line = None
        for frame, frame_line in traceback.walk_tb(error.__traceback__):
            # Some of Numba's errors name no place, but the statement that it was working on has one.
            statement = frame.f_locals.get("constraint", frame.f_locals.get("inst"))
            if frame.f_code.co_filename == str(copy):
                line = frame_line
            elif (place := getattr(statement, "loc", None)) and place.filename == str(copy):
                line = place.line
        return line


def _reason(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, SyntaxError):
        return error.msg
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def _numbas_reason(error: BaseException) -> str:
    if isinstance(error, KeyError):
        return f"it does not compile: the record has no field {error}"
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
    said = [line for line in lines if not NUMBA_PREAMBLE.match(line)] or [type(error).__name__]
    reason = " ".join(said[:2]) if said[0].endswith(":") else said[0]
    reason = re.sub(r"Record\(.*;(?:True|False)\)", "a record", reason)  # Numba spells out every field
    return f"it does not compile: {reason}"
