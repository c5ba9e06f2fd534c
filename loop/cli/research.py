"""The paper's feedback and its evaluation."""

import json
from pathlib import Path
from typing import Any

import click

from loop.cli import options
from loop.cli.options import PATH


@click.command()
@click.argument("data", type=PATH, metavar="DATA.csv")
@click.option("--label", required=True, metavar="COLUMN", help="The column with the classes.")
@click.option(
    "--domain",
    "domains",
    multiple=True,
    metavar="NAME=LOW..HIGH",
    help="The values that a feature can take. Default: those seen.",
)
@click.option("--drop", multiple=True, metavar="NAME", help="Ignore the advice on this feature.")
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write new points to label.")
@click.option("--count", type=click.IntRange(1, 100_000), default=100, help="How many. Default: 100.")
@click.option("--pool", type=PATH, metavar="POOL.csv", help="Pick them from these rows.")
@click.option("--plot", type=PATH, metavar="FILE", help="Draw the ALE curves, as .svg, .pdf or .png.")
@click.option("--strategy", default="ale", metavar="NAME", help="ale (default) or cross-ale.")
@options.threshold
@options.automl
@options.seed
@options.as_json
def advise(data: Path, label: str, domains: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Say where a table needs more labelled rows."""
    from loop.cli.terminal import Terminal
    from loop.tools.advice import advise as advising

    ends = {name: text.replace(":", "..").split("..") for name, text in options.assignments(domains).items()}
    with Terminal() as terminal:
        advice = advising.advise(data, label, domains=ends, progress=terminal, **given)
    click.echo(json.dumps(advice.summary(), indent=2) if as_json else advice.text())


@click.command()
@click.argument("source", type=PATH, required=False, metavar="[STUDY.toml|DATA.csv]")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="Results go there, and the same command resumes.")
@click.option("--label", metavar="COLUMN", help="The classes, if the source is a table.")
@click.option("--preset", default="quick", metavar="NAME", help="quick (default), or paper for the paper's protocol.")
@click.option("--strategies", metavar="A,B", help="Any strategies, and smote. Default: the preset's.")
@click.option("--start", type=int, help="Labelled scenarios to start with.")
@click.option("--added", type=int, help="Scenarios that each strategy adds.")
@click.option("--rounds", type=int, help="In how many rounds.")
@click.option("--pool", type=int, help="Candidates for the strategies that pick from a pool.")
@click.option("--test", type=int, help="Test scenarios.")
@click.option("--test-sets", type=int, help="Sets that they are split into.")
@click.option("--repeats", type=int, help="Repeats, each with its own start.")
@click.option("--accuracy", type=float, help="Count the runs needed to reach it. Default: what uniform reaches.")
@options.automl
@options.threshold
@options.emulation
@options.as_json
def compare(source: Path | None, out: Path, as_json: bool, **given: Any) -> None:
    """Compare strategies on the same seeds, start and test sets."""
    from loop.cli.terminal import Terminal
    from loop.tools.compare import compare as comparing

    with Terminal() as terminal:
        comparison = comparing.compare(out, source, progress=terminal, **given)
    click.echo(comparison.model_dump_json(indent=2) if as_json else comparison.text())


COMMANDS = (advise, compare)
