"""What a study's workload changes in its other settings."""

import tomllib
from collections.abc import Mapping
from typing import Any

from emulators.registry import EMULATORS
from scenarios.checked import fold, fold_keys
from scenarios.errors import unknown
from scenarios.network import BULK, VIDEO
from scenarios.presets import preset_text
from scenarios.space import Space


def with_workload(given: Mapping[str, Any]) -> dict[str, Any]:
    """A study file's keys, with its `workload` moved into the space, where it is a condition like any other.

    Under `video`, what the file leaves out is as in the preset of that name.
    """
    given = dict(given)
    traits = EMULATORS.get(str(fold(given.get("emulator"))))
    space = given.get("space")
    features = space.dump() if isinstance(space, Space) else fold_keys(space)
    stated = fold(features.get("workload")) if isinstance(features, Mapping) else None
    named = given.pop("workload", None)
    if named is None and stated not in (None, BULK, VIDEO):
        return given  # a feature of the user's own has that name, and an emulator that cannot run it says so
    workload = fold(named or stated or (traits.workloads[0] if traits else BULK))
    if workload not in (BULK, VIDEO):
        raise unknown("workload", str(workload), (BULK, VIDEO))
    if workload == BULK:
        return given | {"space": {**features, "workload": BULK}} if stated else given

    preset = tomllib.loads(preset_text(VIDEO))
    features = preset["space"] if space is None else features
    given["space"] = {**features, "workload": VIDEO} if isinstance(features, Mapping) else features
    label = fold_keys(given.get("label", {}))
    if isinstance(label, Mapping):
        given["label"] = _video_label(label, preset["label"], traits.schemes if traits else None)
    return given


def _video_label(
    label: Mapping[str, Any], preset: Mapping[str, Any], runnable: tuple[str, ...] | None
) -> dict[str, Any]:
    """The preset's rivals are those of its schemes that are not the candidate, and that the emulator has."""
    filled = {**preset, **label}
    if filled["rivals"] in (preset["rivals"], tuple(preset["rivals"])):
        others = [scheme for scheme in (preset["candidate"], *preset["rivals"]) if scheme != fold(filled["candidate"])]
        chosen = others if "rivals" not in label else preset["rivals"]
        filled["rivals"] = [scheme for scheme in chosen if runnable is None or scheme in runnable]
    return filled
