"""The recommendation for one network, for the terminal."""

import math
from collections.abc import Mapping
from typing import Any

from loop.core.meaning import meaning_of_best, shortfall
from loop.core.score import NEAR_TIE
from loop.results.metric_words import SHOWN_METRICS, aligned, metric_cell, metric_title
from loop.results.recommend import Recommendation
from scenarios.placement import LEFT_OUT
from scenarios.wording import percent


def recommendation_text(recommendation: Recommendation) -> str:
    row, rule = recommendation.rows.records()[0], recommendation.rule
    if row["ranking"]:
        lines = [f"best_scheme: {row['best_scheme']}", *_table(row, recommendation.metrics), *_remarks(row)]
    else:
        chance = f"the chance that {rule.candidate} is best is {percent(row['probability'])}"
        lines = [f"best_scheme: {row['best_scheme'] or 'a rival'} ({chance})"]
    if row["outside"]:
        lines.append(_outside_words(row["outside"]))
    return "\n".join([*lines, meaning_of_best(rule)])


def _outside_words(reasons: str) -> str:
    answer = "a guess from the networks around it" if LEFT_OUT in reasons else "for the nearest inside"
    return f"This network lies outside the studied space, so the answer is {answer}: {reasons}"


def _table(row: Mapping[str, Any], metrics: list[str]) -> list[str]:
    shown = metrics[:SHOWN_METRICS]
    table = [["scheme", "chance best", "regret", *map(metric_title, shown)]]
    for scheme in row["ranking"].split():
        figures = [f"{row[f'{scheme}_probability']:.0%}", f"{shortfall(row[f'{scheme}_regret']):.0%}"]
        table.append([scheme, *figures, *(metric_cell(name, row[f"{scheme}_{name}"]) for name in shown)])
    return aligned(table)


def _remarks(row: Mapping[str, Any]) -> list[str]:
    best, remarks = row["best_scheme"], []
    if row["near_tie"]:
        others = " and ".join(row["near_tie"].split())
        remarks.append(f"This is a near tie with {others}: the expected scores are within {shortfall(NEAR_TIE):.0%}.")
    for scheme in row["fails"].split():
        remarks.append(f"{scheme} fails here, with a chance of {percent(row[f'{scheme}_failure_chance'])}.")
    if best in row["misses_limits"].split():
        remarks.append("No scheme is likely to meet the limits here.")
    elif row["misses_limits"]:
        remarks.append(f"Likely to miss a limit here: {', '.join(row['misses_limits'].split())}.")
    if row.get("throughput_share") is not None:
        remarks.append(f"{best} gets {row['throughput_share']:.0%} of the highest throughput here.")
    if row["worth_measuring"]:
        remarks.append(
            f"Measure {row['worth_measuring']}: with a chance of {row['change_chance']:.0%} another scheme is clearly "
            f"better, and knowing it raises the expected score by {math.expm1(row['measuring_gain']):.1%}."
        )
    elif row["unknown"]:
        remarks.append(f"Measuring {' or '.join(row['unknown'].split())} alone would hardly change the choice.")
    return remarks
