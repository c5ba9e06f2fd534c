"""Commands that make a study or add to it."""

import json
from pathlib import Path
from typing import Any

import click

from loop.cli import options
from loop.cli.options import PATH
from scenarios import presets
from scenarios.errors import InputError

study_file = click.argument("study_file", type=PATH, required=False, metavar="[STUDY.toml]")
study_out = click.option("--out", type=PATH, required=True, metavar="DIR", help="The study's folder.")


@click.command()
@click.argument("file", type=PATH, default="study.toml")
@click.option("--preset", default="default", metavar="NAME", help=f"One of {', '.join(presets.PRESETS)}.")
def init(file: Path, preset: str) -> None:
    """Write a commented study file, or for FILE.py or FILE.c a controller."""
    from loop.tools import starting

    click.echo(f"Wrote {starting.init(file, preset)}. {starting.next_step(file)}", err=True)


@click.command()
@study_file
@study_out
@click.option("--preset", metavar="NAME", help=f"In place of a study file: {', '.join(presets.PRESETS)}.")
@click.option(
    "--strategy",
    metavar="NAME",
    help="focused (default), ale, cross-ale, confidence, qbc, uniform, ale-pool, cross-ale-pool.",
)
@options.automl
@click.option(
    "--target", metavar="ACCURACY", help="Stop once this balanced accuracy is sure; 'none' spends the whole budget."
)
@click.option("--band", metavar="REACH", help="Also narrow the bands of the partial dependence to ± this, such as 4%.")
@click.option("--target-regret", metavar="REGRET", help="Go on until the regret is surely no higher, such as 3%.")
@click.option("--max-scenarios", metavar="N", help="Budget of training scenarios.")
@click.option("--max-runs", metavar="N", help="Budget of runs, validation included.")
@click.option("--max-time", metavar="TIME", help="Budget of time, such as 90s, 30m, 2h or 7d.")
@options.threshold
@click.option("--review", is_flag=True, help="Ask about each round's regions before sampling them.")
@click.option("--no-report", is_flag=True, help="Do not write report.html.")
@options.emulation
def run(study_file: Path | None, out: Path, preset: str | None, review: bool, no_report: bool, **given: Any) -> None:
    """Run the loop, or resume it."""
    from loop.cli.reviewing import prompting_reviewer
    from loop.cli.terminal import Terminal
    from loop.results import running
    from loop.results.status_text import status_text

    report = None if no_report else out / running.REPORT_NAME
    with Terminal() as terminal:
        reviewer = prompting_reviewer(terminal, report) if review else None
        result = running.run(out, study_file, terminal, reviewer, not no_report, preset, **given)
    if result["stop_reason"] == "failures":
        raise InputError(str(result["message"]))
    click.echo(status_text(result))
    if report:
        click.echo(f"report      {report}")


@click.command()
@options.study_folder
@options.as_json
def status(folder: Path, as_json: bool) -> None:
    """Say how far a study has come."""
    from loop.engine.status import status as read_status
    from loop.results.status_text import status_text

    result = read_status(folder)
    click.echo(json.dumps(result, indent=2) if as_json else status_text(result))


@click.command()
@options.study_folder
@click.option("--study", "study_file", type=PATH, metavar="STUDY.toml", help="The settings, for a new study.")
@options.table_out
def ask(folder: Path, study_file: Path | None, out: Path | None) -> None:
    """List the runs to make next, for those who measure elsewhere."""
    from loop.cli.terminal import Terminal
    from loop.engine.study import Study
    from scenarios.files import require_writable

    with Terminal() as terminal:
        study = Study(folder, study_file, terminal)
        is_in_new_folder = out and not folder.exists() and out.parent.resolve() == folder.resolve()
        if out and not is_in_new_folder:
            require_writable(out, [study_file, *study.settings.input_paths])
        wanted = study.wanted_rows()
    wanted.write(out)
    if not wanted.columns["scheme"]:
        click.echo(study.status()["message"], err=True)


@click.command()
@options.study_folder
@click.argument("results", type=PATH, metavar="RESULTS.csv")
@options.columns
def tell(folder: Path, results: Path, columns: dict[str, str]) -> None:
    """Give a study results from elsewhere: runs with their metrics, or scenarios with a label."""
    from loop.cli.plain import PlainLines
    from loop.engine.study import Study
    from loop.storage import database

    with database.reading(folder):
        pass  # refuses a folder that holds no study
    click.echo(f"Took {Study(folder, progress=PlainLines()).tell(results, columns):,} new rows.")


@click.command("import")
@click.argument("sources", type=PATH, nargs=-1, required=True, metavar="RESULTS...")
@study_out
@click.option(
    "--study", "study_file", type=PATH, metavar="STUDY.toml", help="The settings. Default: fitted to the results."
)
@click.option(
    "--emulator", metavar="NAME", help="What made the runs, for a new study. Default: the table's, or pantheon."
)
@click.option("--set", "given", multiple=True, metavar="NAME=VALUE", help="A condition that the results do not show.")
@options.columns
def import_(
    sources: tuple[Path, ...], out: Path, study_file: Path | None, given: tuple[str, ...], **others: Any
) -> None:
    """Take Pantheon result folders or run tables into a study."""
    from loop.cli.plain import PlainLines
    from loop.engine.importing import NothingImportedError, import_results
    from loop.storage.snapshot import how_to_learn

    try:
        imported = import_results(sources, out, study_file, options.assignments(given), progress=PlainLines(), **others)
    except NothingImportedError as error:
        for refusal in error.refusals[1:]:  # the error itself gives the first
            click.echo(f"Left out: {refusal}", err=True)
        raise
    for failure in imported.failures:
        click.echo(f"No result: {failure}", err=True)
    for refusal in imported.refusals:
        click.echo(f"Left out: {refusal}", err=True)
    click.echo(f"Imported {imported.new_runs:,} runs; {imported.known_runs:,} were there already.")
    if imported.new_runs:
        click.echo(how_to_learn(out), err=True)


COMMANDS = (init, run, status, ask, tell, import_)
