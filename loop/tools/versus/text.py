"""A verdict for the terminal."""

from loop.results.metric_words import metric_title
from loop.tools.experiment.words import paragraph, score_words, subject_of
from loop.tools.versus.statement import network_words, statement
from loop.tools.versus.summary import Finding, Verdict
from scenarios.wording import amount, describe, percent, scheme_name

INDENT = "   "


def verdict_text(verdict: Verdict) -> str:
    sections = [
        paragraph([*_mean_sentences(verdict), *_failure_sentences(verdict)]),
        paragraph([_search_sentence(verdict)]),
        *(_finding_text(verdict, f"{number}.", finding) for number, finding in enumerate(verdict.findings, 1)),
        *(_finding_text(verdict, "Not confirmed:", finding) for finding in verdict.unconfirmed),
        paragraph([score_words(verdict.settings.label)]),
        paragraph([_gate_sentence(verdict)]),
        "\n".join(
            ["Statement for RFC 9743, Section 3.2:", *(paragraph([part], INDENT) for part in statement(verdict))]
        ),
    ]
    return "\n\n".join(filter(None, sections))


def _mean_sentences(verdict: Verdict) -> list[str]:
    new, old, difference = scheme_name(verdict.new), scheme_name(verdict.old), verdict.difference
    leaning = "better" if difference.low > 0 else "worse" if difference.high < 0 else "not shown to differ"
    return [
        f"{new} against {old}: {difference.words} in score over {subject_of(verdict.settings)}, so on average it is",
        f"{leaning}. Of {difference.pairs:,} random networks on {verdict.searched_on}, it is over 5% better in",
        f"{percent(verdict.better_share)}, and over 5% worse in {percent(verdict.worse_share)}.",
    ]


def _failure_sentences(verdict: Verdict) -> list[str]:
    failures = {scheme_name(verdict.new): verdict.new_failures, scheme_name(verdict.old): verdict.old_failures}
    sentences = [f"{name} failed in {count:,} of its runs." for name, count in failures.items() if count]
    if verdict.unmeasured_pairs:
        sentences.append(f"{verdict.unmeasured_pairs:,} pairs of runs do not count, since both failed, or the rig did.")
    if verdict.has_ended_early:
        sentences.append("The search ended early, because of the failures.")
    return sentences


def _search_sentence(verdict: Verdict) -> str:
    new, count = scheme_name(verdict.new), len(verdict.findings)
    effort = f"In {verdict.runs:,} runs on {verdict.tried_networks:,} networks"
    if not count:
        return f"{effort}, no network was confirmed in which {new} does worse."
    places = "one place" if count == 1 else f"{count} places"
    return f"{effort}, the search found {places} where {new} does worse, and confirmed that on fresh seeds:"


def _finding_text(verdict: Verdict, heading: str, finding: Finding) -> str:
    settings, region = verdict.settings, finding.region
    if region:
        share = f" ({percent(region.share)} of {settings.subject})" if region.box else ""
        where = f"{describe(settings.space, region.box)}{share}"
        title = f"{where}: {region.difference.words} on average on {verdict.searched_on}."
    else:
        title = "one network; no region around it is confirmed."
    lines = [
        paragraph([heading, title[0].upper() + title[1:]], INDENT, is_hanging=True),
        paragraph(_network_sentences(verdict, finding), INDENT),
        f"{INDENT}{finding.command}",
    ]
    return "\n".join([*lines, f"{INDENT}Plot: {finding.plot}"] if finding.plot else lines)


def _network_sentences(verdict: Verdict, finding: Finding) -> list[str]:
    network = network_words(verdict.settings.space, finding.scenario)
    if finding.failure:
        return [f"With {network}, {scheme_name(verdict.new)} failed on {finding.emulator}: {finding.failure}"]
    simulated = f", and {finding.simulated.words} on {verdict.searched_on}" if finding.simulated else ""
    sentences = [f"At its worst, with {network}: {finding.difference.words} on {finding.emulator}{simulated}."]
    new_run, old_run = finding.example
    contrasts = [
        f"{metric_title(name, in_sentence=True)} {amount(name, new_run.metrics[name], with_unit=False)} against "
        f"{amount(name, old_run.metrics[name])}"
        for name in verdict.settings.label.needed_metrics
        if name in new_run.metrics and name in old_run.metrics
    ]
    return [*sentences, f"A typical run has {', and '.join(contrasts)}."] if contrasts else sentences


def _gate_sentence(verdict: Verdict) -> str:
    if verdict.fail_above_percent is None:
        return ""
    limit = f"{verdict.fail_above_percent:g}%"
    if not verdict.breaches:
        return f"The gate is passed: no loss of over {limit} is confirmed."
    has_failed = any(finding.failure for finding in verdict.breaches)
    cause = f"{scheme_name(verdict.new)} has failed" if has_failed else f"a loss of over {limit} is confirmed"
    return f"The gate is FAILED: {cause}."
