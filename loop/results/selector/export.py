"""Fits a small neural network to a study's answer, measures it, and writes it as Python, C and JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from loop.core.accuracy import score
from loop.core.rounds import Score
from loop.core.threads import single_threaded_algebra
from loop.engine.narration import accuracy_words
from loop.engine.schedule import Schedule
from loop.learning.surrogates.model import NO_SCHEME
from loop.results.selector import network
from loop.results.selector.sources import source
from loop.storage.ledger import VALIDATION
from loop.storage.snapshot import Snapshot
from scenarios.features import Choice, Floats
from scenarios.files import replacing
from scenarios.sampling import sample
from scenarios.space import Space

LESSONS = 12_000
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


@single_threaded_algebra()
def export_selector(folder: str | Path, out: str | Path) -> Selector:
    """`out` is a .py, .c or .json file, or else a folder for all three."""
    study, out = Snapshot.of(folder), Path(out)
    answer, settings = study.required_answer(), study.settings
    rng = np.random.default_rng(settings.seed)
    codes, fresh = (sample(settings.domain, LESSONS, rng) for _ in range(2))
    classes, layers = network.fit(settings.space.encode(codes), answer.rank(codes).best, settings.seed)

    def select(rows: Floats) -> Any:
        return classes[network.forward(layers, settings.space.encode(rows)).argmax(axis=1)]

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
            scratch.write_text(source(description, selector.accuracy_words, path.suffix), encoding="utf-8")
    return selector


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
