"""Any program as the emulator: it reads one run as JSON, and answers in JSON."""

import hashlib
import json
import shutil
import tempfile

from pydantic import Field

from emulators.base import OK, Cost, EmulatorOptions, Outcome, RunError, SchemeParameters
from emulators.processes import last_line, owned_process
from scenarios.checked import Checked, Name
from scenarios.errors import InputError
from scenarios.network import Scenario

MAX_ANSWER_CHARACTERS = 1_000_000


class Measurement(Checked):
    throughput_mbps: float = Field(ge=0)
    delay_p95_ms: float = Field(ge=0)
    loss_observed: float | None = Field(default=None, ge=0, le=1)
    status: Name = OK


class Command:
    name = "command"
    is_real_time = True

    def __init__(self, parameters: SchemeParameters, options: EmulatorOptions) -> None:
        if not options.command:
            raise InputError("the emulator 'command' needs --command, or command under [host] in the study file")
        self._parameters = parameters
        self._options = options
        self.version = hashlib.sha256(json.dumps(options.command).encode()).hexdigest()[:12]

    def check(self) -> None:
        if not shutil.which(self._options.command[0]):
            raise InputError(f"command: {self._options.command[0]!r} is not a program that can be run")

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        duration_s = scenario.get("duration_s", 0)
        # Only the user knows how many copies the program bears, so --jobs overrules the count of cores.
        return Cost(
            cores=0.0 if self._options.jobs else 1.0, seconds=0.0 if isinstance(duration_s, str) else duration_s
        )

    def run(self, scenario: Scenario, scheme: str, seed: int) -> Outcome:
        request = {"scenario": dict(scenario), "scheme": scheme, "seed": seed}
        request["parameters"] = dict(self._parameters.get(scheme, {}))
        try:
            return _read_answer(self._ask(json.dumps(request)))
        except RunError as error:
            return error.outcome
        except OSError as error:
            return Outcome("crashed", detail=str(error))

    def _ask(self, request: str) -> str:
        # Files, not pipes: a child that the program leaves behind cannot hold them open against us.
        with (
            tempfile.TemporaryFile("w+") as question,
            tempfile.TemporaryFile("w+", errors="replace") as answer,
            tempfile.TemporaryFile("w+", errors="replace") as complaints,
        ):
            print(request, file=question, flush=True)
            question.seek(0)
            streams = {"stdin": question, "stdout": answer, "stderr": complaints}
            with owned_process(self._options.command, self._options.command_timeout_s, **streams) as process:
                process.wait()
            answer.seek(0)
            complaints.seek(0)
            if process.returncode != 0:
                raise RunError("crashed", f"exit status {process.returncode}: {last_line(complaints.read())}")
            return answer.read(MAX_ANSWER_CHARACTERS)


def _read_answer(output: str) -> Outcome:
    """The answer is the JSON object that ends the output; a program may talk before it."""
    start = 0 if output.lstrip().startswith("{") else output.rfind("\n{") + 1
    try:
        answer = json.loads(output[start:])
        if not isinstance(answer, dict):
            raise InputError("expected a JSON object")
        if str(answer.get("status", OK)).lower() != OK:
            return Outcome(str(answer["status"]), detail=str(answer.get("detail", "")))
        known = {key: value for key, value in answer.items() if key in Measurement.model_fields}
        return Outcome(**Measurement.parse(known).model_dump())
    except (json.JSONDecodeError, InputError) as error:
        return Outcome("bad answer", detail=f"{error}; the output ends with {last_line(output)!r}")
