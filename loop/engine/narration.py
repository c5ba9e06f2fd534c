"""A study's progress in a network engineer's words."""

from loop.core.meaning import accuracy_words, shortfall
from loop.core.rounds import Round
from loop.core.settings import Settings
from scenarios.wording import describe, percent

SHOWN_REGIONS = {"focus": 1, "ale": 3}


def round_line(settings: Settings, summary: Round) -> str:
    runs = summary.training_runs + summary.validation_runs
    line = f"Round {summary.number}: {summary.training_scenarios:,} scenarios, {runs:,} runs in all. "
    if summary.accuracy:
        line += f"Accuracy {accuracy_words(summary.accuracy)}."
    else:
        line += "No accuracy yet: that needs scenarios of both kinds."
    if summary.regret:
        line += f" Regret {shortfall(summary.regret.estimate):.1%}."
    return f"{line} {where_next(settings, summary)}".strip()


def where_next(settings: Settings, summary: Round) -> str:
    if summary.region_share is None:
        return ""
    for reason, shown in SHOWN_REGIONS.items():
        if regions := [region for region in summary.regions if region.reason == reason]:
            places = "; ".join(describe(settings.space, region.box) for region in regions[:shown])
            more = f" and in {len(regions) - shown} more" if len(regions) > shown else ""
            return f"The models disagree most at [{places}]{more}: {percent(summary.region_share)} of the space."
    return "Sampling the whole space."
