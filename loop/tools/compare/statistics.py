"""The statistics of a comparison."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from loop.core.rounds import Record
from scenarios.features import Floats

BOOTSTRAPS = 1000
START = "start"


class Attempt(Record):
    """One strategy in one repeat. The lists follow the rounds, from the start."""

    scenarios: list[int]
    runs: list[int]
    accuracies: list[float]
    by_test_set: list[float]  # after the last round


class Estimate(Record):
    """A mean over the repeats, and its 95% interval."""

    value: float
    low: float
    high: float


class Arm(Record):
    name: str
    accuracy: Estimate
    added_scenarios: float
    curve_scenarios: list[float]
    curve_runs: list[float]
    curve: list[Estimate]
    runs_to_reach: Estimate | None  # None if its mean curve never gets there; an infinite end if some resamples do not
    p_across_repeats: dict[str, float]  # one-sided Wilcoxon: that this arm is no better than the one named
    p_across_test_sets: dict[str, float]  # as the paper tests; the sets of one model are not independent trials


class Comparison(Record):
    repeats: int
    accuracy_to_reach: float
    arms: list[Arm]

    def text(self) -> str:
        references = [name for name in (START, "uniform") if any(name in arm.p_across_repeats for arm in self.arms)]
        head = ["strategy", "added", "balanced accuracy (95%)", f"runs to {self.accuracy_to_reach:.3f}"]
        rows = [head + [f"p, beats {name}" for name in references]]
        for arm in self.arms:
            accuracy, reach = arm.accuracy, arm.runs_to_reach
            tests = (arm.p_across_repeats, arm.p_across_test_sets)
            rows.append(
                [
                    arm.name,
                    f"{arm.added_scenarios:.0f}",
                    f"{accuracy.value:.4f} ± {accuracy.high - accuracy.value:.4f}",
                    f"{reach.value:.0f} ({reach.low:.0f} to {reach.high:.0f})" if reach else "not reached",
                    *(" / ".join(f"{p[name]:.2g}" for p in tests if name in p) for name in references),
                ]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        note = f"p: one-sided Wilcoxon, across the {self.repeats} repeats / across all their test sets, which flatters."
        return "\n".join([*lines, note])


def summarise(attempts: Mapping[str, Sequence[Attempt]], accuracy: float | None) -> Comparison:
    finals = {name: np.array([attempt.accuracies[-1] for attempt in own]) for name, own in attempts.items()}
    by_set = {name: np.concatenate([attempt.by_test_set for attempt in own]) for name, own in attempts.items()}
    if accuracy is None:
        accuracy = float(finals["uniform"].mean() if "uniform" in finals else min(map(np.mean, finals.values())))
    arms = []
    for name, own in attempts.items():
        scenarios, runs, curves = (
            np.array([getattr(a, key) for a in own], float) for key in ("scenarios", "runs", "accuracies")
        )
        others = [other for other in attempts if other != name and name != START]
        arms.append(
            Arm(
                name=name,
                accuracy=mean_with_interval(finals[name]),
                added_scenarios=(scenarios[:, -1] - scenarios[:, 0]).mean(),
                curve_scenarios=scenarios.mean(axis=0).tolist(),
                curve_runs=runs.mean(axis=0).tolist(),
                curve=[mean_with_interval(column) for column in curves.T],
                runs_to_reach=runs_to_reach(runs, curves, accuracy),
                p_across_repeats={other: _wilcoxon(finals[name] - finals[other]) for other in others},
                p_across_test_sets={other: _wilcoxon(by_set[name] - by_set[other]) for other in others},
            )
        )
    return Comparison(repeats=len(next(iter(attempts.values()))), accuracy_to_reach=accuracy, arms=arms)


def mean_with_interval(values: Floats) -> Estimate:
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else 0.0
    return Estimate(value=values.mean(), low=values.mean() - reach, high=values.mean() + reach)


def runs_to_reach(runs: Floats, curves: Floats, accuracy: float) -> Estimate | None:
    """Where the mean of (repeats, rounds) curves first gets to `accuracy`, with a bootstrap over the repeats."""

    def crossing(repeats: "np.typing.NDArray[np.intp]") -> float:
        mean_runs, curve = runs[repeats].mean(axis=0), curves[repeats].mean(axis=0)
        if not (reached := curve >= accuracy - 1e-12).any():
            return np.inf
        around = slice(max(int(reached.argmax()) - 1, 0), int(reached.argmax()) + 1)
        return float(np.exp(np.interp(accuracy, curve[around], np.log(mean_runs[around]))))

    if np.isinf(value := crossing(np.arange(len(runs)))):
        return None
    resamples = [
        crossing(picks) for picks in np.random.default_rng(0).integers(len(runs), size=(BOOTSTRAPS, len(runs)))
    ]
    low, high = np.quantile(resamples, [0.025, 0.975], method="inverted_cdf")
    return Estimate(value=value, low=low, high=high)


def _wilcoxon(gains: Floats) -> float:
    with warnings.catch_warnings(action="ignore"):  # small samples are the user's choice
        return float(stats.wilcoxon(gains, alternative="greater").pvalue) if gains.any() else 1.0
