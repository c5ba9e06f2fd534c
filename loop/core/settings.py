"""A study's settings, as a study file gives them."""

import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_validator

from emulators.base import EmulatorOptions
from emulators.registry import EMULATORS, Traits
from loop.core.knowledge import Knowledge
from loop.core.score import LabelRule
from loop.core.workload import with_workload
from scenarios.cells import locate_trace
from scenarios.checked import Checked, Name, fold, fold_keys
from scenarios.errors import InputError, located, require_known, unknown
from scenarios.features import Choice
from scenarios.files import read_text
from scenarios.network import BULK
from scenarios.presets import preset_text
from scenarios.region import BoxUnion
from scenarios.space import Space

STRATEGY_NAMES = ("focused", "ale", "cross-ale", "ale-pool", "cross-ale-pool", "confidence", "qbc", "uniform")
AUTOMLS = ("builtin", "auto-sklearn")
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


def _space(given: Any) -> Space:
    if not isinstance(given, Space | Mapping):
        raise InputError("should be a table of features")
    space = given if isinstance(given, Space) else Space(given)
    for name in space.features:
        if name in RESERVED_NAMES or not re.fullmatch(r"[^\W_](\w*[^\W_])?", name):
            raise InputError(f"{name!r} cannot name a feature: use letters, digits and _, and no name of a result")
    return space


NoneByName = BeforeValidator(_none_by_name)
Count = Annotated[int, Field(ge=1, le=MAX_SCENARIOS)]


class Stop(Checked):
    target: Annotated[Annotated[float, Field(gt=0.5, le=1)] | None, NoneByName] = 0.92
    max_scenarios: Annotated[Count | None, NoneByName] = None
    max_runs: Annotated[Annotated[int, Field(ge=1)] | None, NoneByName] = None
    max_time: Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_seconds)] = None
    plateau: bool = True


class Rounds(Checked):
    """Sizes in scenarios. Those left out depend on whether the emulator runs in real time."""

    first: Count | None = None
    batch: Count | None = None
    growth: float = Field(default=0.5, ge=0, le=10)
    validation: Count | None = None


class Feedback(Checked):
    threshold: Annotated[str | float | dict[str, float], PlainValidator(_threshold)] = "median"
    bins: int = Field(default=20, ge=2, le=200)
    automl_runs: int = Field(default=10, ge=2, le=100)
    pool: Count = 2000


class Search(Checked):
    trials: int = Field(default=2, ge=0, le=1000)
    seconds: int = Field(default=60, ge=30)
    upsample: bool = False


class Focus(Checked):
    skip_runs: bool = True
    sim_first: bool = True


class Host(EmulatorOptions):
    scheduler: str | None = None


class Settings(Checked):
    emulator: Name = "sim"
    strategy: Name = "focused"
    automl: Name = "builtin"
    seed: int = Field(default=0, ge=0, lt=2**32)
    space: Annotated[Space, PlainValidator(_space), PlainSerializer(Space.dump)] = Field(
        default_factory=lambda: Space(tomllib.loads(preset_text("default"))["space"])
    )
    label: LabelRule = LabelRule()
    schemes: Annotated[dict[str, dict[str, float]], BeforeValidator(fold_keys)] = Field(default_factory=dict)
    stop: Stop = Stop()
    rounds: Rounds = Rounds()
    feedback: Feedback = Feedback()
    search: Search = Search()
    focus: Focus = Focus()
    knowledge: Knowledge = Knowledge()
    host: Host = Field(default=Host(), exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _apply_workload(cls, given: Any) -> Any:
        return with_workload(fold_keys(given)) if isinstance(given, Mapping) else given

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
    def trace_paths(self) -> list[str]:
        feature = self.space.features.get("trace", ())
        values = feature.choices if isinstance(feature, Choice) else [feature]
        return [value for value in values if isinstance(value, str)]

    @cached_property
    def domain(self) -> BoxUnion:
        """The space, less the regions that the operator leaves out."""
        return self.knowledge.allowed(BoxUnion(self.space))

    @staticmethod
    def read(path: str | Path) -> "Settings":
        path = Path(path)
        text = read_text(path)
        with located(path):
            try:
                settings = Settings.parse(tomllib.loads(text))
            except tomllib.TOMLDecodeError as error:
                raise InputError(f"not valid TOML: {error}") from None
            return settings.changed(space=_with_traces_located(settings.space, path.parent))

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
            elif isinstance(value, Mapping) and name != "space":
                given[name] = given.get(name, {}) | dict(value)
            else:
                given[name] = value
        try:
            return Settings.parse(given)
        except InputError as error:
            key, _, rule = str(error).partition(": ")
            raise InputError(f"{flags[key]}: {rule}" if key in flags and key != "space" else str(error)) from None


SettingsSource = Settings | Mapping[str, Any] | str | Path


def load_settings(source: SettingsSource | None) -> Settings:
    """Settings from a study file, or from the same keys in a dictionary."""
    if isinstance(source, str | Path):
        return Settings.read(source)
    return source if isinstance(source, Settings) else Settings.parse(source or {})


def _with_traces_located(space: Space, folder: Path) -> dict[str, Any]:
    features = space.dump()
    trace = features.get("trace")
    if isinstance(trace, str):
        features["trace"] = locate_trace(trace, folder)
    elif isinstance(trace, dict) and "choices" in trace:
        trace["choices"] = [locate_trace(str(choice), folder) for choice in trace["choices"]]
    return features
