import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_info

from loop.core.accuracy import balanced_accuracy
from loop.core.settings import Search
from loop.learning.automl.autosklearn import client, environment
from loop.learning.automl.builtin import Builtin
from loop.learning.automl.choice import make_automl
from loop.learning.automl.committee import Hints
from loop.learning.automl.selection import select_weights
from loop.learning.automl.tpot import committee_of_pipelines
from scenarios.errors import InputError
from tests.helpers import Said, skip_unless_ci

RNG = np.random.default_rng(0)
INPUTS, FRESH = RNG.random((400, 3)), RNG.random((2000, 3))


def truth(inputs):
    return (inputs[:, 0] + inputs[:, 1] > 1.4).astype(int)


@pytest.mark.parametrize(
    ("choice", "search"),
    [
        ("builtin", {}),
        ("builtin", {"upsample": True}),
        ([LogisticRegression(C=100), SVC()], {}),
        (RandomForestClassifier(20), {}),
        ("auto-sklearn", {"seconds": 30}),
        pytest.param("tpot", {"seconds": 30}, marks=pytest.mark.skipif(not find_spec("tpot"), reason="needs TPOT")),
    ],
)
def test_every_automl_gives_an_accurate_committee(choice, search):
    said = Said()
    try:
        automl = make_automl(choice, Search(**search), said)
    except InputError as error:
        skip_unless_ci(str(error))
    committee = automl.fit(INPUTS, truth(INPUTS), 0, Hints())
    by_member = committee.by_member(FRESH)
    assert by_member.shape == (len(committee.names), len(FRESH), 2)
    assert by_member.sum(axis=2) == pytest.approx(1, abs=1e-4)
    assert by_member.std(axis=0).max() > 0.05
    assert committee.weights.sum() == pytest.approx(1)
    assert balanced_accuracy(truth(FRESH), committee.predict(FRESH)) > (0.92 if isinstance(choice, str) else 0.8)
    assert not any("takes its place" in line for line in said.lines)


def test_members_start_no_threads_of_their_own():
    seen = []

    class Watching(LogisticRegression):
        def predict_proba(self, inputs):
            seen.extend(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp")
            return super().predict_proba(inputs)

    make_automl([Watching(), Watching()], Search()).fit(INPUTS, truth(INPUTS), 0, Hints()).by_member(FRESH)
    assert set(seen) == {1}


def test_the_committee_stays_diverse_when_one_model_wins():
    committee = Builtin().fit(INPUTS, truth(INPUTS), 0, Hints())
    assert len({name.split()[0] for name in committee.names}) >= 4


def test_the_search_is_budgeted_seeded_and_starts_from_the_last_rounds_best():
    inputs, labels = INPUTS[:80], truth(INPUTS[:80])
    first = Builtin(trials=4).fit(inputs, labels, 0, Hints())
    assert len(first.trials) == 10
    assert first.trials == Builtin(trials=4).fit(inputs, labels, 0, Hints()).trials
    second = Builtin(trials=0).fit(inputs, labels, 1, Hints(first.trials))
    assert {t.family: t.parameters for t in second.trials} == {
        t.family: t.parameters for t in first.trials if t.leads_family
    }


def test_a_recent_search_gives_its_leading_members_and_their_votes_without_a_new_one():
    searched = Builtin().fit(INPUTS[:150], truth(INPUTS[:150]), 0, Hints())
    refitted = Builtin().fit(INPUTS, truth(INPUTS), 1, Hints(recent_search=searched.trials))
    votes = np.array([searched.weights[searched.names.index(name)] for name in refitted.names])
    assert sorted(votes) == sorted(searched.weights)[-3:]
    assert (refitted.weights, list(refitted.trials)) == (pytest.approx(votes / votes.sum()), [])
    before, after = (balanced_accuracy(truth(FRESH), one.predict(FRESH)) for one in (searched, refitted))
    assert after > before


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0, 0, 1], [0, 1, 2, 2, 2, 1]])
def test_a_class_with_one_example_is_no_obstacle(labels):
    committee = Builtin().fit(INPUTS[: len(labels)], np.array(labels), 0, Hints())
    assert np.isfinite(committee.probabilities(FRESH)).all()


def test_selection_prefers_the_models_that_know():
    labels = RNG.integers(0, 2, 500)
    chances = [np.clip(0.5 + skill * (labels - 0.5) + RNG.normal(0, 0.3, 500), 0, 1) for skill in (0, 0.6, 0, 0.6, 0.6)]
    weights = select_weights(labels, np.stack([np.column_stack([1 - chance, chance]) for chance in chances]))
    assert weights[[1, 3, 4]].sum() > 0.9


def test_a_known_monotonic_effect_binds_the_trees():
    noisy = (INPUTS[:, 0] + RNG.normal(0, 0.4, 400) > 0.5).astype(int)
    committee = Builtin(trials=0).fit(INPUTS, noisy, 0, Hints(monotonic={0: 1}, independent=[[2]]))
    line = np.column_stack([np.linspace(0, 1, 50), np.full((50, 2), 0.5)])
    for name, chances in zip(committee.names, committee.by_member(line)[..., 1], strict=True):
        if name.split()[0] in ("extra_trees", "random_forest", "boosting"):
            assert (np.diff(chances) >= -1e-12).all()


def test_without_tpot_the_user_is_told_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "tpot", None)
    with pytest.raises(InputError, match=r'TPOT is not installed.*pip install "\.\[tpot\]"'):
        make_automl("tpot", Search())


def test_a_committee_of_pipelines_has_the_best_of_each_good_kind_that_gives_chances():
    accuracies = [
        (LogisticRegression(C=1e-9), 0.9),
        (LogisticRegression(C=100), 0.98),
        (SVC(), 0.97),
        (KNeighborsClassifier(), 0.93),
        (RandomForestClassifier(5), 0.7),
        (GaussianNB(), 0.9),
    ]
    scored = [(make_pipeline(classifier), accuracy) for classifier, accuracy in accuracies]
    committee = committee_of_pipelines(scored, INPUTS, truth(INPUTS), 0)
    assert committee.names == ["LogisticRegression 1", "KNeighborsClassifier 2", "GaussianNB 3"]
    assert balanced_accuracy(truth(FRESH), committee.predict(FRESH)) > 0.95
    assert committee_of_pipelines(scored[:-1], INPUTS, truth(INPUTS), 0) is None


ANSWER = "import json, sys; input(); print(json.dumps({{'names': {0}, 'weights': [1] * len({0})}}), flush=True)\n"
PREDICT = """
import numpy as np
for _ in sys.stdin:
    np.save('probabilities.npy', np.full((1, len(np.load('inputs.npy')), 2), 0.5))
    print('{}', flush=True)
"""


@pytest.mark.parametrize(
    ("worker", "notice"),
    [
        ("raise MemoryError", "died (MemoryError)"),
        ("import time; time.sleep(60)", "gave no answer"),
        (ANSWER.format([]), "dummy"),
        (ANSWER.format(["a", "b", "c"]), "died"),
        (ANSWER.format(["only"]) + PREDICT, "only 1"),
    ],
)
def test_a_bad_auto_sklearn_worker_is_noticed_and_replaced(worker, notice, tmp_path, monkeypatch):
    (tmp_path / "worker.py").write_text(worker)
    monkeypatch.setattr(client, "WORKER", tmp_path / "worker.py")
    monkeypatch.setattr(client, "GRACE_S", 0.2 if "sleep" in worker else 30)
    monkeypatch.setattr(client, "Builtin", partial(Builtin, trials=0))
    monkeypatch.setattr(environment, "interpreter", lambda: sys.executable)
    said = Said()
    by_member = client.AutoSklearn(0, said).fit(INPUTS, truth(INPUTS), 0, Hints()).by_member(FRESH)
    assert notice in said.lines[0]
    assert len(by_member) >= 3
    assert balanced_accuracy(truth(FRESH), by_member.mean(axis=0).argmax(axis=1)) > 0.9
