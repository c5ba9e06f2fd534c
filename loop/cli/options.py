"""Options that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from scenarios.errors import InputError

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
NETWORK_OPTIONS = ("rate_mbps", "delay_ms", "loss_rate", "queue_packets", "flows", "duration_s")

study_folder = click.argument("folder", type=PATH, metavar="DIR")
table_out = click.option("--out", type=PATH, metavar="FILE.csv", help="Where to write. Default: standard output.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed = click.option("--seed", type=int, help="One seed gives one result. Default: 0.")
automl = click.option("--automl", metavar="NAME", help="builtin (default) or auto-sklearn.")
threshold = click.option(
    "--threshold", metavar="T", help="For ALE regions: median (default), per-feature, budget, or a number."
)
pantheon = click.option("--pantheon", type=PATH, metavar="DIR", help="Your Pantheon checkout. Default: $PANTHEON_DIR.")
command = click.option("--command", metavar="'PROGRAM ARGS'", help="The program of the emulator 'command'.")


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add(function: Command) -> Command:
        for option in reversed(options):
            function = option(function)
        return function

    return add


emulation = together(
    click.option("--emulator", metavar="NAME", help="sim (default), mahimahi, pantheon or command."),
    seed,
    click.option("--jobs", type=int, help="At most this many runs at once. Default: what the CPU can bear."),
    pantheon,
    command,
    click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler."),
    click.option("--keep-logs", type=PATH, metavar="DIR", help="Keep the raw logs of real runs there."),
)
network = together(
    *(
        click.option(f"--{name.replace('_', '-')}", metavar="N", help="Of one network, given in place of a table.")
        for name in NETWORK_OPTIONS
    ),
    click.option("--set", "others", multiple=True, metavar="NAME=VALUE", help="Any other condition of that network."),
)


def assignments(words: Iterable[str]) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    for name, sign, _ in pairs:
        if not sign:
            raise InputError(f"{name!r}: write NAME=VALUE")
    return {name.strip().lower().replace("-", "_"): value for name, _, value in pairs}


def scenario_source(table: Path | None, options: dict[str, Any]) -> Path | list[dict[str, str]]:
    """The table, or else the one network that the `network` options give, which are taken out of `options`."""
    given = {name: value for name in NETWORK_OPTIONS if (value := options.pop(name)) is not None}
    given |= assignments(options.pop("others"))
    if bool(given) == bool(table):
        raise InputError(
            "give either a table of scenarios, or one network as options such as --rate-mbps 10 --delay-ms 20"
        )
    return table or [given]
