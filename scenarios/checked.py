"""The base of every record that a user writes: immutable, checked, and wrong in one line."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from scenarios.errors import InputError, require_known


def fold(name: Any) -> Any:
    """A name in its one spelling: lower case, without surrounding space."""
    return name.strip().lower() if isinstance(name, str) else name


def fold_keys(table: Any) -> Any:
    if not isinstance(table, Mapping):
        return table
    folded = {fold(key): value for key, value in table.items()}
    if len(folded) < len(table):
        raise InputError("a key is given twice, in different letter case")
    return folded


def listed(names: str | Iterable[str]) -> list[str]:
    """Names given as a list or as `a,b`, folded, each once."""
    return [*dict.fromkeys(map(fold, names.replace(",", " ").split() if isinstance(names, str) else names))]


AnyCase = BeforeValidator(fold)
Name = Annotated[str, AnyCase]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        given = fold_keys(given)
        if isinstance(given, Mapping):
            require_known("key", given, cls.model_fields)
        return given

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Validate `given`, or raise an InputError that names the first wrong key."""
        try:
            return cls.model_validate(given)
        except ValidationError as errors:
            first = errors.errors()[0]
        if first["type"] == "value_error":
            rule = str(first["ctx"]["error"])
        elif first["type"] == "missing":
            rule = "is missing"
        elif first["type"] in ("model_type", "dict_type"):
            rule = f"should be a table of keys, not {first['input']!r}"
        else:
            rule = f"{first['msg'].removeprefix('Input ')}, not {first['input']!r}"
        key = ".".join(str(part) for part in first["loc"])
        raise InputError(f"{key}: {rule}" if key else rule)
