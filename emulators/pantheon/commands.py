"""What Mahimahi's shells were told to do: by Pantheon's metadata, or by the header of mm-link's log."""

import getopt
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from emulators.real.logs import Log
from scenarios.errors import InputError

RUN_AGAIN = "a study has no such condition, so run it again without"
_METERS = ("uplink", "downlink", "uplink-delay", "downlink-delay", "all")
_LINK_OPTIONS = [
    *(f"{link}-{option}=" for link in ("uplink", "downlink") for option in ("log", "queue", "queue-args")),
    *(f"meter-{meter}" for meter in _METERS),
    "once",
]


@dataclass(frozen=True)
class Queue:
    kind: str
    arguments: dict[str, int]  # such as packets, bytes and target

    @staticmethod
    def parse(kind: str, arguments: str) -> "Queue":
        numbers = {name: int(value) for name, value in re.findall(r"([a-z_]+)=(\d+)", arguments) if int(value)}
        return Queue(kind, {} if kind == "infinite" else numbers)

    def __str__(self) -> str:
        return " ".join([self.kind, *(f"{name}={value}" for name, value in sorted(self.arguments.items()))])


@dataclass(frozen=True)
class Shells:
    """The sum of some nested mm-delay and mm-loss shells."""

    delay_ms: int = 0
    loss_rate: float = 0.0

    @staticmethod
    def parse(words: Sequence[str]) -> "Shells":
        delay_ms, passed = 0, 1.0
        text = re.sub(r"\S*/(?=mm-)", "", " ".join(words))
        for shell in filter(None, re.split(r" (?=mm-)", text)):
            if delay := re.fullmatch(r"mm-delay (\d+)", shell):
                delay_ms += int(delay[1])
            elif loss := re.fullmatch(r"mm-loss uplink (\d*\.?\d+(?:e-\d+)?)", shell):
                passed *= 1 - float(loss[1])
            elif not re.fullmatch(r"mm-loss downlink [0.]+|mm-meter( --\S+)*", shell):  # these change nothing
                raise InputError(f"it ran with {shell!r}; {RUN_AGAIN}")
        return Shells(delay_ms, round(1 - passed, 12))

    def __str__(self) -> str:
        return f"a delay of {self.delay_ms} ms and a loss of {self.loss_rate:g}"


@dataclass(frozen=True)
class Setup:
    """A data packet passes the inner shells, then mm-link's queue, then the outer shells."""

    data_trace: str
    ack_trace: str
    data_queue: Queue
    ack_queue: Queue
    inner: Shells
    outer: Shells

    @staticmethod
    def parse(outer_words: Sequence[str], link_words: Sequence[str]) -> "Setup":
        """`link_words` follow `mm-link`, which takes its options from anywhere among them."""
        try:
            pairs, operands = getopt.gnu_getopt(list(link_words), "", _LINK_OPTIONS)
        except getopt.GetoptError as error:
            raise InputError(f"mm-link's {error.msg}; {RUN_AGAIN}") from None
        if len(operands) < 2:
            raise InputError("mm-link's command line names no traces")
        options = dict(pairs)
        data_queue, ack_queue = (
            Queue.parse(options.get(f"--{link}-queue", "infinite"), options.get(f"--{link}-queue-args", ""))
            for link in ("uplink", "downlink")
        )
        return Setup(
            data_trace=PurePosixPath(operands[0]).name,
            ack_trace=PurePosixPath(operands[1]).name,
            data_queue=data_queue,
            ack_queue=ack_queue,
            inner=Shells.parse(operands[2:]),
            outer=Shells.parse(outer_words),
        )

    @staticmethod
    def logged(log: Log) -> "Setup | None":
        """What mm-link says that it ran with, if this log is its own."""
        command = log.noted("command line")
        if command is None:
            return None
        try:
            words = shlex.split(command)[1:]
        except ValueError:
            raise InputError("the command line in mm-link's log is damaged") from None
        if words and words[-1].endswith("tunnel_manager.py"):
            words = words[:-2]
        # The outer shells are there as their prompts, such as "[delay 25 ms] [loss up=0.005]".
        prompts = " ".join(f"mm-{shell}" for shell in re.findall(r"\[(.*?)\]", log.noted("mahimahi config") or ""))
        outer = re.sub(r"\b(up|down)=", r"\1link ", prompts.replace(" ms", ""))
        return Setup.parse(outer.split(), words)

    @property
    def delay_ms(self) -> int:
        return self.inner.delay_ms + self.outer.delay_ms

    @property
    def loss_rate(self) -> float:
        return round(1 - (1 - self.inner.loss_rate) * (1 - self.outer.loss_rate), 12)
