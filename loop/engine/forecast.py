"""How long a study in real time may take."""

import math

import numpy as np

from emulators.launch import Launcher, Request
from loop.core.settings import Settings
from loop.engine.schedule import Schedule
from scenarios.sampling import sample
from scenarios.wording import duration

PACKING = 0.7  # the share of the admitted CPU that real runs manage to fill


def forecast(settings: Settings, launcher: Launcher) -> str:
    schedule = Schedule(settings)
    scenarios = settings.space.scenarios(sample(settings.domain, 200, np.random.default_rng(0)))
    requests = [Request(scenario, scheme, 0) for scenario in scenarios for scheme in settings.label.schemes]
    run_s = launcher.seconds_for(requests) / len(requests) / PACKING
    if run_s == 0 or settings.host.scheduler:
        return f"This study may make up to {schedule.most_runs:,} runs."
    label_s = run_s * len(settings.label.schemes)
    # Each wave of a round waits for its last run.
    waits_s = schedule.planned_rounds * len(settings.label.rivals) * launcher.seconds_for(requests[:1])
    total_s = min(run_s * schedule.most_runs + waits_s, settings.stop.max_time or math.inf)
    return (
        f"On {launcher.emulator.name}, this host labels a scenario in about {duration(label_s)}, "
        f"so the study may take up to about {duration(total_s)}. Ctrl-C loses only the runs in flight."
    )
