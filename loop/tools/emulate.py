"""Emulates a table of scenarios, outside any study."""

import contextlib
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from emulators.base import INTERRUPTED, METRICS, OK, Outcome
from emulators.launch import Launcher, Request, seed_of
from emulators.registry import EMULATORS, make_emulator
from loop.core.progress import QUIET, Progress
from loop.core.settings import Settings, SettingsSource, load_settings
from loop.engine.own_schemes import with_controllers_first
from loop.tools.over_time import OverTime
from scenarios.checked import fold, listed
from scenarios.conditions import ColumnMeanings, ConditionTable
from scenarios.errors import InputError, located
from scenarios.files import is_same_file, require_writable
from scenarios.marking import marking_notes
from scenarios.matching import NO_CONDITION, column_option
from scenarios.network import DEFAULTS, TRACES, Scenario, with_link_seed
from scenarios.rows import Rows
from scenarios.tables import TableSource
from scenarios.trace_sessions import recordings_in
from scenarios.trace_wording import reading_notes
from scenarios.vocabulary import ALTERNATIVES, DETAIL_OF, OF_GENERATED_LINKS

if TYPE_CHECKING:
    import pandas as pd

RUN_COLUMNS = ("scheme", "parameters", "run_seed")  # they say how a row is to be run
PASSED_ON = ("scenario_id", "status")  # no features, on any emulator
SEED_LIMIT = 2**32
UNFINISHED = Outcome(INTERRUPTED)


def emulate(
    scenarios: TableSource,
    out: str | Path | None = None,
    schemes: str | Sequence[str] | None = None,
    settings: SettingsSource | None = None,
    plot: str | Path | None = None,
    progress: Progress = QUIET,
    columns: ColumnMeanings | None = None,
    state: str | Sequence[str] = (),
    series: str | Path | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """One row for each scenario and scheme. `options` are `emulator`, `seed`, `jobs` and those of the host.

    `settings` lends a study file's schemes, their parameters, and its fixed features. `plot` names a
    figure of throughput and delay over time, for a single scenario. `columns` says which condition a
    column holds, as in `{"bw": "rate_kbps", "battery (%)": None}`. `state` names fields of the controllers'
    own state to add to the plot, and `series` a CSV file for all that is drawn.
    """
    over_time = OverTime(plot, series, state)
    emulation = Emulation(scenarios, settings, options, schemes=schemes, columns=columns, out=out, over_time=over_time)
    emulation.run(progress)
    return emulation.rows().frame()


class Run(NamedTuple):
    row: int  # of the table
    request: Request
    parameters: Mapping[str, Any]


@dataclass
class Group:
    """Runs that one emulator can make, since they give each scheme the same parameters."""

    parameters: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    indices: list[int] = field(default_factory=list)


class Emulation:
    """The runs that a table asks for, and what has come of them so far. Making one checks all input."""

    def __init__(
        self,
        source: TableSource,
        settings: SettingsSource | None,
        options: Mapping[str, Any],
        *,
        schemes: str | Sequence[str] | None,
        columns: ColumnMeanings | None,
        out: str | Path | None,
        over_time: OverTime,
    ) -> None:
        self._settings = load_settings(settings).changed(**options, records_state=over_time.needs_state or None)
        self._out, self._over_time = out, over_time
        self._conditions = _read_table(source, self._settings, columns)
        self._runs = _planned_runs(self._conditions, schemes, self._settings)
        if self._conditions.table.is_options and (idle := self._idle_details()):
            raise InputError(idle[0])
        self._outcomes = [UNFINISHED] * len(self._runs)
        self._launches = [(self._launcher_for(group), group.indices) for group in _grouped(self._runs)]
        self._check_outputs(inputs=[settings, *self._conditions.files, *self._settings.host.inputs])

    @property
    def has_finished_runs(self) -> bool:
        return any(outcome is not UNFINISHED for outcome in self._outcomes)

    @property
    def has_results(self) -> bool:
        return any(outcome.status == OK for outcome in self._outcomes)

    def run(self, progress: Progress) -> None:
        """Finished runs reach `out` even if the rest are interrupted."""
        progress.begin("getting the emulator ready")
        for launcher, _ in self._launches:
            launcher.check()
        idle_notes = [f"{words}." for words in self._idle_details()]
        for note in [
            *self._conditions.notes(also=RUN_COLUMNS),
            *idle_notes,
            *self._marking_notes(),
            *self._impairment_notes(),
            *self._trace_notes(),
        ]:
            progress.say(note)
        progress.begin(f"emulating on {self._settings.emulator}", len(self._runs))
        try:
            for launcher, indices in self._launches:
                self._launch(launcher, indices, progress)
        finally:
            if self._out and self.has_finished_runs:
                self.rows().write(self._out)
        if self._over_time.paths and self.has_results:
            schemes = [run.request.scheme for run in self._runs]
            self._over_time.write(self._runs[0].request.scenario, list(zip(schemes, self._outcomes, strict=True)))

    def rows(self) -> Rows:
        """A run that has not finished has the status `interrupted`."""
        measured = [outcome.metrics for outcome in self._outcomes]
        metric_names = dict.fromkeys([*METRICS, *(name for metrics in measured for name in metrics)])
        added: dict[str, list[Any]] = {
            "scheme": [run.request.scheme for run in self._runs],
            "status": [outcome.status for outcome in self._outcomes],
        }
        added |= {name: [metrics.get(name) for metrics in measured] for name in metric_names}
        return self._conditions.joined(added, rows=[run.row for run in self._runs], filled_in=["scheme"])

    def _idle_details(self) -> list[str]:
        """Of each given condition that only details another, which is missing."""
        given = self._conditions.values if self._settings.traits.knows_networks else {}
        present = {*given, *self._settings.space.fixed}
        details = [name for name in DETAIL_OF if name in given and DETAIL_OF[name] not in present]
        return [
            f"{name} does nothing without {DETAIL_OF[name]}" for name in details if set(given[name]) != {DEFAULTS[name]}
        ]

    def _marking_notes(self) -> list[str]:
        if not self._settings.traits.knows_networks:
            return []
        fixed = {name: [value] for name, value in self._settings.space.fixed.items()}
        return marking_notes(fixed | self._conditions.values)

    def _impairment_notes(self) -> list[str]:
        """Such a column may have been meant as a remark, and it changes the results."""
        read = self._conditions
        if read.table.is_options or not self._settings.traits.knows_networks:
            return []
        applied = [name for name in ("jitter_ms", "ecn") if set(read.values.get(name, ())) - {None, DEFAULTS[name]}]
        headers = [read.matches[name].header for name in applied if name not in self._settings.space.features]
        return [
            f"{header!r} is emulated too. To leave it out, add {column_option(header, NO_CONDITION)}."
            for header in headers
        ]

    def _trace_notes(self) -> list[str]:
        if not self._settings.traits.knows_networks:
            return []
        duration_s = max(float(run.request.scenario.get("duration_s", DEFAULTS["duration_s"])) for run in self._runs)
        notes = []
        for name in TRACES:
            is_ack = name == "ack_trace"
            recordings = recordings_in(self._conditions.table, self._conditions.values.get(name, []), is_ack=is_ack)
            notes += reading_notes(recordings, duration_s, is_ack=is_ack)
        return notes

    def _place(self, index: int) -> str:
        return self._conditions.table.place(self._runs[index].row)

    def _launcher_for(self, group: Group) -> Launcher:
        """Refuses any run that the emulator cannot make."""
        settings = self._settings
        parameters = {**settings.schemes, **group.parameters}
        parameters = {scheme: given for scheme, given in parameters.items() if given}
        emulator = make_emulator(settings.emulator, parameters, settings.host)
        for index in group.indices:
            request = self._runs[index].request
            with located(self._place(index)):
                emulator.cost(request.scenario, request.scheme)
        return Launcher(emulator, settings.host.jobs, settings.host.scheduler)

    def _check_outputs(self, inputs: Sequence[object]) -> None:
        if self._over_time.paths:
            is_one_scenario = all(run.request.scenario == self._runs[0].request.scenario for run in self._runs)
            if not is_one_scenario or not EMULATORS[self._settings.emulator].knows_networks:
                option = "--plot" if self._over_time.plot else "--series"
                raise InputError(f"{option} needs one scenario, and an emulator that sees packets")
        outputs = {option: path for option, path in ({"--out": self._out} | self._over_time.paths).items() if path}
        for first, second in itertools.combinations(outputs, 2):
            if is_same_file(outputs[first], outputs[second]):
                raise InputError(f"{first} and {second} name the same file")
        for path in outputs.values():
            require_writable(Path(path), inputs)

    def _launch(self, launcher: Launcher, indices: list[int], progress: Progress) -> None:
        requests = [self._runs[index].request for index in indices]
        with contextlib.closing(launcher.run(requests)) as batches:
            for batch in batches:
                finished = {indices[number]: outcome for number, outcome in batch}
                for index, outcome in finished.items():
                    self._outcomes[index] = outcome if self._over_time.paths else replace(outcome, timeline=None)
                progress.advance(len(finished))
                for index, outcome in finished.items():
                    if outcome.detail:
                        scheme = self._runs[index].request.scheme
                        progress.say(f"{self._place(index)}, {scheme}: {outcome.status}: {outcome.detail}")


def _read_table(source: TableSource, settings: Settings, columns: ColumnMeanings | None) -> ConditionTable:
    """The user's own program gets every column under its own name, unless the user's study says what they are."""
    traits = EMULATORS[settings.emulator]
    has_own_space = settings.space != Settings().space
    return ConditionTable.read(
        source,
        settings.space if has_own_space else None,
        knows_networks=traits.knows_networks,
        columns=columns,
        other_columns=[*RUN_COLUMNS, *PASSED_ON, *(traits.metrics or ())],
        all_are_features=not traits.knows_networks,
    )


def _planned_runs(conditions: ConditionTable, schemes: str | Sequence[str] | None, settings: Settings) -> list[Run]:
    usual_schemes = listed(with_controllers_first(settings).label.schemes if schemes is None else schemes)
    if not usual_schemes:
        raise InputError("--schemes: name one or more schemes")
    own_schemes = conditions.texts("scheme")
    own_parameters = conditions.texts("parameters")
    own_seeds = conditions.numbers("run_seed")
    read_parameters = cache(partial(_parameters, settings))
    runs = []
    for row, given in enumerate(conditions.scenarios()):
        scenario = _with_fixed(settings, given)
        for scheme in [fold(own_schemes[row])] if own_schemes[row] else usual_schemes:
            with located(conditions.table.place(row)):
                text = own_parameters[row]
                parameters = read_parameters(scheme, text) if text else settings.schemes.get(scheme, {})
                seed = _seed(own_seeds[row], settings.seed, row, scheme)
            runs.append(Run(row, Request(scenario, scheme, seed), parameters))
    return runs


def _with_fixed(settings: Settings, scenario: Scenario) -> Scenario:
    """A row's `queue_bdp` overrules a fixed `queue_packets`, just as its own `queue_packets` would.

    All rows have one seed for their generated links, so that rows which differ in something else meet the same link.
    """
    fixed = {name: value for name, value in settings.space.fixed.items() if ALTERNATIVES.get(name) not in scenario}
    if not settings.traits.knows_networks:
        return {**fixed, **scenario}
    if "trace" in scenario:
        fixed = {name: value for name, value in fixed.items() if name not in OF_GENERATED_LINKS}
    return with_link_seed({**fixed, **scenario}, settings.seed)


def _parameters(settings: Settings, scheme: str, text: str) -> Mapping[str, Any]:
    """A JSON object, checked as a study file's `[schemes.NAME]` is."""
    try:
        given = json.loads(text)
    except json.JSONDecodeError:
        given = None
    if not isinstance(given, dict):
        raise InputError(
            f"parameters: {text[:40]!r} is not a JSON object; if the column is your own, add --column parameters=none"
        )
    parameters = Settings.parse({"schemes": {scheme: given}}).schemes
    if given:
        make_emulator(settings.emulator, parameters, settings.host)  # refuses those that the scheme lacks
    return parameters[scheme]


def _seed(own_seed: float | None, seed: int, row: int, scheme: str) -> int:
    """The first row's runs take `seed` itself, so that one network and a stored run's seed repeat that run."""
    if own_seed is None:
        return seed if row == 0 else seed_of(seed, row, scheme)
    if not isinstance(own_seed, int) or not 0 <= own_seed < SEED_LIMIT:
        raise InputError(f"run_seed: should be a whole number from 0 to {SEED_LIMIT - 1}, not {own_seed}")
    return own_seed


def _grouped(runs: Sequence[Run]) -> list[Group]:
    """A scheme's first set of parameters goes into the first group, its second into the second, and so on."""
    groups: list[Group] = []
    numbers: dict[str, dict[str, int]] = {}
    for index, run in enumerate(runs):
        known = numbers.setdefault(run.request.scheme, {})
        number = known.setdefault(json.dumps(run.parameters, sort_keys=True), len(known))
        if number == len(groups):
            groups.append(Group())
        groups[number].parameters[run.request.scheme] = run.parameters
        groups[number].indices.append(index)
    return groups
