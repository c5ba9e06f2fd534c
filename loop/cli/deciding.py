"""The command `decide`."""

import contextlib
import json
from pathlib import Path
from typing import Any

import click

from loop.cli import options
from loop.cli.options import PATH
from loop.core.progress import Progress


@click.command()
@options.study_folder
@click.argument("sessions", type=PATH, required=False, metavar="[SESSIONS.csv]")
@click.option("--incumbent", metavar="SCHEME", help="The scheme in production. Default: the best single scheme.")
@click.option("--weight", metavar="COLUMN", help="How much each session counts, such as its minutes.")
@click.option("--by", metavar="COLUMN", help="Also answer for each group of this column.")
@click.option("--schemes", metavar="A,B", help="Choose only among these. Default: all of the study's.")
@options.columns
@click.option("--confirm", metavar="EMULATOR", help="Measure the gain there, on as few runs as sim allows.")
@click.option("--max-runs", type=int, metavar="N", help="Of --confirm, earlier attempts included. Default: 400.")
@click.option("--width", type=float, metavar="PERCENT", help="Stop once the gain is known to ± this. Default: 5.")
@options.host
@options.as_json
def decide(folder: Path, sessions: Path | None, as_json: bool, **given: Any) -> None:
    """Say whether to switch, for whom, and what that gains."""
    from loop.results.decision.decide import as_data, make_decision
    from loop.results.decision.text import decision_text

    with _progress(has_bar=given["confirm"] is not None) as progress:
        decision, measured = make_decision(folder, sessions, progress=progress, **given)
    click.echo(json.dumps(as_data(decision, measured), indent=2) if as_json else decision_text(decision))


def _progress(*, has_bar: bool) -> contextlib.AbstractContextManager[Progress]:
    if has_bar:
        from loop.cli.terminal import Terminal

        return Terminal()
    from loop.cli.plain import PlainLines

    return contextlib.nullcontext(PlainLines())


COMMANDS = (decide,)
