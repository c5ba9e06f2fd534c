"""The commands for those who write a controller: `versus` and `tune`."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from loop.cli import options
from loop.cli.options import PATH
from scenarios.errors import InputError

GATE_FAILED = 3

study_file = click.argument("study_file", type=PATH, required=False, metavar="[STUDY.toml]")
out = partial(click.option, "--out", type=PATH, metavar="DIR", help="Runs and results go there, and are reused.")


@click.command()
@click.argument("new")
@click.argument("old")
@study_file
@out(required=True)
@click.option("--max-runs", type=int, metavar="N", help="Of all stages and emulators together. Default: 2000.")
@click.option(
    "--fail-above",
    type=float,
    metavar="PERCENT",
    help="Exit with status 3 if NEW fails, or surely scores more than this below OLD in some network.",
)
@options.emulation
@options.as_json
def versus(new: str, old: str, study_file: Path | None, out: Path, as_json: bool, **given: Any) -> int:
    """Compare two schemes, and find where the new one does worst.

    With --emulator, it searches on sim, and confirms the findings on that emulator.
    """
    from loop.cli.terminal import Terminal
    from loop.tools.versus.text import verdict_text
    from loop.tools.versus.versus import as_data, judge

    with Terminal() as terminal:
        verdict = judge(new, old, out, study_file, progress=terminal, **given)
    click.echo(json.dumps(as_data(verdict), indent=2) if as_json else verdict_text(verdict))
    return GATE_FAILED if verdict.breaches else 0


@click.command()
@click.argument("scheme")
@study_file
@out()
@click.option(
    "--parameter",
    "parameters",
    multiple=True,
    metavar="NAME=LOW..HIGH",
    help="One to tune; repeatable. Add :log or :linear to choose its scale. A boolean needs only its name.",
)
@click.option("--max-runs", type=int, metavar="N", help="Of all stages and emulators together. Default: 3000.")
@options.emulation
@options.as_json
def tune(scheme: str, study_file: Path | None, out: Path | None, as_json: bool, **given: Any) -> None:
    """Find a scheme's best parameters, and measure their gain.

    Without --parameter, it lists them. With --emulator, it searches on sim, and measures the gain on that emulator.
    """
    from loop.cli.terminal import Terminal
    from loop.tools.tune.parameters import listing_text, tunable_parameters
    from loop.tools.tune.tune import find_tuning

    parameters = given.pop("parameters")
    if not parameters:
        tunable = tunable_parameters(scheme, study_file, **given)
        click.echo(json.dumps({"parameters": tunable}, indent=2) if as_json else listing_text(scheme, tunable))
        return
    if out is None:
        raise InputError("give --out DIR, the folder for the runs and the result")
    with Terminal() as terminal:
        tuning = find_tuning(scheme, out, study_file, parameters, progress=terminal, **given)
    click.echo(json.dumps(tuning.as_data(), indent=2) if as_json else tuning.text())


COMMANDS = (versus, tune)
