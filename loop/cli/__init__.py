"""The command line. Commands are thin, and import what they need when they run, so that --help is quick."""

import atexit
import contextlib
import gc
import logging
import math
import os
import signal
import sys
import time
from typing import NoReturn

import click

from loop.cli import answers, deciding, experiments, machines, research, studies
from loop.core.garbage import rare_collections
from scenarios.errors import InputError

CLEAN_UP_S = 2.0


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="aleloop")
@click.option("--verbose", "-v", is_flag=True, help="Log what the loop does, on standard error.")
def aleloop(verbose: bool) -> None:
    """Learn under which network conditions a congestion control is the best choice.

    Start with: aleloop run --out study
    """
    if verbose:
        logging.basicConfig(format="%(relativeCreated)8.0f ms %(name)s: %(message)s")
        logging.getLogger("loop").setLevel(logging.DEBUG)


for group in (studies, answers, deciding, experiments, machines, research):
    for command in group.COMMANDS:
        aleloop.add_command(command)


@rare_collections()
def main() -> NoReturn:
    atexit.register(gc.freeze)  # or Python spends a third of a second on collecting what is about to end anyway
    _interrupt_on_signals()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # as files are, whatever the locale
    try:
        sys.exit(aleloop.main(prog_name="aleloop", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        _fail(error.format_message(), 2)
    except click.ClickException as error:
        _fail(f"error: {' '.join(error.format_message().split())}", 2)
    except InputError as error:
        _fail(f"error: {' '.join(str(error).split())}", 1)
    except (click.Abort, KeyboardInterrupt):
        _exit_interrupted()
    except OSError as error:
        _fail(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", 1)


def _interrupt_on_signals() -> None:
    """SIGTERM and SIGHUP act as Ctrl-C does. A signal that is ignored, as under `nohup`, stays so."""
    signals = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    last_interrupt = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last_interrupt
        if time.monotonic() - last_interrupt > CLEAN_UP_S:  # a second signal must not cut the last write short
            last_interrupt = time.monotonic()
            raise KeyboardInterrupt

    for number in signals:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def _exit_interrupted() -> NoReturn:
    """All is stored by now, so this does not wait for threads that still compute."""
    with contextlib.suppress(OSError):  # after a hang-up the terminal is gone
        sys.stdout.flush()
        click.echo("Interrupted. Finished runs are kept; for a study, the same command resumes.", err=True)
    os._exit(130)


def _fail(message: str, exit_status: int) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(exit_status)
