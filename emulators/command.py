"""Any program as the emulator: it reads one run as JSON, and answers in JSON."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from typing import IO, Any

from emulators.base import (
    BAD_ANSWER,
    CRASHED,
    METRICS,
    OK,
    RIG_FAILED,
    Cost,
    EmulatorOptions,
    Outcome,
    RunError,
    SchemeParameters,
    with_feature_values,
)
from emulators.physics import impossibility
from emulators.processes import NOT_STARTED_STATUSES, last_line, owned_process
from scenarios.checked import fold, fold_keys
from scenarios.errors import InputError
from scenarios.network import Scenario

MAX_ANSWER_BYTES = 1_000_000
OBJECT_START = re.compile(r"(?:^|\r)[ \t]*(?=\{)", re.MULTILINE)


class Command:
    name = "command"
    is_real_time = True

    def __init__(self, parameters: SchemeParameters, options: EmulatorOptions) -> None:
        if not options.command:
            raise InputError("the emulator 'command' needs --command, or command under [host] in the study file")
        if options.controllers:
            raise InputError("--controller: the emulator 'command' runs your program, and loads no controller")
        self._parameters = parameters
        self._options = options
        self._good_runs = 0
        self._good_runs_s = 0.0
        self.version = hashlib.sha256(json.dumps(options.command).encode()).hexdigest()[:12]

    def check(self) -> None:
        if not shutil.which(self._options.command[0]):
            raise InputError(f"command: {self._options.command[0]!r} is not a program that can be run")

    def cost(self, scenario: Scenario, scheme: str) -> Cost:
        """The time is the mean of the good runs so far. Before the first, it is `duration_s`, or else 0."""
        with_feature_values(scheme, self._parameters.get(scheme, {}), scenario)
        duration_s = scenario.get("duration_s", 0.0)
        if self._good_runs:
            seconds = self._good_runs_s / self._good_runs
        else:
            seconds = 0.0 if isinstance(duration_s, str) else duration_s
        # Only the user knows how many copies the program bears, so --jobs overrules the count of cores.
        cores = 0.0 if self._options.jobs else 1.0
        return Cost(cores, seconds, deadline_s=self._options.command_timeout_s)

    def run(self, scenario: Scenario, scheme: str, seed: int) -> Outcome:
        request = {"scenario": dict(scenario), "scheme": scheme, "seed": seed}
        request["parameters"] = with_feature_values(scheme, self._parameters.get(scheme, {}), scenario)
        began = time.monotonic()
        try:
            outcome = read_answer(self._ask(json.dumps(request)), scenario)
        except RunError as error:
            return error.outcome
        except OSError as error:
            return Outcome(RIG_FAILED, detail=f"the program could not be started: {error}")
        if outcome.status == OK:
            self._good_runs_s += time.monotonic() - began
            self._good_runs += 1
        return outcome

    def _ask(self, request: str) -> str:
        # Files, not pipes: a child that the program leaves behind cannot hold them open against us.
        with (
            tempfile.TemporaryFile("w+") as question,
            tempfile.TemporaryFile() as answer,
            tempfile.TemporaryFile() as complaints,
        ):
            print(request, file=question, flush=True)
            question.seek(0)
            streams = {"stdin": question, "stdout": answer, "stderr": complaints}
            with owned_process(self._options.command, self._options.command_timeout_s, **streams) as process:
                process.wait()
            if process.returncode != 0:
                status = RIG_FAILED if process.returncode in NOT_STARTED_STATUSES else CRASHED
                raise RunError(status, f"exit status {process.returncode}: {last_line(_end_of(complaints))}")
            return _end_of(answer)


def _end_of(output: IO[bytes]) -> str:
    size_bytes = output.seek(0, os.SEEK_END)
    output.seek(max(size_bytes - MAX_ANSWER_BYTES, 0))
    return output.read().decode(errors="replace")


def read_answer(output: str, scenario: Scenario) -> Outcome:
    """The outcome that a program's output reports. Each number in its answer is a metric."""
    try:
        answer = fold_keys(_last_object(output))
        status, detail = str(answer.pop("status", OK)), str(answer.pop("detail", ""))
        if fold(status) != OK:
            return Outcome(fold(status), detail=detail)
        metrics = _metrics_in(answer)
        if cause := impossibility(scenario, metrics):
            raise InputError(cause)
    except InputError as error:
        return Outcome(BAD_ANSWER, detail=f"{error}; the output ends with {last_line(output)!r}")
    return Outcome.of(metrics)


def _last_object(output: str) -> Any:
    """The JSON object that ends the output. A program may print anything before it, other objects too."""
    output = output.rstrip()
    decoder = json.JSONDecoder(parse_int=float)
    for start in reversed(list(OBJECT_START.finditer(output))):
        try:
            answer, end = decoder.raw_decode(output, start.end())
        except (json.JSONDecodeError, RecursionError):
            continue
        if end == len(output):
            return answer
    raise InputError("expected a JSON object at the end")


def _metrics_in(answer: dict[str, Any]) -> dict[str, float]:
    metrics = {}
    for name, value in answer.items():
        if isinstance(value, float):
            metrics[name] = value
        elif name in METRICS and value is not None:  # these are known to be numbers, even in quotes
            try:
                metrics[name] = float(str(value))
            except ValueError:
                raise InputError(f"{name} should be a number, not {value!r}") from None
    if not metrics:
        raise InputError("the answer holds no number")
    return metrics
