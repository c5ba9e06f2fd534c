"""Why the candidate loses or wins in the main places where it does: which metric, beyond which value of what.

A shallow tree on the model's chances proposes the places. The model then moves one condition across a bound of the
place, with all the others held, to find the bound and the metric that make the difference. Every number that is
quoted comes from stored runs, and a cause that they do not bear out is dropped.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from loop.core.examples import Examples
from loop.core.measurements import Measurements
from loop.core.rounds import Record
from loop.core.score import THROUGHPUT, TINY, LabelRule
from loop.core.states import Role
from loop.learning.surrogates.model import Model, Prediction
from loop.results.explanation.trees import Bounds, holds, leaf_boxes
from loop.storage.ledger import Ledger
from scenarios.features import Floats, Mask
from scenarios.space import Space

FAILED_SHARE = "share of failed runs"  # stands in for a metric's name; no metric has spaces in its own

LEAVES, DEPTH = 8, 4
MAX_LOSSES, MAX_WINS = 3, 1
LOSING_CHANCE, WINNING_CHANCE = 0.35, 0.5
LOSING_SHARE_OF_MEAN = 0.6  # a rare winner loses nearly everywhere, so a place widens only into worse than usual
MOVED_NETWORKS = 128
SHARPNESS = 1.3  # above 1, a sharp contrast in a small place comes before the same one diluted in a larger
MIN_RELATIVE_IMPACT = 0.05  # against that of the strongest contrast
MIN_CHANCE_CHANGE = 0.05
MIN_Z = 1.64  # 95% confidence
MIN_EVENT_CHANGE = 0.3  # in the share of runs that fail or miss a limit
MIN_METRIC_CHANGE = 0.02  # in the score
MIN_SCENARIOS, MIN_FAIR_SCENARIOS = 4, 10  # on each side


class Side(Record):
    """What the stored runs show on one side of the bound."""

    box: Bounds
    scenarios: int
    win_share: float  # of the candidate, among all the schemes
    values: dict[str, tuple[float | None, float | None]]  # by metric: the candidate's median and the rival's
    miss_shares: dict[str, tuple[float, float]]  # likewise, for each metric that has a limit


class Cause(Record):
    is_win: bool
    share: float  # of the space that the place holds
    feature: str  # `there` differs from `here` in this alone
    rival: str
    metric: str
    is_limit: bool  # the metric decides by a limit on it, and not by its weight
    is_candidates: bool  # whether it is the candidate's metric that moves, or the rival's
    here: Side
    there: Side
    is_fair_sample: bool  # the sides count validation scenarios only, and none that the loop chose


class Contrast(NamedTuple):
    """What the model expects of some networks of a place, and of the same ones moved across one of its bounds."""

    is_win: bool
    feature: str
    here: Bounds
    there: Bounds
    share: float
    before: Prediction
    after: Prediction

    @property
    def chance_change(self) -> float:
        """By how much the move undoes the win or the loss."""
        rise = float(np.mean(self.after.chances[:, 0] - self.before.chances[:, 0]))
        return -rise if self.is_win else rise

    @property
    def impact(self) -> float:
        return float(self.share * self.chance_change**SHARPNESS)


def find_causes(model: Model, ledger: Ledger, networks: Floats, chances: Floats) -> list[Cause]:
    """Losses first. `networks` is a fair sample of those studied, and `chances` the candidate's in them."""
    if model.schemes is None:
        return []
    tree = DecisionTreeRegressor(max_leaf_nodes=LEAVES, max_depth=DEPTH, min_samples_leaf=0.01, random_state=0)
    tree.fit(networks, chances)
    widening_chance = min(LOSING_CHANCE, LOSING_SHARE_OF_MEAN * float(chances.mean()))
    places = []
    for box, node in leaf_boxes(tree, model.space):
        chance = tree.tree_.value[node].item()
        if chance >= WINNING_CHANCE:
            places += [(True, box), (True, _widened(box, model.space, networks, chances - WINNING_CHANCE))]
        elif chance <= LOSING_CHANCE:
            places += [(False, box), (False, _widened(box, model.space, networks, widening_chance - chances))]
    contrasts = [
        contrast
        for index, (is_win, box) in enumerate(places)
        if (is_win, box) not in places[:index]
        for contrast in _contrasts(model, networks, box, is_win)
    ]
    contrasts.sort(key=lambda contrast: (contrast.is_win, -contrast.impact))

    causes: list[Cause] = []
    for contrast in contrasts:
        alike = sum(cause.is_win == contrast.is_win for cause in causes)
        has_room = alike < (MAX_WINS if contrast.is_win else MAX_LOSSES)
        is_new = not any(_repeats(contrast, cause) for cause in causes)
        is_main = contrast.impact >= MIN_RELATIVE_IMPACT * max(own.impact for own in contrasts)
        if has_room and is_new and is_main and (cause := _borne_out(contrast, ledger)):
            causes.append(cause)
    return causes


def evidence(ledger: Ledger, is_fair_sample: bool) -> Mask:
    """The stored scenarios that ran every scheme; for a fair sample, only those drawn at random to validate."""
    roles = (Role.VALIDATION,) if is_fair_sample else (Role.VALIDATION, Role.TRAINING)
    return ledger.measurements.is_complete & ledger.in_role(*roles) & (ledger.runs_all | (not is_fair_sample))


def typical_value(metric: str, examples: Examples, scheme: int) -> float | None:
    """The weighted median of the stored runs, or the share of them that failed."""
    if metric == FAILED_SHARE:
        return float(np.average(examples.measurements.has_failed[:, scheme], weights=examples.weights))
    values = examples.measurements.metric(metric)[:, scheme]
    is_known = ~np.isnan(values)
    if not is_known.any():
        return None
    return float(np.quantile(values[is_known], 0.5, weights=examples.weights[is_known], method="inverted_cdf"))


def _repeats(contrast: Contrast, cause: Cause) -> bool:
    """Whether it is the same place again, or says the same of the same feature, as "higher is worse" does."""
    is_higher_better = contrast.is_win == (contrast.here[contrast.feature] > contrast.there[contrast.feature])
    was_higher_better = cause.is_win == (cause.here.box[cause.feature] > cause.there.box[cause.feature])
    says_the_same = contrast.feature == cause.feature and is_higher_better == was_higher_better
    is_mirrored = contrast.here == cause.there.box
    return contrast.here == cause.here.box or is_mirrored or (says_the_same and contrast.is_win == cause.is_win)


def _neighbours(box: Bounds, space: Space) -> Iterator[tuple[str, Bounds]]:
    """For each bound of a box, its feature and the box on its other side."""
    for name, (low, high) in box.items():
        axis = space.axes[name]
        if low > axis.low:
            yield name, box | {name: (axis.low, low - axis.integer)}
        if high < axis.high:
            yield name, box | {name: (high + axis.integer, axis.high)}


def _widened(box: Bounds, space: Space, networks: Floats, fits: Floats) -> Bounds:
    """Without the bounds beyond which the mean of `fits` is still positive, since a tree cuts places into pieces."""
    while True:
        options = []
        for name, neighbour in _neighbours(box, space):
            beyond = fits[holds(space, neighbour, networks)]
            ends = (min(*box[name], *neighbour[name]), max(*box[name], *neighbour[name]))
            if len(beyond) and beyond.mean() > 0:
                options.append((beyond.mean(), name, ends))
        if not options:
            return {name: ends for name, ends in box.items() if ends != (space.axes[name].low, space.axes[name].high)}
        _, name, ends = max(options)
        box = box | {name: ends}


def _contrasts(model: Model, networks: Floats, box: Bounds, is_win: bool) -> Iterator[Contrast]:
    """One for each bound of the box that matters."""
    is_inside = holds(model.space, box, networks)
    inside = networks[is_inside][:MOVED_NETWORKS]
    if not len(inside):
        return
    before = model.predict(inside)
    for name, there in _neighbours(box, model.space):
        column = list(model.space.varying).index(name)
        other_values = networks[holds(model.space, there, networks), column]
        if not len(other_values):
            continue
        moved = inside.copy()
        moved[:, column] = np.random.default_rng(0).choice(other_values, len(inside))
        contrast = Contrast(is_win, name, box, there, float(is_inside.mean()), before, model.predict(moved))
        if contrast.chance_change >= MIN_CHANCE_CHANGE:
            yield contrast


def _borne_out(contrast: Contrast, ledger: Ledger) -> Cause | None:
    rule, stored = ledger.rule, ledger.everything()
    in_sides = [holds(ledger.space, box, stored.codes) for box in (contrast.here, contrast.there)]
    is_fair_sample = min((inside & evidence(ledger, True)).sum() for inside in in_sides) >= MIN_FAIR_SCENARIOS
    examples = [stored[inside & evidence(ledger, is_fair_sample)] for inside in in_sides]
    if min(map(len, examples)) < MIN_SCENARIOS:
        return None

    where_it_loses = contrast.after if contrast.is_win else contrast.before
    rival = 1 + int(where_it_loses.chances[:, 1 : len(rule.schemes)].sum(axis=0).argmax())
    here = _side(contrast.here, examples[0], rule, rival)
    there = _side(contrast.there, examples[1], rule, rival)
    winning, losing = (here, there) if contrast.is_win else (there, here)
    is_borne_out = (here.win_share > WINNING_CHANCE) == contrast.is_win and _wins_clearly_more(winning, losing)
    reason = _event(here, there, contrast.is_win) or _scored_metric(contrast, here, there, rule, rival)
    if not (is_borne_out and reason):
        return None
    return Cause(
        is_win=contrast.is_win,
        share=contrast.share,
        feature=contrast.feature,
        rival=rule.schemes[rival],
        here=here,
        there=there,
        is_fair_sample=is_fair_sample,
        **reason._asdict(),
    )


def _wins_clearly_more(first: Side, second: Side) -> bool:
    """By the one-sided z-test for two proportions."""
    pooled = np.average([first.win_share, second.win_share], weights=[first.scenarios, second.scenarios])
    standard_error = np.sqrt(pooled * (1 - pooled) * (1 / first.scenarios + 1 / second.scenarios))
    return bool(first.win_share - second.win_share > MIN_Z * standard_error)


def _side(box: Bounds, examples: Examples, rule: LabelRule, rival: int) -> Side:
    def share(is_so: Mask) -> float:
        return float(np.average(is_so, weights=examples.weights))

    misses = _limit_misses(rule, examples.measurements)
    metrics = dict.fromkeys([*rule.weights, *misses, FAILED_SHARE])
    return Side(
        box=box,
        scenarios=len(examples),
        win_share=share(rule.winners(examples.measurements) == 0),
        values={name: (typical_value(name, examples, 0), typical_value(name, examples, rival)) for name in metrics},
        miss_shares={name: (share(missed[:, 0]), share(missed[:, rival])) for name, missed in misses.items()},
    )


def _limit_misses(rule: LabelRule, measured: Measurements) -> dict[str, Mask]:
    misses = {name: limit.slack(measured.metric(name)) < 0 for name, limit in rule.require.items()}
    if rule.has_floor and THROUGHPUT in measured.metrics:
        misses[THROUGHPUT] = misses.get(THROUGHPUT, False) | (measured.metric(THROUGHPUT) < rule.floor_mbps(measured))
    return misses


class Reason(NamedTuple):
    metric: str
    is_limit: bool
    is_candidates: bool


def _event(here: Side, there: Side, is_win: bool) -> Reason | None:
    """Failures, or else a missed limit, if that is what changes across the bound. Either outweighs any score."""
    events = {FAILED_SHARE: (here.values[FAILED_SHARE], there.values[FAILED_SHARE])}
    events |= {name: (shares, there.miss_shares[name]) for name, shares in here.miss_shares.items()}
    for name, (shares_here, shares_there) in events.items():
        parts = _explaining_parts(-np.subtract(np.array(shares_here), np.array(shares_there)), is_win)
        losers_excess = _explaining_parts(-np.array(shares_here, float), is_win).sum()
        if min(parts.sum(), losers_excess) >= MIN_EVENT_CHANGE:
            return Reason(name, is_limit=name != FAILED_SHARE, is_candidates=bool(parts[0] >= parts[1]))
    return None


def _scored_metric(contrast: Contrast, here: Side, there: Side, rule: LabelRule, rival: int) -> Reason | None:
    """Of the metrics in which the loser trails, by both the model and the runs, that whose change explains most."""
    assert contrast.before.forecast and contrast.after.forecast
    ranked = []
    for name, weight in rule.weights.items():
        modelled_here, modelled_there = (
            _scores(forecast.metrics[name][:, [0, rival]], weight).mean(axis=0)
            for forecast in (contrast.before.forecast, contrast.after.forecast)
        )
        measured_here, measured_there = (_scores(np.array(side.values[name], float), weight) for side in (here, there))
        modelled = _explaining_parts(modelled_here - modelled_there, contrast.is_win)
        measured = _explaining_parts(measured_here - measured_there, contrast.is_win)
        does_loser_trail = all(
            _explaining_parts(own, contrast.is_win).sum() > 0 for own in (modelled_here, measured_here)
        )
        if does_loser_trail and modelled.sum() >= MIN_METRIC_CHANGE and measured.sum() >= MIN_METRIC_CHANGE:
            reason = Reason(name, is_limit=False, is_candidates=bool(measured[0] >= measured[1]))
            ranked.append((modelled.sum(), reason))
    return max(ranked)[-1] if ranked else None


def _scores(values: Floats, weight: float) -> Floats:
    return np.asarray(weight * np.log(np.maximum(values, TINY)))


def _explaining_parts(improvements: Floats, is_win: bool) -> Floats:
    """How far the candidate's improvement, and the rival's, each speak for the win or the loss."""
    return np.asarray(improvements * ([1, -1] if is_win else [-1, 1]))
