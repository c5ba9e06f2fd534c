"""Cheap before dear: what the simulator expects of the scenarios that a real emulator will be asked about."""

import numpy as np

from emulators.launch import Request, seed_of
from loop.core.examples import Examples
from loop.core.progress import Progress
from loop.core.settings import Settings
from loop.engine.launching import make_launcher
from loop.learning.surrogates.margins import Margins, fit_margins
from scenarios.errors import InputError
from scenarios.features import Floats
from scenarios.region import BoxUnion
from scenarios.sampling import sample

SCENARIOS = 1200
MAX_SECONDS = 60
PRIOR_SHARE = 0.25


def simulated_guide(settings: Settings, progress: Progress) -> Margins | None:
    """None if the simulator cannot run the study. One seed gives one guide, so it is made afresh and not stored."""
    settings = settings.changed(emulator="sim", host={"jobs": None, "scheduler": None})
    try:
        launcher = make_launcher(settings)
    except InputError:
        return None
    space, rule, rng = settings.space, settings.label, np.random.default_rng([settings.seed, 0, 1])
    places = settings.knowledge.allowed(BoxUnion(space, settings.knowledge.places(space)))
    favoured = sample(places, round(PRIOR_SHARE * SCENARIOS), rng)
    codes = rng.permutation(
        np.concatenate([favoured, sample(settings.domain, SCENARIOS - len(favoured), rng, favoured)])
    )
    scenarios = space.scenarios(codes)
    seconds = np.cumsum([launcher.emulator.cost(scenario, rule.candidate).seconds for scenario in scenarios])
    count = max(int(np.searchsorted(seconds * len(rule.schemes), MAX_SECONDS)), min(50, len(codes)))
    requests = [
        Request(scenarios[row], s, seed_of(settings.seed, row, s)) for row in range(count) for s in rule.schemes
    ]

    progress.begin("learning from sim first", len(requests))
    launcher.check()
    metrics: Floats = np.full((2, len(requests)), np.nan)
    for batch in launcher.run(requests):
        progress.advance(len(batch))
        for index, outcome in batch:
            metrics[:, index] = outcome.throughput_mbps, outcome.delay_p95_ms
    throughput_mbps, delay_ms = metrics.reshape(2, count, -1)
    labels = rule.labels(throughput_mbps, delay_ms, space.column("flows", codes[:count], 1))
    model = fit_margins(
        Examples(codes[:count], labels, throughput_mbps, delay_ms, np.ones(count)), rule, settings.domain, rng
    )
    return model.means if model else None
