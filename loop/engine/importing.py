"""Takes Pantheon's result folders, and run tables, into a study."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from emulators.base import OK
from emulators.pantheon.checkout import OWN_SCREAM, PANTHEON_SCREAM
from emulators.pantheon.results import METADATA, read_results
from loop.core.settings import Settings, SettingsSource
from loop.engine.study import Study
from loop.engine.telling import Told, all_within, firsts, read_told
from loop.storage import store
from scenarios.errors import InputError, located
from scenarios.network import DEFAULTS, Network


class Imported(NamedTuple):
    new_runs: int
    known_runs: int
    failures: list[str]  # runs with no result, which are stored as failed


def import_results(
    sources: str | Path | Iterable[str | Path], out: str | Path, settings: SettingsSource | None = None, **options: Any
) -> Imported:
    """Without `settings`, a new study gets the default space, widened to hold the results, and their schemes."""
    paths = [Path(sources)] if isinstance(sources, str | Path) else list(map(Path, sources))
    told = [item for path in paths for item in _read(path)]
    if not told:
        raise InputError("there are no runs to import")
    if settings is None and not store.holds_study(Path(out)):
        settings = _settings_for(told)
    study = Study(out, settings, **options)
    all_within(study.settings.space, told)  # before the study's folder is made
    new_runs = study.take(told)
    failures = [
        f"{t.place}, {t.scheme}: {t.outcome.status} {t.outcome.detail}".strip() for t in told if t.outcome.status != OK
    ]
    return Imported(new_runs, len(told) - new_runs, failures)


def _read(path: Path) -> Iterator[Told]:
    if not path.is_dir():
        yield from read_told(path)
        return
    folders = sorted(metadata.parent for metadata in path.rglob(METADATA))
    if not folders:
        raise InputError(f"{path}: holds no {METADATA}")
    for folder in folders:
        for result in read_results(folder):
            yield Told(str(folder), result.scenario, result.scheme, result.outcome)


def _settings_for(told: list[Told]) -> Settings:
    networks = []
    for item in firsts(told):
        with located(item.place):
            networks.append(Network.parse(item.scenario))
    usual = Settings()
    ranges, space = usual.space.dump(), {}
    for name in Network.model_fields:
        values = sorted({value for network in networks if (value := getattr(network, name)) is not None})
        if name in usual.space.varying and values:
            least = min(value for value in [*values, ranges[name]["low"]] if value > 0 or name != "loss_rate")
            scale = ranges[name]["scale"] if least > 0 else "linear"
            space[name] = ranges[name] | {"low": least, "high": max(values[-1], ranges[name]["high"]), "scale": scale}
        elif len(values) > 1:
            space[name] = {"choices": values} if isinstance(values[0], str) else {"low": values[0], "high": values[-1]}
        elif values and (values[0] != DEFAULTS[name] or name in usual.space.fixed):
            space[name] = values[0]
    schemes = [*dict.fromkeys(item.scheme for item in told if item.scheme)]
    candidate = PANTHEON_SCREAM if PANTHEON_SCREAM in schemes and OWN_SCREAM not in schemes else OWN_SCREAM
    rivals = [scheme for scheme in schemes if scheme not in (OWN_SCREAM, PANTHEON_SCREAM)] or usual.label.rivals
    return Settings.parse({"emulator": "pantheon", "space": space, "label": {"candidate": candidate, "rivals": rivals}})
