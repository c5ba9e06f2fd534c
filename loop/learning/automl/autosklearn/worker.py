"""Runs under Python 3.9. Fits auto-sklearn, then predicts with its members for as long as its input is open.

Requests and answers are lines of JSON. Arrays travel as .npy files in the working folder.
"""

import json
import os
import sys
from typing import Any

import numpy as np


def fit(seconds: int, seed: int) -> "list[tuple[float, Any]]":
    from autosklearn.classification import AutoSklearnClassifier
    from autosklearn.metrics import balanced_accuracy

    automl = AutoSklearnClassifier(
        time_left_for_this_task=seconds,
        per_run_time_limit=max(10, seconds // 10),
        metric=balanced_accuracy,
        memory_limit=8192,
        seed=seed,
        tmp_folder="search",
    )
    inputs, labels = np.load("inputs.npy"), np.load("labels.npy")
    automl.fit(inputs, labels)
    # The search fits on two thirds of the rows.
    automl.refit(inputs, labels)
    return [
        (weight, model) for weight, model in automl.get_models_with_weights() if "Dummy" not in type(model).__name__
    ]


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # auto-sklearn prints
    members = fit(**json.loads(sys.stdin.readline()))
    names = [model.config["classifier:__choice__"] for _, model in members]
    print(json.dumps({"names": names, "weights": [float(weight) for weight, _ in members]}), file=answers)
    for _ in sys.stdin:
        inputs = np.load("inputs.npy")
        np.save("probabilities.npy", np.stack([model.predict_proba(inputs) for _, model in members]))
        print("{}", file=answers)


if __name__ == "__main__":
    main()
