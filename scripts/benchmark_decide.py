"""Does the gain that `decide` states cover the gain found by emulating every session?

python scripts/benchmark_decide.py STUDY CACHE_FOLDER [--populations 20] [--sessions 200] [--first-seed 0]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from populations import KINDS, advised, emulated, population

import loop
from loop.storage.snapshot import Findings


def judged(study, settings, sessions, measured):
    """A record for each incumbent."""
    schemes, shares = settings.label.schemes, (sessions.weight / sessions.weight.sum()).to_numpy()
    scores = settings.label.scores(measured)
    recommended = scores[np.arange(len(sessions)), advised(study, sessions, schemes)]
    for index, scheme in enumerate(schemes):
        decision = loop.decide(study, sessions, incumbent=scheme, weight="weight")
        truth = shares @ (recommended - scores[:, index])
        low, high = decision["gain"]["interval"]
        record = {"error": abs(decision["gain"]["estimate"] - truth), "reach": (high - low) / 2}
        for name in settings.label.weights:
            true_mean = shares @ np.nan_to_num(measured.metric(name)[:, index])
            record[f"{name} error"] = abs(decision["policies"][index][name] / true_mean - 1)
        if decision["switches"]:  # with none, the gain is exactly 0, and covering it is no feat
            yield record | {"incumbent": scheme, "covered": low <= truth <= high}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--populations", type=int, default=20)
    parser.add_argument("--sessions", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()

    settings = Findings.of(given.study).settings
    records = []
    for number in range(given.populations):
        kind, seed = KINDS[number % len(KINDS)], given.first_seed + number // len(KINDS)
        sessions = population(settings.space, kind, given.sessions, seed)
        measured = emulated(sessions, settings, given.cache / f"{kind}-{seed}-{given.sessions}.csv")
        records += [record | {"kind": kind} for record in judged(given.study, settings, sessions, measured)]

    table = pd.DataFrame(records)
    medians = {name: "median" for name in table if name.endswith(("error", "reach"))}
    for key in ("kind", "incumbent"):
        print(table.groupby(key).agg({"covered": ["sum", "count"], **medians}).round(3).to_string(), end="\n\n")
    print(f"Covered: {table.covered.sum()} of {len(table)}.")
    print(table.agg(medians).round(3).to_string())


if __name__ == "__main__":
    main()
