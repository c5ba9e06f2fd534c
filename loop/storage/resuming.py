"""Which settings a study goes on with: what a change does to its runs, and which changes would mix unlike data."""

from pathlib import Path
from typing import Any

from emulators.base import Emulator, Fingerprinting
from emulators.registry import USERS_OWN
from loop.core.rounds import StopReason
from loop.core.settings import Settings
from loop.storage.migrations import as_format_1_meant
from loop.storage.rows import ELSEWHERE, parameters_fingerprint
from loop.storage.store import Store
from scenarios.errors import InputError, located
from scenarios.traces import Trace


def stored_settings(store: Store) -> Settings:
    with located("the stored settings are damaged"):
        return Settings.parse({key: value for key, value in store.fact("settings").items() if key != "host"})


def as_the_study_means(store: Store, settings: Settings) -> Settings:
    """The study file of a format 1 study keeps its meaning, for as long as it is not edited.

    Its defaults and its `copa` meant other things then, so resuming with it would else change the rule unasked.
    """
    if store.fact("made_in_format") != 1 or "copa-pantheon" in settings.label.schemes:
        return settings
    stored = stored_settings(store)
    meant = Settings.parse(as_format_1_meant(settings.model_dump(exclude_unset=True), stored.emulator))
    if meant.label != stored.label:
        return settings
    return settings.model_copy(update={"label": meant.label, "schemes": meant.schemes, "stop": meant.stop})


def go_on_with(store: Store, settings: Settings, emulator: Emulator | None) -> None:
    """Store the settings, and the schemes' fingerprints. Whatever has changed opens a stopped study again."""
    before, stopped = stored_settings(store), store.stopped()
    with store.transaction():
        is_edited = update_fingerprints(store, before, settings, emulator)
        if is_edited:
            store.set_facts(revision=store.fact("revision", 0) + 1)
        if is_edited or before.model_dump() != settings.model_dump():
            store.set_facts(settings=settings.model_dump(mode="json"))
            if not (stopped and stopped.reason == StopReason.FAILURES):  # that one is for the loop to open
                store.set_stopped(None)


def update_fingerprints(store: Store, before: Settings, settings: Settings, emulator: Emulator | None) -> bool:
    """Returns whether the code or the parameters of a scheme have changed."""
    old: dict[str, str] = store.fact("fingerprints", {})
    with_new_parameters = {
        scheme
        for scheme in before.schemes | settings.schemes
        if before.schemes.get(scheme, {}) != settings.schemes.get(scheme, {})
    }
    new = {scheme: fingerprint for scheme, fingerprint in old.items() if scheme not in with_new_parameters}
    if emulator is not None and isinstance(emulator, Fingerprinting):
        for scheme in settings.label.schemes:
            new[scheme] = _fingerprint(emulator, scheme, settings)
            # Format 1 knew no fingerprints. What this version of the emulator ran then, it runs now.
            unknown_code = parameters_fingerprint(settings.schemes.get(scheme, {}))
            store.change_fingerprint(scheme, emulator.version, unknown_code, new[scheme])
    if new != old:
        store.set_facts(fingerprints=new)
    with_new_code = {scheme for scheme in old.keys() & new.keys() if old[scheme] != new[scheme]}
    return bool(with_new_code or with_new_parameters)


def _fingerprint(emulator: Fingerprinting, scheme: str, settings: Settings) -> str:
    """Competing flows are Cubic, so its code has a part in every run beside them."""
    if settings.space.features.get("competing_flows", 0) == 0:
        return emulator.fingerprint(scheme)
    return f"{emulator.fingerprint(scheme)}+{emulator.fingerprint('cubic')}"


def trace_digests(settings: Settings) -> dict[str, str]:
    return {path: Trace.read(Path(path)).digest for path in settings.trace_paths if Path(path).is_file()}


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
    others = store.versions() - {version, ELSEWHERE, ""}
    if others and emulator == USERS_OWN:
        _refuse(folder, "another command", "this one")
    if others:
        _refuse(folder, f"version {min(others)} of {emulator}", f"version {version}")


def _data_defining(settings: Settings) -> dict[str, Any]:
    places = {
        "emulator": settings.emulator,
        "seed": settings.seed,
        "knowledge.leave_out": settings.knowledge.model_dump(mode="json")["leave_out"],
    }
    return places | {f"space.{name}": feature for name, feature in settings.space.dump().items()}


def _shown(value: Any) -> str:
    if isinstance(value, dict) and "low" in value:
        return f"{value['low']:g} to {value['high']:g} ({value['scale']}{', integer' if value['integer'] else ''})"
    return "unset" if value is None else str(value)


def _refuse(folder: Path, before: str, now: str) -> None:
    raise InputError(
        f"{folder}: the study was made with {before}, not {now}; that would mix unlike data, so use a new --out"
    )
