"""Brings the stores of earlier releases to the present format.

A migration works on plain SQL and JSON, and spells out the names and sizes of its day, so that later changes to the
rest of the code leave it as it is.
"""

import json
import re
import sqlite3
from typing import Any

from loop.storage.rows import parameters_fingerprint
from loop.storage.store import Store

FORMAT_VERSION = 2

FORMAT_2_TABLES = (
    """CREATE TABLE scenarios (
        id INTEGER PRIMARY KEY, role TEXT NOT NULL, round INTEGER NOT NULL, conditions TEXT NOT NULL, region INTEGER,
        weight REAL NOT NULL, repeat_of INTEGER, plan TEXT NOT NULL, told_label INTEGER, told_candidate TEXT
    )""",
    """CREATE TABLE runs (
        scenario INTEGER NOT NULL, scheme TEXT NOT NULL, fingerprint TEXT NOT NULL,
        emulator TEXT NOT NULL, version TEXT NOT NULL, seed INTEGER,
        state TEXT NOT NULL, cause TEXT NOT NULL, metrics TEXT NOT NULL, detail TEXT NOT NULL,
        PRIMARY KEY (scenario, scheme, fingerprint)
    ) WITHOUT ROWID""",
    "CREATE TABLE rounds (number INTEGER PRIMARY KEY, json TEXT NOT NULL, label_model TEXT, scheme_model TEXT)",
)
FORMAT_1_METRICS = ("throughput_mbps", "delay_p95_ms", "loss_observed")
FORMAT_1_RIVALS = ("cubic", "bbr", "ledbat", "copa")
FORMAT_1_RIG_FAULTS = (
    "host fell behind",
    "bad answer",
    "shell failed",
    "truncated log",
    "missing log",
    "wrong algorithm",
)


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """In one transaction, so that a kill leaves the old format or the new."""
    if format_of(db) == 1:
        store = Store(db)
        with store.transaction():
            _migrate_format_1(db, store)
            db.execute("PRAGMA user_version = 2")


def as_format_1_meant(settings: dict[str, Any], emulator: str) -> dict[str, Any]:
    """Settings that say in today's words what these said in format 1, whose defaults and names differed."""
    schemes = {_renamed(scheme, emulator): given for scheme, given in settings.get("schemes", {}).items()}
    stop = {"target": 0.83} | settings.get("stop", {})
    return settings | {"label": _rule(settings.get("label", {}), emulator), "schemes": schemes, "stop": stop}


def with_mahimahis_pie(value: Any, *, is_queue: bool = False) -> Any:
    """The same JSON, with `pie-mahimahi` wherever a key `queue` holds `pie`, which was its name in format 1."""
    if isinstance(value, dict):
        return {key: with_mahimahis_pie(own, is_queue=is_queue or key == "queue") for key, own in value.items()}
    if isinstance(value, list | tuple):
        return [with_mahimahis_pie(own, is_queue=is_queue) for own in value]
    return "pie-mahimahi" if is_queue and str(value).strip().lower() == "pie" else value


def _migrate_format_1(db: sqlite3.Connection, store: Store) -> None:
    old_settings = store.fact("settings") or store.fact("terms")  # a comparison's cache has terms
    emulator = old_settings["emulator"]
    settings = as_format_1_meant(old_settings, emulator)
    if store.fact("settings"):
        store.set_facts(settings=_renamed_queues(settings, emulator), made_in_format=1)

    old_rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in ("runs", "scenarios", "rounds")}
    for table in old_rows:
        db.execute(f"DROP TABLE {table}")
    for statement in FORMAT_2_TABLES:
        db.execute(statement)
    scenarios = [_scenario(row, settings) for row in old_rows["scenarios"]]
    db.executemany("INSERT INTO scenarios VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", scenarios)
    runs = [_run(row, settings) for row in old_rows["runs"]]
    db.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", runs)
    db.executemany("INSERT INTO rounds VALUES (?, ?, ?, NULL)", [_round(row, settings) for row in old_rows["rounds"]])


def _renamed(scheme: str, emulator: str) -> str:
    """Format 1's `copa` was Pantheon's. To a user's own program, a name means whatever it always did."""
    return "copa-pantheon" if scheme == "copa" and emulator != "command" else scheme


def _renamed_queues(value: Any, emulator: str) -> Any:
    return value if emulator == "command" else with_mahimahis_pie(value)


def _rule(rule: dict[str, Any], emulator: str) -> dict[str, Any]:
    rule = {"candidate": "scream", "rivals": FORMAT_1_RIVALS, "objective": "delay", "failures": "unlabelled"} | rule
    rivals = [_renamed(rival, emulator) for rival in rule["rivals"]]
    return rule | {"candidate": _renamed(rule["candidate"], emulator), "rivals": rivals}


def _scenario(row: tuple[Any, ...], settings: dict[str, Any]) -> tuple[Any, ...]:
    number, role, round_number, conditions, *unchanged, run_order, told_label = row
    conditions = json.dumps(_renamed_queues(json.loads(conditions), settings["emulator"]), sort_keys=True)
    rival_order = [_renamed(rival, settings["emulator"]) for rival in json.loads(run_order or "[]")]
    plan = {"runs_all": run_order is None, "contenders": [], "rival_order": rival_order}
    told_candidate = None if told_label is None else settings["label"]["candidate"]
    return number, role, round_number, conditions, *unchanged, json.dumps(plan), told_label, told_candidate


def _run(row: tuple[Any, ...], settings: dict[str, Any]) -> tuple[Any, ...]:
    scenario, scheme, emulator, version, seed, status, *values, detail = row
    scheme = _renamed(scheme, settings["emulator"])
    fingerprint = parameters_fingerprint(settings["schemes"].get(scheme, {}))
    if status in ("ok", "skipped", "interrupted"):
        state, cause = status, ""
    else:
        state, cause = "inconclusive" if status in FORMAT_1_RIG_FAULTS else "failed", status
    metrics = {name: value for name, value in zip(FORMAT_1_METRICS, values, strict=True) if value is not None}
    detail = detail.replace("--schemes=copa ", f"--schemes={scheme} ")  # in the command that repeats a failed run
    if settings["emulator"] != "command":
        detail = re.sub(r"(?i)\bqueue=pie\b", "queue=pie-mahimahi", detail)
    return scenario, scheme, fingerprint, emulator, version, seed, state, cause, json.dumps(metrics), detail


def _round(row: tuple[Any, ...], settings: dict[str, Any]) -> tuple[Any, ...]:
    """The label model stays. Format 1 had no calibrated model of the schemes; one is fitted when it is wanted."""
    number, summary_text, answer_text = row
    summary = json.loads(summary_text)
    summary["rule"] = _rule(summary["rule"], settings["emulator"])
    summary["looks"] = _looks(number, settings)
    summary["accuracy"] = _estimate(summary.pop("score"))
    summary["ceiling"] = _estimate(summary["ceiling"])
    label_model = answer_text and json.dumps(json.loads(answer_text)["log_odds"])
    return number, json.dumps(summary), label_model


def _estimate(score: dict[str, float] | None) -> dict[str, float] | None:
    return None if score is None else {"estimate": score["accuracy"], "low": score["low"], "high": score["high"]}


def _looks(round_number: int, settings: dict[str, Any]) -> int:
    """Over how many looks format 1 split an interval's miss rate, which it did not store."""
    stop, rounds = settings["stop"], settings["rounds"]
    if stop["target"] is None:
        return 1
    first, batch, max_scenarios = (60, 20, 1500) if settings["emulator"] == "sim" else (16, 8, 200)
    max_scenarios = stop["max_scenarios"] or (100_000 if stop["max_runs"] or stop["max_time"] else max_scenarios)
    planned_rounds, training = 1, rounds["first"] or first
    while training < min(max_scenarios, (stop["max_runs"] or 2 * max_scenarios) / 2):
        planned_rounds += 1
        training += max(rounds["batch"] or batch, round(rounds["growth"] * training))
    return max(planned_rounds, round_number)
