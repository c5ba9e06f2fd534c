"""Takes Pantheon's result folders, and run tables, into a study."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from emulators.base import OK
from emulators.pantheon.conditions import Supplied
from emulators.pantheon.folders import Result, read_folder
from emulators.pantheon.metadata import FIGURES, METADATA
from emulators.registry import EMULATORS, USERS_OWN
from loop.core.progress import QUIET, Progress
from loop.core.settings import Settings, SettingsSource
from loop.engine.import_links import TRACES_FOLDER, LinkCatalog
from loop.engine.import_space import USUAL_EMULATOR, settings_for, spelt_with
from loop.engine.study import Study
from loop.engine.told_checks import all_within, check_run, firsts
from loop.engine.told_tables import Told, read_told
from loop.storage import database
from scenarios.conditions import ColumnMeanings
from scenarios.errors import InputError, located
from scenarios.network import Network, Scenario
from scenarios.space import Space
from scenarios.wording import joined

ELSEWHERE = "import it into another study"
ARCHIVE_SUFFIXES = (".tar", ".tgz", ".gz", ".xz", ".bz2", ".zip")

# Runs that are imported or left out together: a table's, or those of one network in a folder.
Batch = list[Told]


class Imported(NamedTuple):
    new_runs: int
    known_runs: int
    failures: list[str]  # runs with no result, which are stored as failed
    refusals: list[str]  # what was left out, and why


class NothingImportedError(InputError):
    def __init__(self, refusals: list[str]) -> None:
        first = refusals[0] if refusals else "there are no runs to import"
        super().__init__(f"nothing could be imported; {first}" if len(refusals) > 1 else first)
        self.refusals = refusals


def import_results(
    sources: str | Path | Iterable[str | Path],
    out: str | Path,
    settings: SettingsSource | None = None,
    conditions: Mapping[str, Any] | None = None,
    columns: ColumnMeanings | None = None,
    progress: Progress = QUIET,
    **options: Any,
) -> Imported:
    """Import all that can be, and report the rest. `conditions` supplies what the results do not show.

    Without `settings`, a new study gets the default space, widened to hold the results, their schemes and their
    emulator.
    """
    paths = [Path(sources)] if isinstance(sources, str | Path) else list(map(Path, sources))
    out, supplied = Path(out), Supplied.parse(conditions or {})
    study = Study(out, settings, progress, **options) if settings is not None or database.holds_study(out) else None
    links = LinkCatalog(out, study.settings.space if study else None, supplied.conditions.get("trace"))
    refusals: list[str] = []

    own_settings = study.settings if study else None
    read = partial(read_told, settings=own_settings, columns=columns, progress=progress, has_ids=False)
    tables = _read_tables([path for path in paths if not path.is_dir()], read, supplied, refusals)
    complete = _read_folders([path for path in paths if path.is_dir()], supplied, links, refusals)
    if study is None:
        has_folders = bool(complete)  # which are Pantheon's for certain
        complete, tables = _alike([*complete, *_completed(tables, refusals)], refusals), []
        if not complete:
            raise NothingImportedError(refusals)
        if options.get("emulator") is None:
            options["emulator"] = USUAL_EMULATOR if has_folders else _emulator_of(complete, progress)
        study = Study(out, _settings_for(complete), **options)
    told = []
    for batches, has_every_condition in ((complete, True), (tables, False)):
        for batch in batches:
            with _reporting(refusals):
                told += _fitted(batch, study.settings, has_every_condition)
    if not told:
        raise NothingImportedError(refusals)

    with _keeping_traces(links, told, out):
        new_runs = study.take(told)
    failures = [
        f"{t.place}, {t.scheme}: {t.outcome.status} {t.outcome.detail}".strip() for t in told if t.outcome.status != OK
    ]
    return Imported(new_runs, len(told) - new_runs, failures, refusals)


@contextlib.contextmanager
def _reporting(refusals: list[str]) -> Iterator[None]:
    """A source that is refused does not stop the others."""
    try:
        yield
    except InputError as error:
        refusals.append(str(error))
    except OSError as error:
        refusals.append(f"{error.filename}: {error.strerror}")


def _read_tables(
    paths: list[Path], read: Callable[[Path], Batch], supplied: Supplied, refusals: list[str]
) -> list[Batch]:
    batches = []
    for path in paths:
        with _reporting(refusals):
            if path.name in (METADATA, FIGURES) or path.suffix == ".log":
                raise InputError(f"{path}: name the folder that holds it")
            if path.suffix.lower() in ARCHIVE_SUFFIXES:
                raise InputError(f"{path}: the file is an archive; unpack it, and name what it holds")
            rows = read(path)
            for row in firsts(rows):
                with located(row.place):
                    supplied.check(row.scenario)
            if rows:
                batches.append([row._replace(scenario={**supplied.conditions, **row.scenario}) for row in rows])
    return batches


def _read_folders(paths: list[Path], supplied: Supplied, links: LinkCatalog, refusals: list[str]) -> list[Batch]:
    results: list[tuple[Path, Result]] = []
    for folder in _result_folders(paths, refusals):
        with _reporting(refusals):
            found = read_folder(folder, supplied)
            results += [(folder, result) for result in found.results]
            refusals += found.refusals
    links.learn({result.link: None for _, result in results})
    batches: dict[object, Batch] = {}
    for folder, result in results:
        told = Told(str(folder), links.scenario_of(result), result.scheme, result.outcome)
        batches.setdefault((folder, told.conditions), []).append(told)
    return list(batches.values())


def _result_folders(paths: list[Path], refusals: list[str]) -> list[Path]:
    """Each once, with those that have lost their metadata, which reading them reports."""
    folders: dict[Path, Path] = {}
    for path in paths:
        signs = [sign for pattern in (METADATA, FIGURES, "*_datalink_run*.log") for sign in path.rglob(pattern)]
        if not signs:
            refusals.append(f"{path}: holds no {METADATA}")
        for folder in sorted({sign.parent for sign in signs}):
            folders.setdefault(folder.resolve(), folder)
    return list(folders.values())


def _completed(tables: list[Batch], refusals: list[str]) -> list[Batch]:
    """The tables with their defaults written out, so that no row takes on another's conditions."""
    batches = []
    for rows in tables:
        with _reporting(refusals):
            networks = {}
            for row in firsts(rows):
                with located(row.place):
                    networks[row.conditions] = Network.parse(row.scenario)
            scenarios = {given: _written_out(network) for given, network in networks.items()}
            batches.append([row._replace(scenario=scenarios[row.conditions]) for row in rows])
    return batches


def _written_out(network: Network) -> Scenario:
    queue = {} if network.queue_bdp else {"queue_packets": network.queue_limit_packets}
    return network.model_dump(exclude_none=True) | queue


def _alike(batches: list[Batch], refusals: list[str]) -> list[Batch]:
    """One space cannot hold both rates and traces, for example. The kind of network with most results is kept."""
    good_runs: Counter[str] = Counter()
    for batch in batches:
        for told in batch:
            good_runs[_kind(told.scenario)] += told.outcome.status == OK
    kept = []
    for batch in batches:
        commonest = good_runs.most_common(1)[0][0]
        if stranger := next((told for told in batch if _kind(told.scenario) != commonest), None):
            kind = _kind(stranger.scenario)
            refusals.append(f"{stranger.place}: has {kind}, and most results have {commonest}; {ELSEWHERE}")
        else:
            kept.append(batch)
    return kept


def _kind(scenario: Scenario) -> str:
    if "trace" not in scenario:
        link = "a constant link"
    else:
        link = "a trace with a constant ACK link" if "ack_rate_mbps" in scenario else "a trace"
    return f"{link} and queue_bdp" if "queue_bdp" in scenario else link


def _emulator_of(batches: list[Batch], progress: Progress) -> str:
    """That which made most of the runs. One that aleloop does not have is the user's own program."""
    named = Counter(told.emulator for batch in batches for told in batch if told.emulator)
    if not named:
        progress.say(f"The runs name no emulator, so they count as {USUAL_EMULATOR}'s; --emulator names another.")
        return USUAL_EMULATOR
    ((commonest, _),) = named.most_common(1)
    emulator = commonest if commonest in EMULATORS else USERS_OWN
    if len(named) > 1:
        progress.say(f"The runs are of {joined(sorted(named))}, but a study has only one emulator, here {emulator}.")
    return emulator


def _settings_for(batches: list[Batch]) -> Settings:
    told = [item for batch in batches for item in batch]
    scenarios = [spelt_with((), item.scenario) for item in firsts(told)]
    names = {name for scenario in scenarios for name in scenario}
    schemes = [*dict.fromkeys(item.scheme for item in told if item.scheme)]
    return settings_for([spelt_with(names, scenario) for scenario in scenarios], schemes)


def _fitted(batch: Batch, settings: Settings, has_every_condition: bool) -> Batch:
    """The batch as the space spells it. A table that lacks a column may mean the study's fixed value."""
    space, spelt = settings.space, {}
    for first in firsts(batch):
        is_explicit = has_every_condition or "ack_rate_mbps" in first.scenario
        spelt[first.conditions] = spelt_with(space.features, first.scenario) if is_explicit else first.scenario
        if has_every_condition:
            with located(first.place):
                _refuse_other_links(spelt[first.conditions], space)
    fitted = [told._replace(scenario=spelt[told.conditions]) for told in batch]
    try:
        scenarios = all_within(space, fitted)
    except InputError as error:
        raise InputError(f"{error}; {ELSEWHERE}") from None
    for told in fitted:
        with located(told.place):
            check_run(settings, told, scenarios[told.conditions])
    return fitted


def _refuse_other_links(scenario: Scenario, space: Space) -> None:
    if "trace" in scenario and "trace" not in space.features:
        raise InputError(f"the link's rate varies, and the study's links are constant; {ELSEWHERE}")
    if "trace" in space.features and scenario.get("trace") not in space.listed("trace"):
        raise InputError(f"the link is none of the study's traces; {ELSEWHERE}")
    if "ack_rate_mbps" in space.features and "ack_rate_mbps" not in scenario:
        raise InputError(f"the ACKs follow the data link's trace, and the study's have a constant rate; {ELSEWHERE}")


@contextlib.contextmanager
def _keeping_traces(links: LinkCatalog, told: list[Told], out: Path) -> Iterator[None]:
    """The recovered traces are in the study's folder during the block, and stay there if it succeeds."""
    new_folders = [folder for folder in (out / TRACES_FOLDER, out) if not folder.exists()]
    new_files = links.write(item.scenario for item in told)
    try:
        yield
    except InputError:
        for file in new_files:
            file.unlink()
        for folder in new_folders:
            with contextlib.suppress(OSError):
                folder.rmdir()
        raise
