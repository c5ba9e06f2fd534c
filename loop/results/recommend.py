"""A study's answer for given networks."""

from collections.abc import Callable
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emulators.sharing import WITHOUT_COMPETITORS
from loop.core.progress import QUIET, Progress
from loop.core.score import NEAR_TIE, TINY, UNKNOWN, LabelRule, useful_rate
from loop.core.settings import Settings
from loop.core.threads import single_threaded_algebra
from loop.learning.surrogates.model import Prediction
from loop.learning.surrogates.scheme_model import Forecast
from loop.results.unknowns import MIN_WORTH, Information, distribution_words, mean_prediction
from loop.storage.snapshot import Findings
from scenarios.conditions import ColumnMeanings
from scenarios.errors import located
from scenarios.features import Choice, Floats, Mask, row_keys
from scenarios.files import require_writable
from scenarios.placement import Placement, matters, place
from scenarios.population import Population
from scenarios.rows import Rows
from scenarios.sessions import SessionTable
from scenarios.space import Space
from scenarios.tables import Table, TableSource
from scenarios.trace_names import short_name

if TYPE_CHECKING:
    import pandas as pd

OWN_FIGURES = ("probability", "regret", "failure_chance")  # of each scheme, beside its metrics
CHANCE_DECIMALS = 4
SIGNIFICANT_DIGITS = 4


class Recommendation(NamedTuple):
    rows: Rows
    rule: LabelRule
    metrics: list[str]  # of those that are predicted for each scheme, the ones worth showing
    throughput_share: float | None  # what the study's advice gets of the highest throughput, on average


def recommend(
    folder: str | Path,
    scenarios: TableSource | None = None,
    out: str | Path | None = None,
    columns: ColumnMeanings | None = None,
    progress: Progress = QUIET,
    **network: Any,
) -> "pd.DataFrame":
    """For a table of scenarios, or for one network such as `rate_mbps=10, delay_ms=20, ...`.

    docs/using-the-answer.md lists the columns that it adds.
    """
    source = Table.of_options(network) if scenarios is None else scenarios
    return recommendation(folder, source, out, columns, progress).rows.frame(out)


def recommendation(
    folder: str | Path,
    source: TableSource | Table,
    out: str | Path | None,
    columns: ColumnMeanings | None,
    progress: Progress,
) -> Recommendation:
    """`out` is only checked here, so that no work is spent on what cannot be written."""
    findings = Findings.of(folder)
    settings, model = findings.settings, findings.required_model()
    space = settings.space
    table = SessionTable.read(source, space, knows_networks=settings.traits.knows_networks, columns=columns)
    if out:
        require_writable(Path(out), [*table.conditions.files, *settings.input_paths])
    _refuse_other_choices(table, space)
    placement = place(table.values, settings.domain)
    inside, weights = placement.is_inside, table.weights
    marginals = settings.domain.marginals.informed_by(placement.codes[inside], weights[inside], "the table")
    networks = Population(placement.codes, weights, marginals)
    is_unknown = np.isnan(networks.codes) & np.column_stack([matters(name, table.values) for name in space.varying])
    for note in [*table.notes(space), *_unknown_notes(networks, is_unknown), *_population_notes(settings)]:
        progress.say(note)
    with single_threaded_algebra():
        prediction, information = mean_prediction(model, networks)
    if prediction.forecast and "competing_flows" in table.values:
        _settle_absent_competitors(prediction.forecast, table.values["competing_flows"])

    added = _choice_columns(prediction, settings.label) | {"outside": _outside_reasons(placement, table)}
    added |= _unknown_columns(networks, is_unknown, information)
    added |= table.links.columns()
    added |= _scheme_columns(prediction, settings.label)
    metrics = _telling_metrics(prediction.forecast, table, space) if prediction.forecast else []
    throughput_share = findings.last_round.throughput_share if findings.last_round else None
    return Recommendation(table.conditions.joined(added), settings.label, metrics, throughput_share)


def _refuse_other_choices(table: SessionTable, space: Space) -> None:
    """No choice is nearer to one that was not studied than any other, so there is no answer to give."""
    for name, feature in space.varying.items():
        if isinstance(feature, Choice):
            with located(f"{table.conditions.table.source}: {name}"):
                given = compress(table.values.get(name, ()), matters(name, table.values))
                feature.codes(value for value in dict.fromkeys(given) if value is not None)


def _settle_absent_competitors(forecast: Forecast, competing_flows: list[int | None]) -> None:
    """Where there are none, their metrics are known, and the model's error would only mislead."""
    is_alone = np.array(competing_flows, float) == 0
    for name in WITHOUT_COMPETITORS.keys() & forecast.metrics.keys():
        forecast.metrics[name][is_alone] = WITHOUT_COMPETITORS[name]


def _telling_metrics(forecast: Forecast, table: SessionTable, space: Space) -> list[str]:
    """Without those of competitors, if no network has any."""
    competing_flows = table.values.get("competing_flows", space.listed("competing_flows"))
    idle = WITHOUT_COMPETITORS if set(competing_flows) == {0} else {}
    return [_column_of(name) for name in forecast.metrics if name not in idle]


def _outside_reasons(placement: Placement, table: SessionTable) -> list[str]:
    reasons = placement.reasons()
    for row, stand_in in enumerate(table.links.stand_ins):
        if stand_in:
            reasons[row] = "; ".join(filter(None, [f"trace (nearest studied: {short_name(stand_in)})", reasons[row]]))
    return reasons


def _unknown_notes(networks: Population, is_unknown: Mask) -> list[str]:
    notes = []
    for column, name in enumerate(networks.space.varying):
        if count := int(is_unknown[:, column].sum()):
            where = "" if count == len(networks) else f" in {count:,} of the rows"
            averaged_over = distribution_words(networks.marginals, column)
            notes.append(f"{name} is unknown{where}, so the answer is averaged over {averaged_over}.")
    return notes


def _population_notes(settings: Settings) -> list[str]:
    if settings.population is None:
        return []
    note = f"The study is for {settings.sessions.subject}, and is less accurate for networks unlike those."
    return [note, *filter(None, [settings.population.change_note()])]


def _unknown_columns(networks: Population, is_unknown: Mask, information: Information) -> dict[str, list[Any]]:
    names = tuple(networks.space.varying)
    worths, change_chances = information.worth * is_unknown, information.change_chance * is_unknown
    rows, best = np.arange(len(networks)), worths.argmax(axis=1)
    worth = worths[rows, best]
    is_named = (np.arange(len(names)) == best[:, None]) & (worth >= MIN_WORTH)[:, None]
    return {
        "unknown": _names(names, is_unknown),
        "worth_measuring": _names(names, is_named),
        "measuring_gain": worth.round(CHANCE_DECIMALS).tolist(),
        "change_chance": change_chances[rows, best].round(CHANCE_DECIMALS).tolist(),
    }


def _choice_columns(prediction: Prediction, rule: LabelRule) -> dict[str, list[Any]]:
    schemes, forecast = rule.schemes, prediction.forecast
    columns: dict[str, list[Any]] = {
        "label": prediction.labels.tolist(),
        "probability": prediction.chances[:, 0].round(CHANCE_DECIMALS).tolist(),
        "best_scheme": [None if best == UNKNOWN else schemes[best] for best in prediction.best.tolist()],
    }
    if forecast is None:
        return columns | {"ranking": [None] * len(prediction.best)}

    is_best = np.arange(len(schemes)) == prediction.best[:, None]
    shortfalls = forecast.regrets - forecast.regrets[is_best][:, None]
    columns["ranking"] = _spelt(forecast.ranking, lambda order: " ".join(schemes[index] for index in order))
    columns["near_tie"] = _names(schemes, (shortfalls < NEAR_TIE) & ~is_best & ~forecast.is_unfit)
    columns["fails"] = _names(schemes, forecast.is_failing)
    columns["misses_limits"] = _names(schemes, forecast.is_unfit & ~forecast.is_failing)
    if (rate := useful_rate(forecast.metrics)) in forecast.metrics:
        throughput_mbps = np.where(forecast.is_failing, 0, forecast.metrics[rate])
        highest_mbps = np.maximum(np.fmax.reduce(throughput_mbps, axis=1), TINY)
        columns["throughput_share"] = (throughput_mbps[is_best] / highest_mbps).round(3).tolist()
    return columns


def _scheme_columns(prediction: Prediction, rule: LabelRule) -> dict[str, list[Any]]:
    if prediction.forecast is None:
        by_name = _unknown_figures(prediction, rule)
    else:
        by_name = _figures(prediction.chances, prediction.forecast)
    return {
        f"{scheme}_{name}": _shared_cells(values[:, index])
        for index, scheme in enumerate(rule.schemes)
        for name, values in by_name.items()
    }


def _shared_cells(values: Floats) -> list[float]:
    """As a list in which equal numbers are one object. Few rounded ones differ, so it takes a quarter of the memory."""
    distinct_bits, places = np.unique(values.astype(float).view(np.int64), return_inverse=True)
    return list(distinct_bits.view(float).astype(object)[places].tolist())


def _figures(chances: Floats, forecast: Forecast) -> dict[str, Floats]:
    """Each is (rows, schemes). A scheme has no metrics where it is expected to fail."""
    figures = {"probability": chances.round(CHANCE_DECIMALS)}
    for name, values in forecast.metrics.items():
        figures[_column_of(name)] = _rounded(np.where(forecast.is_failing, np.nan, values))
    figures["regret"] = forecast.regrets.round(CHANCE_DECIMALS)
    if forecast.failure_chances.any():
        figures["failure_chance"] = forecast.failure_chances.round(CHANCE_DECIMALS)
    return figures


def _column_of(metric: str) -> str:
    return f"measured_{metric}" if metric in OWN_FIGURES else metric


def _unknown_figures(prediction: Prediction, rule: LabelRule) -> dict[str, Floats]:
    """Labels alone give the candidate's chance, and nothing else."""
    unknown = np.full((len(prediction.best), len(rule.schemes)), np.nan)
    chances = np.column_stack([prediction.chances[:, 0].round(CHANCE_DECIMALS), unknown[:, 1:]])
    return {"probability": chances} | dict.fromkeys(rule.needed_metrics, unknown)


def _names(names: tuple[str, ...], is_named: Mask) -> list[str]:
    """For each row, the marked names."""
    return _spelt(is_named, lambda row: " ".join(np.compress(row, names)))


def _spelt(rows: NDArray[Any], spell: Callable[[NDArray[Any]], str]) -> list[str]:
    """Few different rows occur, so each is spelt once."""
    keys = row_keys(rows)
    places = {key: place for place, key in enumerate(keys)}
    texts = {key: spell(rows[place]) for key, place in places.items()}
    return [texts[key] for key in keys]


def _rounded(values: Floats) -> Floats:
    """To a few significant digits, whatever the metric's unit."""
    decimals = SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values), TINY)))
    factors = 10.0 ** np.clip(decimals, 0, 12)
    return np.asarray(np.round(values * factors) / factors)
