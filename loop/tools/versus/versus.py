"""`versus`: the mean difference between two schemes, a search for where the new one does worst, and a gate."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loop.core.progress import QUIET, Progress
from loop.core.score import NEAR_TIE
from loop.core.settings import SettingsSource
from loop.core.states import RunState
from loop.core.threads import single_threaded_algebra
from loop.tools.experiment.rigs import Experiment, Loops
from loop.tools.versus import budget, confirming, showing
from loop.tools.versus.networks import Networks
from loop.tools.versus.pairs import Comparison
from loop.tools.versus.search import search
from loop.tools.versus.statement import statement
from loop.tools.versus.summary import Finding, Verdict, finding_data, loss_of_percent
from loop.tools.versus.survey import survey
from loop.tools.versus.suspects import suspects
from scenarios.checked import fold
from scenarios.errors import InputError

RESULT_NAME = "versus.json"
LEAST_LOSS_PERCENT = 1.0  # a smaller loss is no finding, unless the gate is stricter


def versus(
    new: str,
    old: str,
    out: str | Path,
    settings: SettingsSource | None = None,
    fail_above: float | None = None,
    progress: Progress = QUIET,
    **options: Any,
) -> dict[str, Any]:
    """What `aleloop versus --json` prints. `options` are those of the command, such as `max_runs` and `controllers`.

    With `fail_above`, a percentage, the result's `gate["passed"]` says whether the new scheme passes.
    """
    return as_data(judge(new, old, out, settings, fail_above, progress, **options))


@single_threaded_algebra()
def judge(
    new: str,
    old: str,
    out: str | Path,
    settings: SettingsSource | None = None,
    fail_above: float | None = None,
    progress: Progress = QUIET,
    **options: Any,
) -> Verdict:
    if fail_above is not None and not 0 <= fail_above < math.inf:
        raise InputError(f"--fail-above: should be a percentage of 0 or more, not {fail_above:g}")
    new, old = fold(new), fold(old)
    experiment = Experiment.of(out, settings, [new, old], options)
    rigs = experiment.rigs({name: experiment.settings.schemes.get(name, {}) for name in (new, old)}, {})
    confirms_elsewhere = len(rigs) > 1
    max_runs = experiment.max_runs(
        usual=budget.USUAL_RUNS if rigs[0].settings.traits.is_simulated else budget.USUAL_REAL_RUNS,
        least=budget.least_runs(confirms_elsewhere=confirms_elsewhere),
    )
    plan = budget.Budget.of(max_runs, confirms_elsewhere=confirms_elsewhere)
    with experiment.loops(rigs, [RESULT_NAME, *showing.PLOT_NAMES], progress) as loops:
        (experiment.out / RESULT_NAME).unlink(missing_ok=True)  # an interrupted command must not leave an old verdict
        verdict = _verdict(experiment, loops, plan, new=new, old=old, fail_above=fail_above)
        experiment.write_json(RESULT_NAME, as_data(verdict))
    return verdict


def as_data(verdict: Verdict) -> dict[str, Any]:
    space, limit = verdict.settings.space, verdict.fail_above_percent
    return {
        "new": verdict.new,
        "old": verdict.old,
        "difference": verdict.difference.as_data(),
        "better_share": verdict.better_share,
        "worse_share": verdict.worse_share,
        "worst": [finding_data(finding, space) for finding in verdict.findings],
        "unconfirmed": [finding_data(finding, space) for finding in verdict.unconfirmed],
        "failures": {"new": verdict.new_failures, "old": verdict.old_failures},
        "unmeasured_pairs": verdict.unmeasured_pairs,
        "gate": None if limit is None else {"fail_above_percent": limit, "passed": not verdict.breaches},
        "searched_on": verdict.searched_on,
        "confirmed_on": verdict.confirmed_on,
        "runs": verdict.runs,
        "statement": " ".join(statement(verdict)),
    }


def _verdict(
    experiment: Experiment, loops: Loops, plan: budget.Budget, *, new: str, old: str, fail_above: float | None
) -> Verdict:
    settings = experiment.settings
    reference_rng, survey_rng, rng = np.random.default_rng(settings.seed).spawn(3)
    networks = Networks(settings.domain, reference_rng)
    comparison = Comparison(loops.searching, new, old)
    least_loss = loss_of_percent(LEAST_LOSS_PERCENT if fail_above is None else min(fail_above, LEAST_LOSS_PERCENT))
    loops.searching.announce(
        2 * (plan.survey + plan.search + plan.confirmation), settings.space.scenarios(networks.reference[:50]), new
    )

    difference = survey(comparison, networks, plan.survey, survey_rng)
    surveyed = comparison.so_far.differences[~np.isnan(comparison.so_far.differences)]
    search(comparison, networks, plan.search, plan.findings, rng)
    has_ended_early = len(comparison.so_far) < plan.survey + plan.search

    leads = suspects(comparison.so_far, networks, plan.findings, least_loss, rng)
    findings = confirming.confirmed(
        comparison, leads, networks, pairs=plan.confirmation, least_loss=least_loss, rng=rng
    )
    findings = showing.with_commands(experiment, loops.searching, confirming.with_any_failure(comparison, findings))
    unconfirmed: list[Finding] = []
    if loops.confirming and findings:
        losses = [finding.scenario for finding in findings if not finding.failure]
        loops.confirming.announce(2 * (budget.REAL_PAIRS + 1) * len(losses), losses, new)
        findings, unconfirmed = confirming.confirmed_elsewhere(
            Comparison(loops.confirming, new, old), findings, least_loss
        )
        findings = showing.with_commands(experiment, loops.confirming, findings)
        unconfirmed = showing.with_commands(experiment, loops.confirming, unconfirmed)
    last_loop = loops.confirming or loops.searching
    findings = showing.with_plots(experiment.out, last_loop, _gravest_first(findings))

    pairs = comparison.so_far
    return Verdict(
        new=new,
        old=old,
        settings=settings,
        searched_on=loops.searching.emulator,
        confirmed_on=last_loop.emulator,
        difference=difference,
        better_share=float(np.mean(surveyed > NEAR_TIE)),
        worse_share=float(np.mean(surveyed < -NEAR_TIE)),
        findings=findings,
        unconfirmed=unconfirmed,
        tried_networks=len(np.unique(pairs.codes, axis=0)),
        new_failures=sum(run.state == RunState.FAILED for run in pairs.new_runs),
        old_failures=sum(run.state == RunState.FAILED for run in pairs.old_runs),
        unmeasured_pairs=int(np.isnan(pairs.differences).sum()),
        has_ended_early=has_ended_early,
        runs=loops.runs_used,
        fail_above_percent=fail_above,
    )


def _gravest_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (not finding.failure, finding.difference.estimate))
