"""The tables of a study, read and written. `database` opens them."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from loop.core.rounds import Round, Stopped
from loop.core.states import Role, RunPlan, RunState
from loop.storage.rows import RunRow, ScenarioRow

SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE scenarios (
    id INTEGER PRIMARY KEY, role TEXT NOT NULL, round INTEGER NOT NULL, conditions TEXT NOT NULL,
    region INTEGER, weight REAL NOT NULL, repeat_of INTEGER, plan TEXT NOT NULL, told_label INTEGER, told_candidate TEXT
);
CREATE TABLE runs (
    scenario INTEGER NOT NULL, scheme TEXT NOT NULL, fingerprint TEXT NOT NULL,
    emulator TEXT NOT NULL, version TEXT NOT NULL, seed INTEGER,
    state TEXT NOT NULL, cause TEXT NOT NULL, metrics TEXT NOT NULL, detail TEXT NOT NULL,
    PRIMARY KEY (scenario, scheme, fingerprint)
) WITHOUT ROWID;
CREATE TABLE rounds (number INTEGER PRIMARY KEY, json TEXT NOT NULL, label_model TEXT, scheme_model TEXT);
"""
COMMIT_SPACING_S = 0.5  # between commits that may wait


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._is_writing = False
        self._committed_at = time.monotonic()
        self._parsed_rounds: dict[str, Round] = {}  # by their JSON

    @contextlib.contextmanager
    def transaction(self, may_wait: bool = False) -> Iterator[None]:
        """All that is written inside lands together, or not at all.

        A commit waits for the disk, which takes longer than a simulated run. One that `may_wait` is left to a later
        transaction, or to `commit`, if the last was only just made.
        """
        if self._is_writing:
            yield
            return
        try:
            self._is_writing = True
            with self._savepoint():
                yield
        finally:
            self._is_writing = False
        if not may_wait or time.monotonic() - self._committed_at >= COMMIT_SPACING_S:
            self.commit()

    def commit(self) -> None:
        """Land the transactions that have waited."""
        self._db.commit()
        self._committed_at = time.monotonic()

    @contextlib.contextmanager
    def _savepoint(self) -> Iterator[None]:
        """An error undoes what was written inside, and keeps the transactions that wait."""
        if not self._db.in_transaction:
            self._db.execute("BEGIN")
        self._db.execute("SAVEPOINT writing")
        try:
            yield
        except BaseException:
            if self._db.in_transaction:  # on a full disk, SQLite has undone everything by itself
                self._db.execute("ROLLBACK TO writing")
            raise
        self._db.execute("RELEASE writing")

    def fact(self, name: str, default: Any = None) -> Any:
        row = self._db.execute("SELECT json FROM facts WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set_facts(self, **facts: Any) -> None:
        self._put("facts", [(name, json.dumps(value)) for name, value in facts.items()])

    def stopped(self) -> Stopped | None:
        fact = self.fact("stopped")
        return Stopped(**fact) if fact else None

    def set_stopped(self, stopped: Stopped | None) -> None:
        self.set_facts(stopped=stopped and stopped.model_dump())

    def lagging(self) -> range:
        """The ids of the scenarios that the next round does without, so that it need not wait for them."""
        return range(*self.fact("lagging", [0, 0]))

    def set_lagging(self, ids: range) -> None:
        self.set_facts(lagging=[ids.start, ids.stop])

    def scenarios(self) -> list[ScenarioRow]:
        rows = self._db.execute("SELECT * FROM scenarios ORDER BY id")
        return [
            ScenarioRow._make((number, Role(role), *origin, _plan_of(str(plan)), told_label, told_candidate))
            for number, role, *origin, plan, told_label, told_candidate in rows
        ]

    def put_scenarios(self, rows: Iterable[ScenarioRow]) -> None:
        stored = [(*keys, _text_of(plan), label, candidate) for *keys, plan, label, candidate in rows]
        self._put("scenarios", stored)

    def runs(self) -> list[RunRow]:
        """Of every fingerprint."""
        rows = self._db.execute("SELECT * FROM runs ORDER BY scenario, scheme").fetchall()
        all_metrics = json.loads(f"[{','.join(metrics for *_, metrics, _ in rows)}]")  # one call is much quicker
        states = {state.value: state for state in RunState}
        return [
            RunRow._make((*keys, states[state], cause, metrics, detail))
            for (*keys, state, cause, _, detail), metrics in zip(rows, all_metrics, strict=True)
        ]

    def put_runs(self, rows: Iterable[RunRow]) -> None:
        self._put("runs", [(*keys, json.dumps(dict(metrics)), detail) for *keys, metrics, detail in rows])

    def delete_runs(self, rows: Iterable[RunRow]) -> None:
        query = "DELETE FROM runs WHERE scenario = ? AND scheme = ? AND fingerprint = ?"
        if keys := [(row.scenario, row.scheme, row.fingerprint) for row in rows]:
            self._db.executemany(query, keys)

    def change_fingerprint(self, scheme: str, version: str, old: str, new: str) -> None:
        query = "UPDATE OR IGNORE runs SET fingerprint = ? WHERE scheme = ? AND version = ? AND fingerprint = ?"
        self._db.execute(query, (new, scheme, version, old))

    def versions(self) -> set[str]:
        return {version for (version,) in self._db.execute("SELECT DISTINCT version FROM runs")}

    def rounds(self) -> list[Round]:
        """A round asks for the earlier ones several times, so each is parsed only once."""
        texts = [text for (text,) in self._db.execute("SELECT json FROM rounds ORDER BY number")]
        self._parsed_rounds = {text: self._parsed_rounds.get(text) or Round.model_validate_json(text) for text in texts}
        return [self._parsed_rounds[text] for text in texts]

    def models(self, number: int) -> tuple[str | None, str | None]:
        """A round's label model and its scheme model, as JSON."""
        query = "SELECT label_model, scheme_model FROM rounds WHERE number = ?"
        label_model, scheme_model = self._db.execute(query, (number,)).fetchone()
        return label_model, scheme_model

    def put_round(self, summary: Round, label_model: str | None, scheme_model: str | None) -> None:
        """A scheme model is large. Only this round keeps one, and the round that it would start from if made again."""
        with self.transaction():
            query = "UPDATE rounds SET scheme_model = NULL WHERE scheme_model IS NOT NULL AND number != ?"
            self._db.execute(query, (summary.number - 1,))
            self._put("rounds", [(summary.number, summary.model_dump_json(), label_model, scheme_model)])

    def _put(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        if rows:
            with self.transaction():
                self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


@cache
def _text_of(plan: RunPlan) -> str:
    return json.dumps(plan._asdict())


@cache
def _plan_of(text: str) -> RunPlan:
    given = json.loads(text)
    return RunPlan(given["runs_all"], tuple(given["contenders"]), tuple(given["rival_order"]))
