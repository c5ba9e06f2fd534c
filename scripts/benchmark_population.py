"""On how many runs does a study with `[population]` reach the regret, on those sessions, of a uniform study?

python scripts/benchmark_population.py FOLDER [--seeds 3] [--runs 6000]

Both studies have the default space and settings, with runs of 10 s and no target. All runs count, validation too.
Regret is measured on fresh sessions of the population. Finished studies in FOLDER are not made again.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from populations import advised, emulated, population

import loop

KINDS = ("skewed", "clustered", "weighted", "narrow")
TABLE_SESSIONS = 3000
TEST_SESSIONS = 400
DURATION_S = 10


def learning_curves(folder, settings, tests, max_runs):
    """For each test, the runs so far and the regret after each round."""
    result = folder.with_suffix(".json")
    if result.exists():
        return json.loads(result.read_text())
    shutil.rmtree(folder, ignore_errors=True)
    study = loop.Study(folder, settings, target="none", max_runs=max_runs)
    curves = {kind: [] for kind in tests}

    def score_round():
        status = study.status()
        if status["regret"] is None:
            return
        for kind, (sessions, regrets) in tests.items():
            chosen = advised(folder, sessions, study.settings.label.schemes)
            regret = np.average(regrets[np.arange(len(sessions)), chosen], weights=sessions.weight)
            curves[kind].append((status["training_runs"] + status["validation_runs"], regret))

    study.run(on_round=score_round)
    result.write_text(json.dumps(curves))
    return curves


def mean_curve(curves, runs):
    """The mean regret over the seeds at these numbers of runs, by interpolation between rounds."""
    return np.mean([np.interp(np.log(runs), np.log(np.array(c)[:, 0]), np.array(c)[:, 1]) for c in curves], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=6000, help="of the uniform study; the others get half")
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    given = parser.parse_args()

    usual = loop.Settings()
    space = usual.space.dump() | {"duration_s": DURATION_S}
    base = usual.changed(space=space)
    tests = {}
    for kind in KINDS:
        sessions = population(base.space, kind, TEST_SESSIONS, shape_seed=0, draw_seed=1)
        if kind == "weighted":  # weights that ignore the conditions would only make the test noisier
            sessions["weight"] = 1.0
        tests[kind] = sessions, base.label.regrets(emulated(sessions, base, given.folder / f"test-{kind}.csv"))

    uniform, focused = [], {kind: [] for kind in given.kinds}
    for seed in range(given.seeds):
        settings = {"space": space, "seed": seed}
        uniform.append(learning_curves(given.folder / f"uniform-{seed}", settings, tests, given.runs))
        for kind in given.kinds:
            table = {"table": population(base.space, kind, TABLE_SESSIONS, shape_seed=0), "weight": "weight"}
            folder, own = given.folder / f"{kind}-{seed}", settings | {"population": table}
            focused[kind].append(learning_curves(folder, own, {kind: tests[kind]}, given.runs // 2)[kind])

    for kind in given.kinds:
        grid = np.geomspace(max(curve[0][0] for curve in focused[kind]), given.runs // 2, 60)
        goal = mean_curve([curves[kind] for curves in uniform], [given.runs])[0]
        regrets = mean_curve(focused[kind], grid)
        stays_below = np.maximum.accumulate(regrets[::-1])[::-1] <= goal
        reached = f"from {grid[stays_below][0]:,.0f} runs" if stays_below.any() else "never"
        print(
            f"{kind}: the uniform study's regret is {goal:.4f} on {given.runs:,} runs. With the population it is "
            f"{regrets[-1]:.4f} on half of those, and as low {reached}."
        )


if __name__ == "__main__":
    main()
