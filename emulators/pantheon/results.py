"""Pantheon's result folders: the scenario that was run, and each scheme's outcome."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emulators.base import Outcome, RunError
from emulators.pantheon.checkout import OWN_SCREAM, PANTHEON_SCREAM
from emulators.real.logs import CAPACITY, Log
from emulators.real.packets import judge
from emulators.real.shells import QUEUE_ARGUMENTS
from scenarios.errors import InputError, located
from scenarios.files import read_text
from scenarios.network import MAX_QUEUE_PACKETS, Network, Scenario, Value
from scenarios.traces import MBPS_AT_ONE_PER_MS

METADATA = "pantheon_metadata.json"
LOG_SKEW_MS = 500
OWN_RUN_MARK = "aleloop.json"  # in folders that --keep-logs wrote, where `scream` may be this project's


class Result(NamedTuple):
    scenario: Scenario
    scheme: str
    repeat: int
    outcome: Outcome


def judge_logs(folder: Path, scheme: str, repeat: int, network: Network) -> Outcome:
    tunnel = Log.read(folder / f"{scheme}_datalink_run{repeat}.log")
    link_path = folder / f"{scheme}_mm_datalink_run{repeat}.log"
    link = Log.read(link_path).as_link() if link_path.exists() else None
    packets = tunnel.as_tunnel()
    if link is not None and tunnel.end_ms < link.end_ms - LOG_SKEW_MS:
        raise RunError("truncated log", "the tunnel's log ends before the link's")
    return judge(packets, network, link)


def read_results(folder: Path) -> Iterator[Result]:
    metadata = _read_json(folder / METADATA)
    own = _read_json(folder / OWN_RUN_MARK) if (folder / OWN_RUN_MARK).exists() else {}
    with located(folder / METADATA):
        try:
            scenario = _given(own["network"]) if own else _recover_scenario(folder, metadata)
            first = int(metadata.get("start_run_id", 1))
            repeats = range(first, first + min(int(metadata.get("run_times", 1)), 1000))
            schemes = [str(scheme) for scheme in metadata["cc_schemes"]]
        except KeyError as error:
            raise InputError(f"{error} is missing") from None
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
        network = Network.parse(scenario)
    for scheme in schemes:
        for repeat in repeats:
            try:
                outcome = judge_logs(folder, scheme, repeat, network)
            except RunError as error:
                outcome = error.outcome
            name = own.get("scheme") or (PANTHEON_SCREAM if scheme == OWN_SCREAM else scheme)
            yield Result(scenario, name, repeat, outcome)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object")
    return content


def _given(conditions: dict[str, Any]) -> Scenario:
    return Network.parse(conditions).model_dump(exclude_defaults=True)


def _recover_scenario(folder: Path, metadata: dict[str, Any]) -> Scenario:
    if metadata["mode"] != "local":
        raise InputError("a run between two real hosts has no known network conditions")
    scenario: dict[str, Value] = {"delay_ms": 0, "loss_rate": 0.0, "flows": metadata["flows"]}
    scenario |= {"duration_s": metadata["runtime"], "flow_interval_s": metadata.get("interval", 0)}
    shells = f"{metadata.get('prepend_mm_cmds', '')} {metadata.get('append_mm_cmds', '')}"
    for shell, *arguments in (words.split() for words in re.split(r"\s+(?=mm-)", shells.strip()) if words):
        if shell == "mm-delay" and len(arguments) == 1:
            scenario["delay_ms"] = int(scenario["delay_ms"]) + int(arguments[0])
        elif shell == "mm-loss" and arguments[:-1] == ["uplink"]:
            scenario["loss_rate"] = round(1 - (1 - float(scenario["loss_rate"])) * (1 - float(arguments[1])), 12)
        else:
            raise InputError(f"{' '.join([shell, *arguments])!r} is not a condition that a study can describe")

    link = dict(re.findall(r"--(\S+?)[= ](\S+)", metadata.get("extra_mm_link_args", "")))
    queue, limits = link.get("uplink-queue", "infinite"), link.get("uplink-queue-args", "").strip("\"'")
    limit = re.fullmatch(rf"(packets|bytes)=(\d+){QUEUE_ARGUMENTS.get(queue, '(?!)')}", limits)
    if queue == "infinite":
        scenario["queue_packets"] = MAX_QUEUE_PACKETS
    elif limit:
        scenario |= {"queue": queue, "queue_packets": int(limit[2]) // (1504 if limit[1] == "bytes" else 1)}
    else:
        raise InputError(f"the queue {queue} with {limits!r} is not one that a study can describe")

    scenario["rate_mbps"] = _constant_rate_mbps(folder, "datalink")
    if metadata.get("downlink_trace") != metadata.get("uplink_trace"):
        scenario["ack_rate_mbps"] = _constant_rate_mbps(folder, "acklink")
    return _given(scenario)


def _constant_rate_mbps(folder: Path, link: str) -> float:
    """The metadata names a trace but not its rate. The logs list every delivery opportunity."""
    for path in sorted(folder.glob(f"*_{link}_run*.log")):
        try:
            times_ms = Log.read(path).rows(CAPACITY, 1)[0]
        except RunError:
            continue
        if len(times_ms) < 10 or np.ptp(times_ms) == 0:
            continue
        numbers, elapsed_ms = np.arange(len(times_ms)), times_ms - times_ms[0]
        spacing_ms, offset_ms = np.polyfit(numbers, elapsed_ms, 1)
        if np.abs(elapsed_ms - offset_ms - spacing_ms * numbers).max() > max(10, 2 * spacing_ms):
            raise InputError("the link's rate varies; import a run table whose trace column names the trace file")
        return float(f"{MBPS_AT_ONE_PER_MS / spacing_ms:.4g}")
    raise InputError(f"no {link} log lists the link's capacity, so its rate is unknown")
