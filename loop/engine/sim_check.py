"""Holds `sim` against a study's real runs: where it is wrong, what to run to be sure, and the prior put right there.

Every real run is simulated too. Validation scenarios help to find a box, as they are most of the runs, but the size of
a correction comes from training scenarios and probes alone.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from emulators.base import OK, Emulator
from loop.core.measurements import Measurements
from loop.core.rounds import SimError
from loop.core.score import TINY
from loop.core.states import Role, RunPlan
from loop.engine.batches import NewScenarios
from loop.engine.gap_scan import Suspicion, centre_and_scale, log_ratios, scan
from loop.engine.schedule import MOST_PROBES
from loop.engine.wanted import wanted_run
from loop.learning.surrogates.low_fidelity import LowFidelityPrior
from loop.learning.surrogates.margins import fit_margins
from loop.storage.ledger import Ledger, RunKey
from scenarios.features import Floats, Mask
from scenarios.region import BoxUnion
from scenarios.sampling import sample, weighted_choice

MOST_ERRORS = 3
PROVEN_LOG_ODDS = math.log(1000)
SUSPECT_LOG_ODDS = math.log(0.03)
LOG_ODDS_PER_STEP = math.log(4)
SHARED_LOG_RATIO = math.log(100)  # for another scheme to be named in a box that has been proven
LEAST_SCENARIOS = 5
LEAST_GAP = math.log(1.2)
SIGN_TEST_Z = 3
LEAST_CORRECTING_SCENARIOS = 3
PROBES = 8  # in a step
PROBE_POOL = 4000
ENOUGH_SCENARIOS = 20  # inside a box, after which its edges are left as they are
SHARP_EDGES = 0.15  # the doubtful part of a box, at which likewise


class Findings(NamedTuple):
    errors: list[SimError]
    open_question: Suspicion | None = None  # a box that more runs would confirm, refute or outline


@dataclass(frozen=True)
class Twins:
    """The simulated twin of each real run. They are quick to make, so they are not stored."""

    sim: Emulator
    metrics: dict[RunKey, dict[str, float]]

    def of(self, ledger: Ledger) -> Measurements:
        """In one thread, since real runs may be under way."""
        real = ledger.measurements
        values = {name: np.full(real.has_result.shape, np.nan) for name in real.metrics}
        for scenario, column in np.argwhere(real.has_result).tolist():
            key = scenario, ledger.rule.schemes[column]
            if key not in self.metrics:
                run = wanted_run(ledger, *key)
                outcome = self.sim.run(run.scenario, run.scheme, run.seed)
                self.metrics[key] = dict(outcome.metrics) if outcome.status == OK else {}
            for name in self.metrics[key].keys() & values.keys():
                values[name][scenario, column] = self.metrics[key][name]
        return Measurements.of(values, real.flows) if values else real


class SimCheck:
    def __init__(self, sim: Emulator) -> None:
        self._twins = Twins(sim, {})

    def findings(self, ledger: Ledger) -> Findings:
        return find_errors(ledger, self._twins.of(ledger))

    def corrected(self, prior: LowFidelityPrior, errors: list[SimError], ledger: Ledger) -> LowFidelityPrior:
        return _corrected(prior, errors, ledger, self._twins.of(ledger))


def find_errors(ledger: Ledger, simulated: Measurements) -> Findings:
    """One box at a time. The gaps in a box that is proven are set aside before the next is looked for."""
    rule, domain = ledger.rule, ledger.settings.domain
    gaps = rule.objectives(ledger.measurements) - rule.objectives(simulated)
    is_unsteered = ledger.in_role(Role.VALIDATION) | np.array(
        [row.round == 0 and row.role == Role.TRAINING for row in ledger.rows]
    )
    centres, scales = np.transpose([centre_and_scale(own) for own in gaps[is_unsteered].T])
    errors = _errors_everywhere(ledger, gaps[is_unsteered])
    left, open_question = gaps - centres, None
    for _ in range(MOST_ERRORS):
        suspicion = scan(domain, ledger.codes, left, scales)
        if suspicion is None or suspicion.log_odds < SUSPECT_LOG_ODDS:
            break
        is_inside = BoxUnion(ledger.space, [suspicion.box]).membership(ledger.codes)[:, 0]
        count = int(np.count_nonzero(~np.isnan(left[is_inside, suspicion.scheme])))
        is_proven = suspicion.log_odds >= PROVEN_LOG_ODDS and count >= LEAST_SCENARIOS
        is_off = np.array([_is_off(own, scale) for own, scale in zip(left[is_inside].T, scales, strict=True)])
        is_settled = count >= ENOUGH_SCENARIOS or (is_proven and _has_sharp_edges(suspicion, domain))
        open_question = open_question or (None if is_settled else suspicion)
        if not is_proven:
            break
        medians = {rule.schemes[k]: float(np.nanmedian(gaps[is_inside, k])) for k in np.flatnonzero(is_off)}
        if wrong := {scheme: gap for scheme, gap in medians.items() if abs(gap) >= LEAST_GAP}:
            errors.append(SimError(box=dict(suspicion.box), share=suspicion.share, scenarios=count, gaps=wrong))
        is_off[suspicion.scheme] = True
        left[np.ix_(is_inside, is_off)] = np.nan
    return Findings(errors, open_question)


def probes(ledger: Ledger, suspicion: Suspicion | None, round_number: int) -> NewScenarios | None:
    """Scenarios that are as likely to lie inside the box as outside, since those say most about it.

    Each takes one run. None if the suspicion is too weak, and each step within a round asks for a stronger one.
    """
    step = math.ceil(sum(row.role == Role.PROBE and row.round == round_number for row in ledger.rows) / PROBES)
    if (
        suspicion is None
        or step >= MOST_PROBES / PROBES
        or suspicion.log_odds < SUSPECT_LOG_ODDS + step * LOG_ODDS_PER_STEP
    ):
        return None
    rng = np.random.default_rng([ledger.settings.seed, round_number, 4, step])
    pool = sample(ledger.settings.domain, PROBE_POOL, rng, ledger.codes)
    if len(pool) < PROBE_POOL:  # a small finite space has no scenarios to spare
        return None
    chances = suspicion.chances_inside(pool)
    weights = (chances * (1 - chances)) ** 3 + 1e-30
    codes = pool[weighted_choice(weights, PROBES, rng)]
    plan = RunPlan(contenders=(ledger.rule.schemes[suspicion.scheme],))
    return NewScenarios(Role.PROBE, codes, {"plan": [plan] * len(codes)})


def _corrected(
    prior: LowFidelityPrior, errors: list[SimError], ledger: Ledger, simulated: Measurements
) -> LowFidelityPrior:
    """In each box, the simulated metrics are scaled to the real ones. The models learn what holds everywhere."""
    settings, real, examples = ledger.settings, ledger.measurements, prior.examples
    metrics = {name: values.copy() for name, values in examples.measurements.metrics.items()}
    is_training, has_changed = ledger.in_role(Role.TRAINING, Role.PROBE), False
    for error in (error for error in errors if error.box):
        box = BoxUnion(settings.space, [error.box])
        is_inside, is_example_inside = (box.membership(codes)[:, 0] for codes in (ledger.codes, examples.codes))
        for name in metrics.keys() & set(settings.label.needed_metrics):
            ratios = np.maximum(real.metric(name), TINY) / np.maximum(simulated.metric(name), TINY)
            for column in map(settings.label.schemes.index, error.gaps):
                inside, outside = (_median(ratios[is_training & rows, column]) for rows in (is_inside, ~is_inside))
                if inside:
                    metrics[name][is_example_inside, column] *= inside / (outside or 1)
                    has_changed = True
    if not has_changed:
        return prior
    measurements = replace(examples.measurements, metrics=metrics)
    examples = replace(examples, measurements=measurements, labels=settings.label.labels(measurements))
    margins = fit_margins(examples, settings.label, settings.domain, np.random.default_rng([settings.seed, 0, 3]))
    return LowFidelityPrior(examples, margins.means) if margins else prior


def _errors_everywhere(ledger: Ledger, gaps: Floats) -> list[SimError]:
    """A scheme is off everywhere if a sign test puts its median beyond LEAST_GAP."""
    counts = np.count_nonzero(~np.isnan(gaps), axis=0)
    beyond = np.maximum((gaps > LEAST_GAP).sum(axis=0), (gaps < -LEAST_GAP).sum(axis=0))
    standard_errors = np.sqrt(counts) / 2
    is_off: Mask = beyond > counts / 2 + SIGN_TEST_Z * standard_errors
    medians = {ledger.rule.schemes[k]: float(np.nanmedian(gaps[:, k])) for k in np.flatnonzero(is_off)}
    return [SimError(box={}, share=1.0, scenarios=int(counts[is_off].max()), gaps=medians)] if medians else []


def _is_off(gaps: Floats, scale: float) -> bool:
    known = gaps[~np.isnan(gaps)]
    by_shift = log_ratios(known, scale).sum(axis=1)
    return len(known) >= LEAST_SCENARIOS and logsumexp(by_shift) - math.log(len(by_shift)) >= SHARED_LOG_RATIO


def _has_sharp_edges(suspicion: Suspicion, domain: BoxUnion) -> bool:
    chances = suspicion.chances_inside(sample(domain, PROBE_POOL, np.random.default_rng(0)))
    return bool(np.sum(chances * (1 - chances)) <= SHARP_EDGES * chances.sum())


def _median(ratios: Floats) -> float | None:
    known = ratios[~np.isnan(ratios)]
    return float(np.median(known)) if len(known) >= LEAST_CORRECTING_SCENARIOS else None
