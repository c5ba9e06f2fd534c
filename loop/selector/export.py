"""Fits a small neural network to a study's answer, measures it, and writes it as Python, C and JSON."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from loop.evaluation.accuracy import score
from loop.ledger import VALIDATION
from loop.models.answer import NO_SCHEME
from loop.narration import accuracy_words
from loop.rounds import Score
from loop.schedule import Schedule
from loop.snapshot import Snapshot
from scenarios.features import Choice, Floats
from scenarios.files import replacing
from scenarios.network import Network
from scenarios.sampling import sample
from scenarios.space import Space

LESSONS = 12_000
LAYERS = (24, 16)
STEPS = 400
DIGITS = 5
SUFFIXES = (".py", ".c", ".json")


@dataclass(frozen=True)
class Selector:
    paths: list[Path]
    description: dict[str, Any]
    agreement: float  # with the study's best_scheme, on fresh uniform scenarios
    score: Score | None  # on the study's validation scenarios

    @property
    def accuracy_words(self) -> str:
        measured = f"Balanced accuracy {accuracy_words(self.score)} on the validation scenarios. " if self.score else ""
        return f"{measured}It names the same scheme as the full model in {self.agreement:.1%} of the space."


def export_selector(folder: str | Path, out: str | Path) -> Selector:
    """`out` is a .py, .c or .json file, or else a folder for all three."""
    study, out = Snapshot.of(folder), Path(out)
    answer, settings = study.required_answer(), study.settings
    rng = np.random.default_rng(settings.seed)
    codes, fresh = (sample(settings.domain, LESSONS, rng) for _ in range(2))
    with threadpool_limits(1):
        classes, layers = _fit(settings.space.encode(codes), answer.rank(codes).best, settings.seed)

    def select(rows: Floats) -> Any:
        return classes[_forward(layers, settings.space.encode(rows)).argmax(axis=1)]

    validation = study.ledger.examples(study.ledger.in_role(VALIDATION))
    looks = Schedule(settings).looks(len(study.rounds))
    measured = score(validation.labels, (select(validation.codes) == 0).astype(int), validation.weights, looks)
    agreement = float(np.mean(select(fresh) == answer.rank(fresh).best))
    description = {
        "inputs": _inputs(settings.space),
        "layers": [{"weights": weights.T.tolist(), "biases": biases.tolist()} for weights, biases in layers],
        "schemes": ["other" if index == NO_SCHEME else settings.label.schemes[index] for index in classes],
        "balanced_accuracy": measured and measured.accuracy,
        "interval": measured and [measured.low, measured.high],
        "agreement": agreement,
    }
    paths = [out] if out.suffix in SUFFIXES else [out / f"selector{suffix}" for suffix in SUFFIXES]
    selector = Selector(paths, description, agreement, measured)
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for path in paths:
        with replacing(path) as scratch:
            scratch.write_text(_source(selector, path.suffix), encoding="utf-8")
    return selector


def _fit(inputs: Floats, best: Any, seed: int) -> tuple[Any, list[tuple[Floats, Floats]]]:
    classes = np.unique(best)
    if len(classes) == 1:
        return classes, [(np.zeros((inputs.shape[1], 1)), np.zeros(1))]
    with warnings.catch_warnings(action="ignore"):  # the step limit is deliberate
        network = MLPClassifier(LAYERS, solver="lbfgs", alpha=0.05, max_iter=STEPS, random_state=seed).fit(
            4 * inputs - 2, best
        )
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    layers[0] = (4 * layers[0][0], layers[0][1] - 2 * layers[0][0].sum(axis=0))
    if len(classes) == 2:  # scikit-learn gives two classes one output
        layers[-1] = (np.column_stack([0 * layers[-1][0], layers[-1][0]]), np.append(0, layers[-1][1]))
    return classes, [(weights.round(DIGITS), biases.round(DIGITS)) for weights, biases in layers]


def _forward(layers: list[tuple[Floats, Floats]], values: Floats) -> Floats:
    for index, (weights, biases) in enumerate(layers):
        values = (np.maximum(values, 0) if index else values) @ weights + biases
    return values


def _inputs(space: Space) -> list[dict[str, Any]]:
    """A range's input is (f(value clamped to low and high) - offset) / width, where f is its scale."""
    inputs: list[dict[str, Any]] = []
    for name, feature in space.varying.items():
        if isinstance(feature, Choice):
            inputs.append({"name": name, "choices": list(feature.choices)})
            continue
        ends = np.array([feature.low - feature.half_step, feature.high + feature.half_step])
        start, end = (np.log(ends) if feature.scale == "log" else ends).tolist()
        inputs.append(
            {
                "name": name,
                "low": feature.low,
                "high": feature.high,
                "scale": feature.scale,
                "offset": start,
                "width": end - start,
            }
        )
    return inputs


def _source(selector: Selector, suffix: str) -> str:
    if suffix == ".json":
        return json.dumps(selector.description) + "\n"
    templates = Environment(
        loader=PackageLoader("loop.selector"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"literal": ascii, "c_string": _c_string, "c_name": _c_name}
    return templates.get_template(f"selector{suffix}.jinja").render(selector.description, words=selector.accuracy_words)


def _c_string(text: object) -> str:
    """Only letters and digits stand as they are, so no name can end the string or a comment."""
    return '"' + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in str(text).encode()) + '"'


def _c_name(name: str) -> str:
    return (
        name
        if name in Network.model_fields
        else "in_" + name.encode("ascii", "backslashreplace").decode().replace("\\", "_")
    )
