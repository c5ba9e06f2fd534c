"""Commits that wait for one another, as those of simulated runs do."""

import gc

import pytest

import loop
from loop.storage import database
from loop.storage import store as store_module


def stored(folder, name):
    with database.reading(folder) as store:
        return store.fact(name)


def test_a_commit_waits_only_until_the_spacing_is_over_or_another_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "COMMIT_SPACING_S", 1e6)
    with database.writing(tmp_path) as store:
        with store.transaction(may_wait=True):
            store.set_facts(first=1)
        assert (store.fact("first"), stored(tmp_path, "first")) == (1, None)
        store.set_facts(second=2)
        assert (stored(tmp_path, "first"), stored(tmp_path, "second")) == (1, 2)

        monkeypatch.setattr(store_module, "COMMIT_SPACING_S", 0)
        with store.transaction(may_wait=True):
            store.set_facts(third=3)
        assert stored(tmp_path, "third") == 3


def test_ctrl_c_keeps_what_waits_and_undoes_what_is_half_written(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "COMMIT_SPACING_S", 1e6)
    with pytest.raises(KeyboardInterrupt), database.writing(tmp_path) as store:
        with store.transaction(may_wait=True):
            store.set_facts(whole=1)
        with store.transaction(may_wait=True):
            store.set_facts(half=2)
            raise KeyboardInterrupt
    assert (stored(tmp_path, "whole"), stored(tmp_path, "half")) == (1, None)
    assert not list(tmp_path.glob("*-wal"))


def test_a_call_that_fails_leaves_the_callers_garbage_collector_as_it_was(tmp_path):
    before = gc.get_threshold()
    with pytest.raises(loop.InputError):
        loop.report(tmp_path)
    assert gc.get_threshold() == before
