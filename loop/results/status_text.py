"""A study's status in sentences, for the terminal and the report."""

import math
import textwrap

from loop.core.meaning import more_runs_words, shortfall, throughput_cost_words
from loop.core.rounds import MoreRuns
from loop.core.sessions import sessions_words
from loop.engine.coverage import Part
from loop.engine.status import Status
from scenarios.wording import counted, duration, joined, percent, scheme_name

HEADING_WIDTH = 12
TEXT_WIDTH = 106


def status_text(status: Status) -> str:
    lines = {"stopped": f"{status['stop_reason']}: {status['message']}" if status["stop_reason"] else "not yet"}
    if status["nothing_found"] and status["interval"]:
        lines["found"] = status["nothing_found"]
    if population := population_words(status):
        lines["population"] = population
    lines["best"] = f"{status['best_means']} {throughput_cost_words(status['throughput_share'])}".strip()
    if choice := choice_words(status):
        lines["choice"] = choice
    if status["interval"]:
        low, high = status["interval"]
        lines["accuracy"] = (
            f"{status['balanced_accuracy']:.3f} balanced, 95% interval {low:.3f} to {high:.3f}, "
            f"on whether {scheme_name(status['candidate'])} is best"
        )
    if more := status["more_runs"]:
        least, most = more["interval"]
        lines["to go"] = more_runs_words(MoreRuns(estimate=more["estimate"], low=least, high=most))
    if status["noise_ceiling_interval"]:
        low, high = status["noise_ceiling_interval"]
        lines["ceiling"] = f"{status['noise_ceiling']:.2f} ({low:.2f} to {high:.2f}), set by the noise between runs"
    if failures := failure_words(status):
        lines["failures"] = failures
    if sim_errors := sim_error_words(status):
        lines["sim"] = sim_errors
    lines["training"] = f"{status['training_scenarios']:,} scenarios, {status['training_runs']:,} runs"
    if status["simulated_scenarios"]:
        lines["training"] += f"; also {status['simulated_scenarios']:,} scenarios on sim"
    own_runs = status["validation_runs"] - status["repeat_runs"]
    lines["validation"] = f"{status['validation_scenarios']:,} scenarios, {own_runs:,} runs"
    if status["repeat_runs"]:
        lines["validation"] += f"; also {counted(status['repeat_runs'], 'run')} of repeated scenarios"
    lines["other runs"] = f"{status['skipped_runs']:,} skipped as needless, {status['failed_runs']:,} failed"
    if status["outdated_runs"]:
        lines["other runs"] += f", {status['outdated_runs']:,} set aside because their scheme was edited"
    lines["spent"] = f"{counted(status['rounds'], 'round')} in {duration(status['seconds'])}, on {status['emulator']}"
    line_break = "\n" + " " * HEADING_WIDTH
    return "\n".join(
        f"{heading:<{HEADING_WIDTH}}{line_break.join(textwrap.wrap(text, TEXT_WIDTH, break_on_hyphens=False))}"
        for heading, text in lines.items()
    )


def population_words(status: Status) -> str:
    population = status["population"]
    if population is None:
        return ""
    sentences = [f"Every figure is about {sessions_words(population['sessions'], population['table'])}."]
    if population["has_generated_links"]:
        sentences.append("Its runs are on generated links with their statistics; `decide --confirm` runs any traces.")
    if share := population["unanswered_share"]:
        sentences.append(f"It leaves out the {percent(share)} that lie outside the studied space.")
    return " ".join([*sentences, *filter(None, [population["changed"]])])


def choice_words(status: Status) -> str:
    """How good the advised scheme is, if that has been measured."""
    regret, accuracy = status["regret"], status["best_scheme_accuracy"]
    if regret is None or accuracy is None:
        return ""
    least_regret, most_regret = map(shortfall, regret["interval"])
    least_share, most_share = accuracy["interval"]
    networks = "sessions" if status["population"] else "networks"
    return (
        f"The advised scheme is the very best in {accuracy['estimate']:.0%} of {networks} ({least_share:.0%} to "
        f"{most_share:.0%}). Its mean regret, or shortfall from the best score, is "
        f"{shortfall(regret['estimate']):.1%} ({least_regret:.1%} to {most_regret:.1%})."
    )


def failure_words(status: Status) -> str:
    whole = "the sessions" if status["population"] else "the space"
    sentences = [
        f"{scheme_name(scheme)} fails in {_part_words(part, whole)}." for scheme, part in status["failing"].items()
    ]
    if status["uncovered"]:
        sentences.append(
            f"The accuracy does not cover {_part_words(status['uncovered'], whole)}: failures left no label there."
        )
    elif sentences:
        sentences.append("The accuracy covers that part too, with a failure counted as a loss.")
    return " ".join(sentences)


def sim_error_words(status: Status) -> str:
    whole = "the sessions" if status["population"] else "the space"
    sentences = []
    for error in status["sim_errors"]:
        offs = [
            f"{scheme_name(scheme)} really scores {abs(math.expm1(gap)):.0%} {'higher' if gap > 0 else 'lower'}"
            for scheme, gap in error["gaps"].items()
        ]
        extent = f"{percent(error['share'])} of {whole}, " if error["share"] < 1 else ""
        evidence = counted(error["scenarios"], "scenario")
        sentences.append(f"The simulator is wrong {error['where']} ({extent}{evidence}): {joined(offs)}.")
    return " ".join([*sentences, "The study allows for that."]) if sentences else ""


def _part_words(part: Part, whole: str) -> str:
    return f"{percent(part['share']) if part['share'] else 'a small part'} of {whole}, {part['where']}"
