"""A study's model as the plain data that the page's script `model.js` evaluates."""

import math
from typing import Any

import numpy as np

from loop.core.score import FAILURE_PENALTY, MISS_PENALTY, TINY
from loop.learning.surrogates import scheme_model
from loop.learning.surrogates.kernel_expansion import directions
from loop.learning.surrogates.model import Model
from loop.learning.surrogates.scheme_model import MetricScale, SchemeModel, counted_features, reference_term
from scenarios.features import Choice, Range
from scenarios.space import Space


def browser_model(model: Model) -> dict[str, Any]:
    expansion = model.label.expansion
    return {
        "label": {  # only the committee's vote, and not its members
            "metric": expansion.metric.tolist(),
            "centres": expansion.centres.tolist(),
            "weights": expansion.weights[:, 0].tolist(),
            "offset": float(expansion.offsets[0]),
        },
        "schemes": model.schemes and _scheme_model(model.schemes),
        "calibration": model.calibration._asdict(),
    }


def _scheme_model(model: SchemeModel) -> dict[str, Any]:
    layers = model.networks.layers
    members = [
        [[weights[member].tolist(), biases[member, 0].tolist()] for weights, biases in layers]
        for member in range(len(layers[0][0]))
    ]
    return {
        "directions": directions(model.space).tolist(),
        "piece_centres": scheme_model.PIECE_CENTRES,
        "counted_features": counted_features(model.space),
        "members": members,
        "scales": [_scale(scale, model.space) for scale in model.scales],
        "regret_scale": model.regret_scale,
        "highest_regrets": model.highest_regrets,
        "has_missed": model.has_missed,
        "has_failed": model.has_failed,
        "has_lacked_winner": model.has_lacked_winner,
        "objective": list(model.rule.weights.items()),
        "tie_credit": math.log1p(model.rule.tie_margin),
        "log_shortfall_limits": scheme_model.LOG_SHORTFALL_LIMITS,
        "typical_weight": scheme_model.TYPICAL_WEIGHT,
        "miss_penalty": MISS_PENALTY,
        "failure_penalty": FAILURE_PENALTY,
        "tiny": TINY,
    }


def _scale(scale: MetricScale, space: Space) -> dict[str, Any]:
    """JSON has no NaN, so a scheme that never reported the metric gets null."""
    per_scheme = {"means": scale.means, "lowest": scale.lowest, "highest": scale.highest}
    without_nan = {key: [None if np.isnan(value) else value for value in own] for key, own in per_scheme.items()}
    return scale._asdict() | without_nan | {"reference": _reference(scale, space)}


def _reference(scale: MetricScale, space: Space) -> dict[str, Any]:
    """The offset, plus the value of the feature in `column`. A choice's value is in `values`."""
    name, default, offset = reference_term(scale.name, scale.is_relative)
    feature = space.features.get(name, default)
    if not isinstance(feature, Range | Choice):
        return {"column": None, "offset": float(feature) + offset}
    values = feature.choices if isinstance(feature, Choice) else None
    return {"column": list(space.varying).index(name), "values": values, "offset": offset}
