"""A study's progress in a network engineer's words."""

from loop.core.meaning import accuracy_words, more_runs_words, shortfall
from loop.core.rounds import Round, models_agree
from loop.core.settings import Settings
from loop.engine.hot_spots import MAX_SPOTS, hot_spots
from loop.engine.nothing_found import sound_forecast
from scenarios.features import Floats
from scenarios.region import Box
from scenarios.wording import describe, percent, scheme_name


def round_line(settings: Settings, summary: Round, chosen: Floats | None = None) -> str:
    """`chosen` holds the codes of the scenarios that the round chose to emulate next, if it goes on."""
    runs = summary.training_runs + summary.validation_runs
    line = f"Round {summary.number}: {summary.training_scenarios:,} scenarios, {runs:,} runs in all. "
    if summary.accuracy:
        line += f"Accuracy {accuracy_words(summary.accuracy)}."
    elif not summary.validation_scenarios:
        line += "No accuracy yet: the runs of its validation scenarios are still to come."
    else:
        candidate = scheme_name(settings.label.candidate)
        line += f"No accuracy yet: that needs enough scenarios that {candidate} wins, and enough that it loses."
    if summary.regret:
        line += f" Regret {shortfall(summary.regret.estimate):.1%}."
    if summary.band is not None:
        line += f" Bands ±{summary.band:.1%}."
    if more_runs := sound_forecast(summary):
        line += f" {more_runs_words(more_runs)}"
    return line if chosen is None else f"{line} {where_next(settings, summary, chosen)}"


def probing_line(settings: Settings, scheme: str, box: Box) -> str:
    return f"Checking what sim says of {scheme_name(scheme)} near {describe(settings.space, box, joint=' with ')}."


def where_next(settings: Settings, summary: Round, chosen: Floats) -> str:
    """The broad places in which the chosen scenarios lie thickest, each with how many it got.

    If there is none, the stretches along which the models' ALE curves differ most.
    """
    reasons = {region.reason for region in summary.regions}
    if reasons == {"uniform"}:
        return "Sampling like the sessions." if settings.population else "Sampling the whole space."
    spots = hot_spots(settings.domain, chosen)
    spread = f"next {len(chosen):,} are spread over {settings.subject}."
    all_agree = models_agree(summary.regions)
    if all_agree and not spots:
        return f"The models agree everywhere, so the {spread}"
    if not spots:
        stretches = [describe(settings.space, region.box) for region in summary.regions if region.reason == "ale"]
        strongest = ", and at ".join(stretches[:MAX_SPOTS])
        return f"The models disagree most at {strongest}, but the {spread}" if stretches else f"The {spread}"
    places: list[str] = []
    for spot in spots:
        count = f"{spot.scenarios:,} more" if places else f"{spot.scenarios:,} of the next {len(chosen):,}"
        share = percent(spot.share)
        places.append(
            f"{describe(settings.space, spot.box, joint=' with ')} ({count}, in {share} of {settings.subject})"
        )
    opening = "With no model yet, it samples most at" if "prior" in reasons else "The models disagree most at"
    if all_agree:
        opening = "The models agree everywhere, so it looks for exceptions, most of all at"
    return f"{opening} {', and at '.join(places)}."
