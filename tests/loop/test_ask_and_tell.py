import json

import pandas as pd
import pytest

import loop
from tests.helpers import DATA, TOY, Toy, fresh_accuracy, toy_truth

TABLES = DATA / "cases/tables"
ROW = {"x": 0.9, "y": 0.9, "z": 0.1}


def toy_runs(rows, seed=0):
    return [row | Toy(noise=0.001).run(row, row["scheme"], seed).metrics for row in rows]


@pytest.mark.parametrize("told", ["labels", "runs"])
def test_a_study_learns_from_what_it_is_told(tmp_path, told):
    study = loop.Study(tmp_path, TOY, emulator="command", target="none", max_scenarios=90)
    assert study.ask().equals(study.ask())
    while len(asked := study.ask()):
        if told == "labels":
            study.tell(asked.round(3).assign(label=toy_truth(asked.x, asked.y)))
        else:
            study.tell(toy_runs(asked.to_dict("records")))
    assert (study.status()["stop_reason"], study.status()["training_scenarios"]) == ("budget", 90)
    assert fresh_accuracy(tmp_path) > 0.9


def test_the_manuals_loop_makes_the_very_study_that_run_makes(tmp_path):
    settings = {
        "space": {"rate_mbps": {"low": 1, "high": 10}, "delay_ms": {"low": 5, "high": 100}, "duration_s": 5},
        "label": {"rivals": ["cubic", "vegas"]},
        "schemes": {"scream": {"max_bitrate_mbps": 5}},
        "rounds": {"first": 30, "validation": 30},
        "stop": {"target": "none", "max_scenarios": 50},
    }
    study = loop.Study(tmp_path / "told", settings)
    assert json.loads(study.ask().query("scheme == 'scream'").parameters.iloc[0]) == {"max_bitrate_mbps": 5}
    while len(scenarios := study.ask()):
        study.tell(loop.emulate(scenarios))
    status = loop.run(tmp_path / "run", settings, report=False)
    assert study.status() | {"seconds": 0} == status | {"seconds": 0}
    told, run = (loop.export(tmp_path / name, runs=True).drop(columns=["version", "seed"]) for name in ("told", "run"))
    assert told.equals(run)


def test_ask_emulate_and_tell_work_through_files(tmp_path, aleloop):
    (tmp_path / "s.toml").write_text("[rounds]\nfirst = 4\nvalidation = 2")
    aleloop("ask", "s", "--study", "s.toml", "--out", "asked.csv")
    aleloop("emulate", "asked.csv", "--out", "results.csv")
    assert "Took 30 new rows" in aleloop("tell", "s", "results.csv").stdout
    assert "Took 0 new rows" in aleloop("tell", "s", "results.csv").stdout


@pytest.mark.parametrize("way", ["import", "tell"])
def test_a_good_result_replaces_an_interrupted_one(tmp_path, way):
    for name in ("interrupted", "finished", "interrupted"):
        if way == "import":
            loop.import_results(TABLES / f"{name}.csv", tmp_path)
        else:
            loop.Study(tmp_path, {"label": {"rivals": ["cubic"]}}).tell(TABLES / f"{name}.csv")
    assert loop.export(tmp_path).best_scheme.tolist() == ["cubic"]
    assert loop.export(tmp_path, runs=True).status.tolist() == ["ok", "ok"]


def test_an_interrupted_run_is_asked_for_again_and_a_good_result_replaces_a_failure(tmp_path):
    study = loop.Study(tmp_path, TOY, emulator="command")
    first, second = study.ask()[:2].to_dict("records")
    study.tell([first | {"status": "interrupted"}, second | {"status": "crashed"}])
    assert study.ask().query("scenario_id == 0").scheme.tolist() == ["a", "c"]
    assert study.status()["failed_runs"] == 1
    study.tell(toy_runs([second]))
    assert study.tell([second | {"status": "crashed"}]) == 0
    assert (study.status()["failed_runs"], study.status()["training_runs"]) == (0, 1)


def test_a_second_measurement_is_one_repeat(tmp_path):
    study = loop.Study(tmp_path, TOY, emulator="command")
    rows = study.ask().query("scenario_id == 0").to_dict("records")
    assert [study.tell(toy_runs(rows, seed)) for seed in (0, 1, 1, 0)] == [3, 3, 0, 0]
    assert loop.export(tmp_path, runs=True).role.tolist() == ["training"] * 3 + ["repeat"] * 3


def test_a_run_gains_the_metrics_that_are_told_later_whatever_their_names(tmp_path):
    study = loop.Study(tmp_path, TOY, emulator="command", max_scenarios=40)
    runs = pd.DataFrame(toy_runs(study.ask().to_dict("records")))
    study.tell(runs)
    assert study.tell(runs[1:].assign(probability=7)) == len(runs) - 1
    with pytest.raises(loop.InputError, match="needs probability, which 1 of"):
        loop.Study(tmp_path, label={"objective": {"probability": 1}}).ask()
    assert study.ask().empty
    assert len(loop.export(tmp_path, runs=True)) == len(runs)
    advice = loop.recommend(tmp_path, x=0.1, y=0.1, z=0.1).iloc[0]
    assert (advice.a_measured_probability, 0.9 < advice.a_probability <= 1) == (7, True)


def test_a_misnamed_scheme_is_refused_and_a_further_one_is_kept(tmp_path):
    study = loop.Study(tmp_path, {"label": {"rivals": ["copa-pantheon"]}, "rounds": {"first": 2, "validation": 1}})
    runs = loop.emulate(study.ask())
    with pytest.raises(loop.InputError, match="no scheme 'copa'; did you mean 'copa-pantheon'"):
        study.tell(runs.replace("copa-pantheon", "copa"))
    assert study.tell(pd.concat([runs, runs[:1].assign(scheme="copa")])) == 7


def test_told_runs_that_settle_a_label_are_not_added_to(tmp_path):
    study = loop.Study(tmp_path, TOY, emulator="command")
    study.tell(toy_runs([ROW | {"scheme": scheme} for scheme in "ab"]))
    assert 0 not in study.ask().scenario_id.tolist()


def test_told_labels_stay_with_the_candidate_that_they_were_about(tmp_path):
    loop.Study(tmp_path, TOY, emulator="command").tell([ROW | {"x": 0, "label": 1}, ROW | {"label": 0}])
    study = loop.Study(tmp_path, label={"candidate": "b", "rivals": ["a", "c"]})
    assert set(study.ask().scenario_id) & {0, 1} == {1}
    assert loop.export(tmp_path)[["x", "label", "best_scheme"]].to_numpy().tolist() == [[0, 0, "a"]]


def test_a_small_loss_may_be_rounded_but_not_be_another(tmp_path):
    study = loop.Study(tmp_path, rounds={"validation": 1})
    row = study.ask().query("loss_rate < 0.0001").to_dict("records")[0] | {"label": 1}
    with pytest.raises(loop.InputError, match="but scenario_id"):
        study.tell([row | {"loss_rate": 100 * row["loss_rate"]}])
    assert study.tell([row | {"loss_rate": float(f"{row['loss_rate']:.2g}")}]) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rate_mbps": 700}, "row 2: rate_mbps is 700, outside"),
        ({"throughput_mbps": 9500}, "more than the link's rate"),
        ({"delay_p95_ms": None}, "the score needs delay_p95_ms"),
        ({"parameters": '{"gain": 2}'}, "ran with the parameters"),
        ({"scenario_id": 99}, "no scenario_id 99"),
    ],
)
def test_a_wrong_row_stores_nothing(tmp_path, change, message):
    good = pd.read_csv(TABLES / "finished.csv").to_dict("records")
    study = loop.Study(tmp_path)
    with pytest.raises(loop.InputError, match=message):
        study.tell([good[0], good[1] | change])
    with pytest.raises(loop.InputError, match="but 'ok', such as 'done'"):
        study.tell([good[0] | {"status": "done"}])
    assert study.tell(good) == 2


def test_import_refuses_what_physics_forbids_and_leaves_no_study(tmp_path):
    pd.read_csv(TABLES / "finished.csv").assign(throughput_mbps=9500).to_csv(tmp_path / "in.csv", index=False)
    with pytest.raises(loop.InputError, match="line 2: throughput_mbps is 9500"):
        loop.import_results(tmp_path / "in.csv", tmp_path / "s")
    assert not (tmp_path / "s").exists()


def test_units_in_a_told_table_are_applied_and_other_numbers_are_metrics(tmp_path):
    row = {"Bandwidth (kbit/s)": 8000, "RTT (ms)": 40, "Loss Rate (%)": 0.01, "Buffer (packets)": 50, "scheme": "bbr"}
    loop.Study(tmp_path).tell([row | {"Throughput (kbit/s)": 7500, "delay_p95_ms": 30, "CPU Load": 0.2, "site": "x"}])
    stored = loop.export(tmp_path, runs=True).iloc[0]
    names = ["rate_mbps", "delay_ms", "loss_rate", "queue_packets", "throughput_mbps", "cpu_load"]
    assert stored[names].tolist() == [8, 20, 0.0001, 50, 7.5, 0.2]
