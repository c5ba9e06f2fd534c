import os
import shutil
from unittest import mock

import pandas as pd
import pytest
import scipy.linalg  # noqa: F401  (loads the second BLAS, for `one_thread_of_algebra`)
from filelock import FileLock
from hypothesis import settings

import loop
from loop.core.garbage import rare_collections
from loop.core.threads import single_threaded_algebra
from tests import command_line, order
from tests.helpers import SHORT_STUDY, default_networks

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    order.arrange(items)


@pytest.fixture(scope="session", autouse=True)
def one_thread_of_algebra():
    """As in a round. BLAS's threads spin while they wait, which slows tests that run side by side tenfold."""
    with single_threaded_algebra(), rare_collections():
        yield


@pytest.fixture(scope="session", autouse=True)
def own_kept_runs(tmp_path_factory):
    """The tests' simulated runs must not push the user's out of the cache folder."""
    folder = tmp_path_factory.mktemp("kept-runs")
    with mock.patch("loop.engine.kept_runs.cache_folder", return_value=folder):
        yield


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` gives a folder that `make(folder)` has filled, once for all of xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    common = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def folder_of(name, make):
        folder, finished = common / name, common / f"{name}.finished"
        with FileLock(common / f"{name}.lock"):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                finished.touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def study(made_once):
    """A small finished study on sim. Tests must not change it."""

    def make(folder):
        loop.run(folder, target="none", max_scenarios=200, rounds={"growth": 1.0, "validation": 300}, report=False)

    return made_once("study", make)


@pytest.fixture(scope="session")
def fresh_runs(made_once):
    """Every scheme of `study` on `default_networks(600)`, which it has not seen."""

    def make(folder):
        loop.emulate(default_networks(600), seed=99).to_pickle(folder / "runs.pickle")

    return pd.read_pickle(made_once("fresh", make) / "runs.pickle")


@pytest.fixture(scope="session")
def undisturbed(made_once):
    """The runs of the short study."""
    return loop.export(made_once("undisturbed", lambda folder: loop.run(folder, SHORT_STUDY, report=False)), runs=True)


@pytest.fixture
def aleloop(tmp_path):
    """Runs the command line in the test's own folder. Given an `env`, it gets a process of its own."""

    def call(*arguments, ok=True, **options):
        run = command_line.in_new_process if "env" in options else command_line.in_this_process
        done = run(list(map(str, arguments)), tmp_path, **options)
        assert (done.returncode == 0) == ok, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return call
