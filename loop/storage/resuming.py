"""Which settings a study goes on with, and which changes would mix unlike data."""

from pathlib import Path
from typing import Any

from loop.core.settings import Settings
from loop.storage.ledger import ELSEWHERE
from loop.storage.store import Store
from scenarios.errors import InputError, located
from scenarios.features import Choice
from scenarios.traces import Trace


def stored_settings(store: Store) -> Settings:
    with located("the stored settings are damaged"):
        return Settings.parse({key: value for key, value in store.fact("settings").items() if key != "host"})


def trace_digests(settings: Settings) -> dict[str, str]:
    feature = settings.space.features.get("trace", "")
    paths = map(str, feature.choices if isinstance(feature, Choice) else [feature])
    return {path: Trace.read(Path(path)).digest for path in paths if Path(path).is_file()}


def refuse_unlike_settings(folder: Path, store: Store, settings: Settings) -> None:
    before, now = _data_defining(stored_settings(store)), _data_defining(settings)
    for place in sorted(before.keys() | now.keys()):
        if before.get(place) != now.get(place):
            _refuse(folder, f"{place} = {_shown(before.get(place))}", _shown(now.get(place)))
    if list(stored_settings(store).space.varying) != list(settings.space.varying):
        _refuse(folder, "its features in one order", "another")
    for path, digest in trace_digests(settings).items():
        if store.fact("traces", {}).get(path, digest) != digest:
            _refuse(folder, f"the trace {path} as it was", "its present contents")


def refuse_other_version(folder: Path, store: Store, emulator: str, version: str) -> None:
    for other in sorted(store.versions() - {version, ELSEWHERE, ""}):
        what = "another command" if emulator == "command" else f"version {other} of {emulator}"
        _refuse(folder, what, "this one" if emulator == "command" else f"version {version}")


def _data_defining(settings: Settings) -> dict[str, Any]:
    places = {
        "emulator": settings.emulator,
        "seed": settings.seed,
        "knowledge.leave_out": settings.knowledge.model_dump(mode="json")["leave_out"],
    }
    places |= {f"space.{name}": feature for name, feature in settings.space.dump().items()}
    return places | {
        f"schemes.{s}.{name}": value for s, given in settings.schemes.items() for name, value in given.items()
    }


def _shown(value: Any) -> str:
    if isinstance(value, dict) and "low" in value:
        return f"{value['low']:g} to {value['high']:g} ({value['scale']}{', integer' if value['integer'] else ''})"
    return "unset" if value is None else str(value)


def _refuse(folder: Path, before: str, now: str) -> None:
    raise InputError(
        f"{folder}: the study was made with {before}, not {now}; that would mix unlike data, so use a new --out"
    )
