"""A study's settings, as a study file gives them."""

import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_validator

from emulators.base import EmulatorOptions
from emulators.plugins.files import located_option, split_option
from emulators.registry import EMULATORS, SIMULATOR, Traits
from loop.core.knowledge import Knowledge
from loop.core.population import PopulationSettings, is_read, read_population, stands_in_for
from loop.core.score import LabelRule
from loop.core.sessions import Sessions, sessions_words
from loop.core.workload import with_workload
from scenarios.checked import Checked, Name, fold, fold_keys
from scenarios.errors import InputError, located, require_known, unknown
from scenarios.features import Feature, texts_of
from scenarios.files import read_text
from scenarios.network import BULK, DEFAULTS, TRACES, may_be_generated
from scenarios.presets import preset_text
from scenarios.region import BoxUnion
from scenarios.space import Space, parse_features
from scenarios.trace_folders import with_folders_as_choices, with_traces_located
from scenarios.trace_names import TraceName

STRATEGY_NAMES = ("focused", "ale", "cross-ale", "ale-pool", "cross-ale-pool", "confidence", "qbc", "uniform")
AUTOMLS = ("builtin", "auto-sklearn", "tpot")
MAX_SCENARIOS = 100_000
RESERVED_NAMES = (
    *("scheme", "status", "label", "role", "round", "region", "probability", "best_scheme"),
    *("scenario_id", "run_seed"),
)
THRESHOLD_RULES = ("median", "per-feature", "budget")
SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _none_by_name(given: Any) -> Any:
    return None if fold(given) == "none" else given


def _seconds(given: Any) -> Any:
    if not isinstance(given := _none_by_name(given), str):
        return given
    found = re.fullmatch(r"(\d+\.?\d*)\s*([a-z]*)", fold(given))
    if not found or found[2] not in SECONDS_IN:
        raise InputError(f"{given!r} is not a time; write seconds, or for example 90s, 30m, 2h or 7d")
    return float(found[1]) * SECONDS_IN[found[2]]


def _fraction(given: Any) -> Any:
    """A number, or a percentage such as "3%"."""
    found = isinstance(given, str) and re.fullmatch(r"(\d*\.?\d+)\s*%", given.strip())
    return float(found[1]) / 100 if found else _none_by_name(given)


def _threshold(given: Any) -> str | float | dict[str, float]:
    if isinstance(given, Mapping):
        return {name: _spread(value) for name, value in fold_keys(given).items()}
    return fold(given) if fold(given) in THRESHOLD_RULES else _spread(given)


def _spread(given: Any) -> float:
    try:
        if 0 <= float(given) < 1:
            return float(given)
    except (TypeError, ValueError):
        pass
    raise InputError(f"should be a number from 0 to below 1, or {', '.join(THRESHOLD_RULES)}, not {given!r}")


def _features(given: Any) -> dict[str, Feature]:
    if not isinstance(given, Space | Mapping):
        raise InputError("should be a table of features")
    return given.features if isinstance(given, Space) else parse_features(given)


def _space(given: Any) -> Space:
    space = given if isinstance(given, Space) else Space(_features(given))
    for name in space.features:
        if name in RESERVED_NAMES or not re.fullmatch(r"[^\W_](\w*[^\W_])?", name):
            raise InputError(f"{name!r} cannot name a feature: use letters, digits and _, and no name of a result")
    return space


def _parameter(given: Any) -> float | str:
    """A number, or a name: that of a feature to follow, or of a variant's base."""
    try:
        number = float(given)
    except (TypeError, ValueError):
        if isinstance(given, str):
            return str(fold(given))
        raise InputError(f"should be a number, or the name of a feature of [space], not {given!r}") from None
    if not math.isfinite(number):
        raise InputError(f"should be a finite number, not {given!r}")
    return number


Parameters = dict[str, Annotated[float | str, PlainValidator(_parameter)]]
NoneByName = BeforeValidator(_none_by_name)
Count = Annotated[int, Field(ge=1, le=MAX_SCENARIOS)]


class Stop(Checked):
    target: Annotated[Annotated[float, Field(gt=0.5, le=1)] | None, NoneByName] = 0.92
    target_regret: Annotated[Annotated[float, Field(gt=0, lt=1)] | None, BeforeValidator(_fraction)] = None
    band: Annotated[Annotated[float, Field(gt=0, lt=0.5)] | None, BeforeValidator(_fraction)] = None
    max_scenarios: Annotated[Count | None, NoneByName] = None
    max_runs: Annotated[Annotated[int, Field(ge=1)] | None, NoneByName] = None
    max_time: Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_seconds)] = None
    plateau: bool = True

    @property
    def has_target(self) -> bool:
        return self.target is not None or self.target_regret is not None


class Rounds(Checked):
    """Sizes in scenarios. Those left out depend on whether the emulator runs in real time."""

    first: Count | None = None
    batch: Count | None = None
    growth: float = Field(default=0.5, ge=0, le=10)
    validation: Count | None = None
    lag: float | None = Field(default=None, ge=0, le=0.9)


class Feedback(Checked):
    threshold: Annotated[str | float | dict[str, float], PlainValidator(_threshold)] = "median"
    bins: int = Field(default=20, ge=2, le=200)
    automl_runs: int = Field(default=10, ge=2, le=100)
    pool: Count = 2000
    band_share: float = Field(default=0.5, ge=0, le=0.9)


class Search(Checked):
    trials: int = Field(default=2, ge=0, le=1000)
    seconds: int = Field(default=60, ge=30)
    upsample: bool = False


class Focus(Checked):
    skip_runs: bool = True
    sim_first: bool = True


class Host(EmulatorOptions):
    scheduler: str | None = None

    @property
    def inputs(self) -> list[str | Path]:
        """What no output may overwrite: the controllers' files, and any word of the command that names a file."""
        return [*(split_option(option)[1] for option in self.controllers), *self.command]


class Settings(Checked):
    emulator: Name = "sim"
    strategy: Name = "focused"
    automl: Name = "builtin"
    seed: int = Field(default=0, ge=0, lt=2**32)
    space: Annotated[Space, PlainValidator(_space), PlainSerializer(Space.dump)] = Field(
        default_factory=lambda: Space(tomllib.loads(preset_text("default"))["space"])
    )
    population: PopulationSettings | None = None
    label: LabelRule = LabelRule()
    schemes: Annotated[dict[str, Parameters], BeforeValidator(fold_keys)] = Field(default_factory=dict)
    stop: Stop = Stop()
    rounds: Rounds = Rounds()
    feedback: Feedback = Feedback()
    search: Search = Search()
    focus: Focus = Focus()
    knowledge: Knowledge = Knowledge()
    host: Host = Field(default=Host(), exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return with_workload(_with_population_read(_with_trace_folders_listed(fold_keys(given))))

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for kind, known in (("emulator", EMULATORS), ("strategy", STRATEGY_NAMES), ("automl", AUTOMLS)):
            if getattr(self, kind) not in known:
                raise unknown(kind, getattr(self, kind), known)
        if isinstance(self.feedback.threshold, dict):
            with located("feedback.threshold"):
                require_known("feature", self.feedback.threshold, self.space.varying)
        with located("knowledge"):
            self.knowledge.check(self.space)
        return self

    @property
    def traits(self) -> Traits:
        """What the study's emulator supports."""
        return EMULATORS[self.emulator]

    @property
    def workload(self) -> str:
        return str(self.space.fixed.get("workload", BULK))

    @property
    def competitors(self) -> list[str]:
        """The schemes that competing flows may run."""
        if not any(self.space.listed("competing_flows")):
            return []
        return [fold(str(scheme)) for scheme in self.space.listed("competing_scheme") or [DEFAULTS["competing_scheme"]]]

    @property
    def has_generated_links(self) -> bool:
        return self.traits.knows_networks and may_be_generated(self.space.features)

    @property
    def run_conditions(self) -> list[str]:
        """The names of all that sets a run's network: the features, and which of the generated links it has."""
        has_link_seeds = self.has_generated_links and "link_seed" not in self.space.features
        return [*self.space.features, *(["link_seed"] if has_link_seeds else [])]

    @property
    def trace_paths(self) -> list[str]:
        return [str(TraceName.of(trace).path) for name in TRACES for trace in texts_of(self.space.features.get(name))]

    @property
    def input_paths(self) -> list[str]:
        """The files that the study names, which no output may overwrite."""
        return [*self.trace_paths, *([self.population.table] if self.population else [])]

    @cached_property
    def domain(self) -> BoxUnion:
        """The space, less the regions that the operator leaves out. Samples of it follow any population."""
        population = self.sessions.population if self.population else None
        return self.knowledge.allowed(BoxUnion(self.space, population=population))

    @cached_property
    def sessions(self) -> Sessions:
        """What the study's figures are about: its population, or else a uniform sample of its space."""
        allowed = self.knowledge.allowed(BoxUnion(self.space))
        if self.population is None:
            return Sessions.of_space(allowed)
        kept, source = self.population.kept, self.population.name
        sessions = Sessions.of_rows(kept.values, np.array(kept.weights), allowed, source=source, traces=kept.traces)
        return replace(sessions, subject=sessions_words(kept.count, source), count=kept.count, is_sample=kept.is_sample)

    @property
    def subject(self) -> str:
        """What the study's shares are of."""
        return "the sessions" if self.population else "the space"

    @staticmethod
    def read(path: str | Path, stored: "Settings | None" = None) -> "Settings":
        path = Path(path)
        text = read_text(path)
        with located(path):
            try:
                given = _with_files_located(fold_keys(tomllib.loads(text)), path.parent)
            except tomllib.TOMLDecodeError as error:
                raise InputError(f"not valid TOML: {error}") from None
            settings = Settings.parse(_with_stored_population(given, stored))
            controllers = [located_option(option, path.parent) for option in settings.host.controllers]
            return settings.changed(space=settings.space.dump(), controllers=controllers)

    def changed(self, **options: Any) -> "Settings":
        """A copy with options such as `target=0.92` or `jobs=2` in place. None leaves a setting as it is."""
        tables: dict[str, type[Checked]] = {"stop": Stop, "feedback": Feedback, "host": Host}
        given = self.model_dump(exclude_unset=True) | {"host": self.host.model_dump()}
        flags = {}
        for name, value in options.items():
            if value is None:
                continue
            table = next((key for key, model in tables.items() if name in model.model_fields), None)
            flags[f"{table}.{name}" if table else name] = f"--{name.replace('_', '-')}"
            if table:
                given.setdefault(table, {})[name] = value
            elif isinstance(value, Mapping) and name not in ("space", "population"):
                given[name] = given.get(name, {}) | dict(value)
            else:
                given[name] = value
        try:
            return Settings.parse(given)
        except InputError as error:
            key, _, rule = str(error).partition(": ")
            raise InputError(f"{flags[key]}: {rule}" if key in flags and key != "space" else str(error)) from None


SettingsSource = Settings | Mapping[str, Any] | str | Path


def load_settings(source: SettingsSource | None, stored: Settings | None = None) -> Settings:
    """Settings from a study file, or from the same keys in a dictionary.

    `stored` are those of the study that is to go on. Its copy of the population stands in for a file that has moved.
    """
    if isinstance(source, str | Path):
        return Settings.read(source, stored)
    if isinstance(source, Settings):
        return source
    return Settings.parse(_with_stored_population(fold_keys(source or {}), stored))


def _with_population_read(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """The sessions complete the space, so they are read before it is checked."""
    if given.get("population") is None or is_read(given["population"]):
        return given
    with located("space"):
        features = _features(given.get("space", {}))
    workload = given.get("workload") or features.get("workload")
    usual = Settings.parse({"emulator": given.get("emulator", SIMULATOR), "workload": workload})
    with located("population"):
        population, space = read_population(
            given["population"], features, usual=usual.space, knows_networks=usual.traits.knows_networks
        )
    return {**given, "population": population, "space": space}


def _with_files_located(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    if isinstance(given.get("space"), Mapping):
        with located("space"):
            given = given | {"space": with_traces_located(given["space"], folder)}
    population = fold_keys(given.get("population"))
    if isinstance(population, dict) and isinstance(population.get("table"), str):
        return given | {"population": population | {"table": str(folder / Path(population["table"]).expanduser())}}
    return given


def _with_stored_population(given: Mapping[str, Any], stored: Settings | None) -> Mapping[str, Any]:
    if not (stored and stored.population) or given.get("population") is None or is_read(given["population"]):
        return given
    features = fold_keys(given.get("space", {}))
    with located("population"):
        if not stands_in_for(stored.population, given["population"]) or not isinstance(features, Mapping):
            return given
    return {**given, "population": stored.population, "space": stored.space.dump() | dict(features)}


def _with_trace_folders_listed(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """To the user's own program, a `trace` may be anything."""
    traits = EMULATORS.get(str(fold(given.get("emulator", SIMULATOR))))
    if not (traits and traits.knows_networks and isinstance(given.get("space"), Mapping)):
        return given
    with located("space"):
        return {**given, "space": with_folders_as_choices(given["space"])}
