import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

import loop
from emulators.sim.emulator import Sim
from loop.tools.compare.statistics import Attempt, summarise
from tests.helpers import SHORT_STUDY

SIZES = {"start": 40, "added": 20, "rounds": 2, "pool": 100, "test": 100, "test_sets": 4}
SMALL = SIZES | {"automl": RandomForestClassifier(5)}


@pytest.fixture(scope="module")
def table():
    """Three classes, decided by `load`, except that they are noise where `Port No` is 400 to 500."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"Port No": rng.integers(0, 1000, 1500), "load": rng.random(1500), "site": "lab"})
    frame["proto"] = rng.choice(["tcp", "TCP", "udp", ""], 1500)
    frame["gappy"] = np.where(rng.random(1500) < 0.3, np.nan, rng.lognormal(0, 2, 1500))
    kinds = np.where(frame["Port No"].between(400, 500), rng.integers(0, 3, 1500), (frame.load * 3).astype(int))
    return frame.assign(Action=np.array(["allow", "deny", "drop"])[kinds])


def test_advice_on_a_mixed_table(table, tmp_path, aleloop):
    table.to_csv(tmp_path / "data.csv", index=False, sep=";", decimal=",")
    arguments = "advise data.csv --label action --drop load --domain gappy=0..9000 --count 30"
    arguments += " --out new.csv --plot ale.png --json"
    summary = json.loads(aleloop(*arguments.split()).stdout)
    regions, new = summary["regions"], pd.read_csv(tmp_path / "new.csv")
    assert regions[0]["feature"] == "Port No"
    assert regions[0]["low"] <= 450 <= regions[0]["high"]
    assert [r["disagreement"] for r in regions] == sorted((r["disagreement"] for r in regions), reverse=True)
    assert "load" not in {region["feature"] for region in regions}
    assert next(curve for curve in summary["curves"] if curve["feature"] == "gappy")["grid"][-1] == 9000
    assert (list(new), len(new), set(new.site)) == (list(table)[:-1], 30, {"lab"})
    assert (tmp_path / "ale.png").stat().st_size > 10_000


def test_a_fitted_ensemble_is_the_committee_and_points_come_from_the_pool(table):
    data = table[["Port No", "load", "Action"]]
    forest = RandomForestClassifier(10, random_state=0).fit(data[["Port No", "load"]], data.Action)
    pool = data[:300].drop(columns="Action").assign(ticket=range(300))
    advice = loop.advise(data, "Action", automl=forest, pool=pool, count=10, threshold="budget")
    assert len(advice.points.merge(pool)) == len(advice.points) > 0
    for _, point in advice.points.iterrows():
        assert any(region["low"] <= point[region["feature"]] <= region["high"] for region in advice.regions)


def test_a_comparison_shares_its_start_resumes_and_emulates_nothing_twice(tmp_path, monkeypatch):
    calls, run = [], Sim.run
    monkeypatch.setattr(
        Sim,
        "run",
        lambda self, scenario, *rest: calls.append((*scenario.values(), *rest)) or run(self, scenario, *rest),
    )
    monkeypatch.setattr(Sim, "check", lambda self: None)
    strategies = "uniform,qbc,ale-pool,smote,focused"
    first = loop.compare(tmp_path, SHORT_STUDY, strategies=strategies, repeats=1, **SMALL)
    arms = {arm.name: arm for arm in first.arms}
    assert arms["uniform"].curve[0] == arms["qbc"].curve[0] == arms["start"].curve[0]
    assert arms["uniform"].curve_runs[-1] == 60 * 5 > arms["focused"].curve_runs[-1]
    made = len(calls)
    assert loop.compare(tmp_path, SHORT_STUDY, strategies=strategies, repeats=1, **SMALL) == first
    assert len(calls) == made
    loop.compare(tmp_path, SHORT_STUDY, strategies="uniform", repeats=2, **SMALL)
    assert len(calls) == len(set(calls)) == made + 60 * 5
    with pytest.raises(loop.InputError, match="another seed"):
        loop.compare(tmp_path, SHORT_STUDY, **SMALL | {"seed": 30})


def test_a_comparison_on_a_table_splits_it_40_20_40(table, tmp_path):
    comparison = loop.compare(tmp_path, table, "Action", strategies="uniform,ale", repeats=1, **SMALL)
    assert comparison.arms[1].curve_scenarios == pytest.approx([600, 610, 620], abs=3)


def test_the_statistics():
    gains = [0.02, 0.01, 0.03, -0.005, 0.025, 0.015]

    def attempts(gains):
        return [
            Attempt(scenarios=[1, 2], runs=[100, 400], accuracies=[0.8, 0.9 + gain], by_test_set=[0.9 + gain])
            for gain in gains
        ]

    base, better = summarise({"uniform": attempts([0] * 6), "better": attempts(gains)}, 0.85).arms
    assert better.p_across_repeats["uniform"] == pytest.approx(stats.wilcoxon(gains, alternative="greater").pvalue)
    assert base.runs_to_reach.value == pytest.approx(200)
    assert better.runs_to_reach.low < better.runs_to_reach.value < better.runs_to_reach.high < 200
