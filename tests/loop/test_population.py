"""`[population]` in a study file."""

import shutil

import numpy as np
import pandas as pd
import pytest

import loop
from loop.core.settings import load_settings
from loop.results.status_text import status_text
from scenarios.region import BoxUnion
from scenarios.sampling import sample, sample_fairly
from tests.helpers import Said, Toy

STUDY_FILE = """
[population]
table = "sessions.csv"
weight = "minutes"
columns = { height = "z" }
[space]
x = { low = 0, high = 1 }
y = { low = 0, high = 1 }
z = { low = 0, high = 1 }
[label]
candidate = "a"
rivals = ["b", "c"]
[rounds]
first = 40
validation = 120
[search]
trials = 0
[stop]
target = "none"
max_scenarios = 70
"""
CALLS = [
    {"Bandwidth (kbps)": 800, "RTT (ms)": 41, "Loss (%)": 0, "aqm": "fifo"},
    {"Bandwidth (kbps)": 9000, "RTT (ms)": 200, "Loss (%)": 1.5, "aqm": "CoDel"},
    {"Bandwidth (kbps)": 3000, "RTT (ms)": None, "Loss (%)": 0.1, "aqm": "fifo"},
]


def made_sessions():
    """Two clusters of equal size, of which the first has nine times the weight."""
    is_first = np.arange(300) < 150
    centres = np.where(is_first[:, None], [0.25, 0.7, 0.2], [0.8, 0.5, 0.8])
    positions = np.random.default_rng(0).normal(centres, 0.05).round(3)
    sessions = pd.DataFrame(positions, columns=["x", "y", "height"])
    return sessions.assign(minutes=np.where(is_first, 9, 1), site=np.where(is_first, "first", "second"))


def run(folder, settings, **options):
    return loop.run(folder / "study", settings, emulator=Toy(noise=0.02), report=False, **options)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("population")
    (folder / "study.toml").write_text(STUDY_FILE)
    made_sessions().to_csv(folder / "sessions.csv", index=False)
    run(folder, folder / "study.toml")
    return folder


@pytest.fixture
def own(made, tmp_path):
    """A copy of the study and its files, which the study has been told of."""
    folder = shutil.copytree(made, tmp_path / "copy")
    run(folder, folder / "study.toml")
    return folder


def test_validation_is_drawn_from_the_sessions_and_training_lies_near_them(made):
    scenarios, sessions = loop.export(made / "study"), made_sessions()
    validation, training = (scenarios[scenarios.role == role] for role in ("validation", "training"))
    assert set(map(tuple, validation[list("xyz")].values)) <= set(map(tuple, sessions[["x", "y", "height"]].values))
    assert np.mean(validation.x < 0.5) == pytest.approx(0.9, abs=0.08)
    distances = np.linalg.norm(training[list("xyz")].values[:, None] - sessions.values[:, :3].astype(float), axis=2)
    assert 0.8 < np.mean(distances.min(axis=1) < 0.12) < 1


def test_every_answer_speaks_of_the_population(made):
    study, sessions = made / "study", made_sessions()
    assert "Every figure is about the 300 sessions" in status_text(loop.status(study))
    own, given = loop.decide(study), loop.decide(study, sessions, weight="minutes", columns={"height": "z"})
    assert own["subject"] == "the 300 sessions of sessions.csv"
    assert own["gain"]["estimate"] == pytest.approx(given["gain"]["estimate"])
    assert [group["share"] for group in loop.decide(study, by="site")["groups"]] == pytest.approx([0.9, 0.1])

    explanation = loop.explain(study)
    assert explanation.subject == "the sessions"
    true_share = np.average(sessions.x + sessions.y < 1, weights=sessions.minutes)
    assert explanation.yes_share == pytest.approx(true_share, abs=0.1)

    said = Said()
    assert loop.recommend(study, x=0.3, y=0.8, progress=said).best_scheme[0] == "b"  # z is mostly low
    assert any("its known values in sessions.csv" in line for line in said.lines)


def test_the_study_goes_on_when_the_table_has_moved(own):
    before = loop.decide(own / "study")
    (own / "sessions.csv").rename(own / "elsewhere.csv")
    assert loop.decide(own / "study") == before
    assert run(own, own / "study.toml")["training_scenarios"] == 70
    assert run(own, None, max_scenarios=75)["training_scenarios"] == 75
    with pytest.raises(loop.InputError, match=r"population: .*sessions\.csv: No such file"):
        loop.run(own / "new", own / "study.toml")


def test_a_changed_table_is_noticed_but_one_that_was_only_saved_again_goes_on(own):
    made_sessions().to_csv(own / "sessions.csv", index=False, sep=";", decimal=",")
    assert run(own, own / "study.toml")["population"]["changed"] is None
    with pytest.raises(loop.InputError, match="is an input"):
        loop.export(own / "study", own / "sessions.csv")

    made_sessions()[:200].to_csv(own / "sessions.csv", index=False)
    with pytest.raises(loop.InputError, match=r"the sessions of sessions\.csv as they were"):
        run(own, own / "study.toml")
    said = Said()
    assert "has changed" in run(own, None, progress=said)["population"]["changed"]
    assert loop.decide(own / "study", progress=said)["sessions"] == 300
    assert sum("has changed" in line for line in said.lines) == 2


def test_the_space_is_derived_from_the_table_and_nothing_unknown_gets_a_default():
    settings = load_settings({"population": {"table": CALLS}, "space": {"duration_s": 5}})
    assert settings.space.dump() == {
        "rate_mbps": {"low": 0.8, "high": 9, "scale": "log", "integer": False},
        "delay_ms": {"low": 21, "high": 100, "scale": "log", "integer": True},
        "loss_rate": {"low": 1e-5, "high": 0.015, "scale": "log", "integer": False},
        "queue": {"choices": ["codel", "droptail"]},
        "queue_packets": {"low": 10, "high": 1000, "scale": "log", "integer": True},
        "duration_s": 5,
    }
    assert settings.sessions.unanswered_share == 0
    drawn = pd.DataFrame(settings.space.scenarios(sample_fairly(settings.domain, 300, np.random.default_rng(0))))
    assert set(drawn[drawn.rate_mbps == 0.8].loss_rate) == {0}
    assert drawn[drawn.rate_mbps == 3].delay_ms.nunique() > 20 and drawn.queue_packets.nunique() > 100


def test_a_given_space_comes_first_and_what_is_left_out_is_not_sampled(tmp_path):
    given = {
        "population": {"table": CALLS},
        "space": {"rate_mbps": {"low": 1, "high": 20}},
        "knowledge": {"leave_out": [{"delay_ms": [21, 50]}]},
    }
    said = Said()
    asked = loop.Study(tmp_path, given, said).ask()
    assert asked.delay_ms.min() > 50 and asked.rate_mbps.min() >= 1
    assert "Assumed, since neither the table nor [space] gives it: queue_packets = 100, flows = 1." in said.lines
    assert loop.status(tmp_path)["population"]["unanswered_share"] == pytest.approx(1 / 3)
    assert not asked.run_seed.duplicated().any()


def test_sessions_that_are_drawn_twice_can_be_told_back(tmp_path):
    given = {"population": {"table": CALLS[:2]}, "space": {"duration_s": 3, "queue_packets": 50}}
    study = loop.Study(tmp_path, given | {"rounds": {"first": 4, "validation": 8}})
    asked = study.ask()
    assert asked.duplicated(["rate_mbps", "scheme"]).any()
    assert study.tell(loop.emulate(asked)) == len(asked)
    assert study.status()["validation_scenarios"] == 8


def test_a_region_without_sessions_is_still_sampled():
    settings = load_settings({"population": {"table": CALLS[:2]}})
    union = BoxUnion(settings.space, [{"rate_mbps": (2, 4)}], settings.domain.population)
    codes = sample(union, 50, np.random.default_rng(0))
    assert len(np.unique(codes, axis=0)) == 50 and union.membership(codes).all()


def test_a_large_table_is_kept_as_a_sample_with_its_distribution(monkeypatch):
    monkeypatch.setattr("loop.core.population.MAX_KEPT_SESSIONS", 200)
    rates = np.linspace(1, 11, 3000)
    table = pd.DataFrame({"rate_mbps": rates, "duration_s": rates**2})
    sessions = load_settings({"population": {"table": table, "weight": "duration_s"}}).sessions
    assert (sessions.count, len(sessions.population), sessions.is_sample) == (3000, 200, True)
    assert sessions.population.space.fixed["duration_s"] == 30
    mean_mbps = sessions.population.shares @ sessions.population.codes[:, 0]
    assert mean_mbps == pytest.approx(np.average(rates, weights=rates**2), abs=0.4)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"population": "calls.csv"}, "population: should be a table of keys"),
        ({"population": {}}, "population: table: give the file"),
        ({"population": {"tabel": "calls.csv"}}, "did you mean 'table'"),
        ({"population": {"table": CALLS, "weight": 3}}, "weight: should be the name of a column"),
        ({"population": {"table": CALLS, "weight": "minutes"}}, "'minutes' is missing"),
        ({"population": {"table": [{"rate_mbps": 1, "avg_loss": 0.1}]}}, "did you mean 'loss_rate'"),
        ({"population": {"table": CALLS}, "space": {"rate_mbps": {"low": 5}}}, "space: rate_mbps: high: is missing"),
        ({"population": {"table": CALLS}, "space": {"rate_mbps": 50}}, "no session lies in the studied space"),
    ],
)
def test_mistakes_get_one_line_and_make_no_study(tmp_path, given, complaint):
    with pytest.raises(loop.InputError, match=complaint):
        loop.Study(tmp_path / "study", given).ask()
    assert not (tmp_path / "study").exists()
