"""Made-up populations of sessions for the benchmarks, and the truth about them."""

from pathlib import Path

import numpy as np
import pandas as pd

import loop
from loop.core.measurements import Measurements

KINDS = ("skewed", "clustered", "narrow", "weighted")


def population(space, kind, count, shape_seed, draw_seed=0):
    """A table with a column `weight`. `shape_seed` picks the distribution, and `draw_seed` the sessions from it."""
    shape = np.random.default_rng([KINDS.index(kind), shape_seed])
    draws = np.random.default_rng([KINDS.index(kind), shape_seed, draw_seed, 1])
    features = len(space.varying)
    weights = np.ones(count)
    if kind == "skewed":
        positions = draws.beta(*shape.uniform(0.6, 6, (2, features)), (count, features))
    elif kind == "narrow":
        positions = draws.normal(shape.uniform(0.05, 0.95, features), 0.02, (count, features))
    else:
        centres = shape.uniform(0.1, 0.9, (shape.integers(2, 5), features))
        clusters = draws.choice(len(centres), count, p=shape.dirichlet(np.full(len(centres), 2.0)))
        positions = draws.normal(centres[clusters], 0.07 if kind == "clustered" else 0.2)
        if kind == "weighted":
            weights = draws.lognormal(0, 1.5, count)
    sessions = pd.DataFrame(space.scenarios(space.from_unit(np.clip(positions, 0, 1))))
    return sessions.assign(weight=weights)


def emulated(sessions, settings, cache: Path):
    """Every scheme in every session, as Measurements. The runs are kept in the file `cache`."""
    schemes = settings.label.schemes
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        loop.emulate(sessions.drop(columns="weight"), cache, schemes=schemes, seed=12345)
    runs = pd.read_csv(cache)
    names = [name for name in settings.traits.metrics if name in runs and runs[name].notna().any()]
    metrics = {name: runs[name].to_numpy().reshape(-1, len(schemes)) for name in names}
    is_ok = (runs.status == "ok").to_numpy().reshape(-1, len(schemes))
    return Measurements(metrics, is_ok, ~is_ok, sessions.get("flows", pd.Series(1, sessions.index)).to_numpy(float))


def advised(study, sessions, schemes):
    """The index of each session's recommended scheme."""
    return np.array([schemes.index(name) for name in loop.recommend(study, sessions).best_scheme])
