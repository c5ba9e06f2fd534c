import ctypes
import json
import runpy
import shutil
import subprocess

import numpy as np
import pytest

import loop
from tests.helpers import TOY, UNIT, Toy, default_networks, skip_unless_ci

SETTINGS = loop.Settings()
NETWORK = {"rate_mbps": 10, "delay_ms": 20, "loss_rate": 0, "queue_packets": 200, "flows": 1}
NASTY = ["*/ \"'\\ ??/ é", "</script><img src=x onerror=alert(1)>"]


def test_recommendations_hold_on_fresh_runs(study, fresh_runs):
    fresh = default_networks(600)
    recommended = loop.recommend(study, fresh)
    throughput, delay = (fresh_runs[name].to_numpy().reshape(-1, 5) for name in ("throughput_mbps", "delay_p95_ms"))
    qualifies = throughput >= np.minimum(fresh.flows, throughput.max(axis=1) / 2).to_numpy()[:, None]
    scores = np.log(throughput / delay)
    winners = np.where(qualifies, scores, -np.inf).argmax(axis=1)
    status = loop.status(study)
    low, high = status["interval"]
    recalls = [np.mean(recommended.label[(winners == 0) == label] == label) for label in (0, 1)]
    assert low - 0.025 < np.mean(recalls) < high + 0.025
    chosen = recommended.best_scheme.map(SETTINGS.label.schemes.index).to_numpy()
    low, high = status["best_scheme_accuracy"]["interval"]
    assert max(low - 0.025, 0.7) < np.mean(chosen == winners) < high + 0.025
    regrets = np.maximum(scores[np.arange(600), winners] - scores[np.arange(600), chosen], 0)
    assert regrets.mean() < min(status["regret"]["interval"][1] + 0.01, 0.06)
    chances, won = recommended.filter(like="_probability").to_numpy(), winners[:, None] == np.arange(5)
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.1)):
        band = (low <= chances) & (chances < high)
        assert won[band].mean() == pytest.approx(chances[band].mean(), abs=0.07)
    assert np.median(np.abs(recommended.bbr_throughput_mbps / throughput[:, 2] - 1)) < 0.05
    assert np.median(np.abs(recommended.ledbat_delay_p95_ms / delay[:, 3] - 1)) < 0.15
    assert recommended.filter(like="_probability").sum(axis=1).to_numpy() == pytest.approx(1, abs=0.001)
    assert (recommended.ranking.str.split().str[0] == recommended.best_scheme).all()
    assert recommended.iloc[[7]].reset_index(drop=True).equals(loop.recommend(study, fresh.iloc[[7]]))


def test_a_network_outside_the_space_is_called_so(study):
    assert loop.recommend(study, **NETWORK).outside[0] == ""
    outside = loop.recommend(study, **NETWORK | {"rate_mbps": 900, "duration_s": 5, "queue": "codel"}).outside[0]
    assert all(name in outside for name in ("rate_mbps (studied: 1 to 120 Mbit/s)", "duration_s", "queue"))
    with pytest.raises(loop.InputError, match="rate_mbps"):
        loop.recommend(study, **NETWORK | {"rate_mbps": -1})


def test_the_answer_outside_the_space_is_that_of_the_nearest_network_inside(study):
    for far, nearest in (((500, 1), (120, 5)), ((0.1, 600), (1, 150))):
        answers = [loop.recommend(study, **NETWORK | {"rate_mbps": r, "delay_ms": d}) for r, d in (far, nearest)]
        outside, inside = (answer.drop(columns=[*NETWORK, "outside"]) for answer in answers)
        assert "cubic_throughput_mbps" in outside
        assert outside.equals(inside)


def compiled_selector(folder):
    if not shutil.which("cc"):
        skip_unless_ci("there is no C compiler")
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O2", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, folder / "selector.c", "-o", folder / "selector.so", "-lm"], check=True)
    select = ctypes.CDLL(folder / "selector.so").aleloop_select
    select.restype = ctypes.c_char_p
    return select


def json_selector(description, frame):
    """As docs/using-the-answer.md tells it."""
    columns = []
    for spec in description["inputs"]:
        value = frame[spec["name"]].clip(spec["low"], spec["high"]).to_numpy(float)
        columns.append(((np.log(value) if spec["scale"] == "log" else value) - spec["offset"]) / spec["width"])
    values = np.column_stack(columns)
    for index, layer in enumerate(description["layers"]):
        values = (np.maximum(values, 0) if index else values) @ np.array(layer["weights"]).T + layer["biases"]
    return np.array(description["schemes"])[values.argmax(axis=1)].tolist()


def test_the_three_selectors_agree_on_30_000_scenarios(study, tmp_path):
    selector, fresh = loop.export_selector(study, tmp_path), default_networks(30_000).drop(columns="duration_s")
    in_c, in_python = compiled_selector(tmp_path), runpy.run_path(tmp_path / "selector.py")["select"]
    in_c.argtypes = [ctypes.c_double] * 5
    expected = json_selector(json.loads((tmp_path / "selector.json").read_text()), fresh)
    assert [in_c(*row).decode() for row in fresh.to_numpy()] == expected
    assert [in_python(**row) for row in fresh.to_dict("records")] == expected
    assert np.mean(loop.recommend(study, fresh[:5000]).best_scheme == expected[:5000]) == pytest.approx(
        selector.agreement, abs=0.015
    )
    assert selector.regret.estimate < loop.status(study)["regret"]["estimate"] + 0.01
    assert in_c(10, 20, float("nan"), 100, 1) is None
    with pytest.raises(ValueError, match="loss_rate is NaN"):
        in_python(**NETWORK | {"loss_rate": float("nan")})


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Only 50 scenarios, with failures, and names that look like code."""
    folder = tmp_path_factory.mktemp("tiny")
    settings = TOY | {"space": {"x": UNIT, "y": UNIT, "int": {"choices": NASTY}}}
    toy = Toy(fails=lambda scenario, scheme: scenario["x"] < 0.03)
    loop.run(folder, settings, emulator=toy, target="none", max_scenarios=50, report=False)
    return folder


def test_names_stay_text_in_the_selectors(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("loop.results.selector.export.DISTILLATION_ROWS", 1000)
    loop.export_selector(tiny, tmp_path)
    assert runpy.run_path(tmp_path / "selector.py")["select"](x=0.1, y=0.1, int=NASTY[0]) == "a"
    assert compiled_selector(tmp_path)(ctypes.c_double(0.9), ctypes.c_double(0.9), 1) == b"b"


@pytest.mark.parametrize(
    "space",
    [
        {"x": UNIT},
        {"x": UNIT, "y": UNIT},
        {"x": {"choices": [0.1, 0.2, 0.9, 1]}, "y": {"choices": [0, 0.1, 0.5, 0.85]}},
    ],
    ids=["one feature", "two", "choices alone"],
)
def test_small_spaces_are_reported_explained_and_exported(tmp_path, space, monkeypatch):
    monkeypatch.setattr("loop.results.selector.export.DISTILLATION_ROWS", 2000)
    loop.run(tmp_path, TOY | {"space": space}, emulator=Toy(), target="none", max_scenarios=40)
    assert "is the best choice in" in (tmp_path / "report.html").read_text()
    assert loop.explain(tmp_path).importance[0].features[0] in space
    assert loop.export_selector(tmp_path, tmp_path / "s.py").agreement > 0.95
