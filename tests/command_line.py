"""Two ways to run the command line. Both give what `subprocess.run` does."""

import contextlib
import signal
import subprocess
import sys
import warnings
from unittest import mock

import pytest
from click.testing import CliRunner

from loop.cli import main

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def in_new_process(arguments, folder, **options):
    command = [sys.executable, "-P", "-m", "loop", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def in_this_process(arguments, folder, input=None):
    """It spares the second or two in which a new process loads its libraries."""
    with (
        contextlib.chdir(folder),
        mock.patch.object(sys, "argv", ["aleloop", *arguments]),
        _signal_handlers_restored(),
        warnings.catch_warnings(record=True) as warned,
        CliRunner().isolation(input) as (stdout, stderr, _),
    ):
        with pytest.raises(SystemExit) as exited:
            main()
        sys.stderr.writelines(f"{warning}\n" for warning in warned)  # where a user would see them
        sys.stdout.flush()
        sys.stderr.flush()
        printed, said = stdout.getvalue().decode(), stderr.getvalue().decode()
    return subprocess.CompletedProcess(arguments, exited.value.code, printed, said)


def heed_stop_signals():
    """For `preexec_fn`. A process inherits deafness: to SIGINT in a shell's background job, to SIGHUP under nohup."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def _signal_handlers_restored():
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
