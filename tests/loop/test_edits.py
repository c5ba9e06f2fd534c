"""Editing one scheme makes its runs again, and keeps the rest."""

import loop
from tests.helpers import SHORT_STUDY, TOY, Toy, run_light_toy

BUDGET = {"target": "none", "max_scenarios": 40}


class Editable(Toy):
    def __init__(self, code_of_b="first"):
        super().__init__()
        self.code_of_b = code_of_b

    def fingerprint(self, scheme, workload="bulk"):
        return self.code_of_b if scheme == "b" else "fixed"

    def run(self, scenario, scheme, seed):
        outcome = super().run(scenario, scheme, seed)
        return type(outcome)("ok", 5.0, 1.0) if scheme == "b" and self.code_of_b != "first" else outcome


def test_an_edit_makes_that_schemes_runs_again_and_undoing_it_brings_the_old_ones_back(tmp_path):
    run_light_toy(tmp_path, Editable(), **BUDGET)
    before = loop.export(tmp_path, runs=True).query("status == 'ok'")

    edited = Editable("much better")
    status = run_light_toy(tmp_path, edited, **BUDGET)
    after = loop.export(tmp_path, runs=True).query("status == 'ok'")
    assert {scheme for _, scheme in edited.calls} == {"b"}
    assert len(edited.calls) >= status["outdated_runs"] == (before.scheme == "b").sum()
    assert (after.query("scheme == 'b'").delay_p95_ms == 1).all()
    assert after.query("scheme != 'b'").equals(before.query("scheme != 'b'"))
    assert loop.recommend(tmp_path, x=0.1, y=0.1, z=0.9).best_scheme[0] == "b"

    restored = Editable()
    run_light_toy(tmp_path, restored, **BUDGET)
    assert not restored.calls
    assert loop.recommend(tmp_path, x=0.1, y=0.1, z=0.9).best_scheme[0] == "a"


def test_a_new_parameter_outdates_runs_and_the_model_with_them(tmp_path):
    run_light_toy(tmp_path, Editable(), **BUDGET)
    study = loop.Study(tmp_path, TOY | {"schemes": {"c": {"gain": 2}}}, emulator="command", **BUDGET)
    assert set(study.ask().scheme) == {"c"}
    assert study.status()["balanced_accuracy"] is None
    assert loop.Study(tmp_path, TOY, emulator="command", **BUDGET).ask().empty


def test_on_sim_writing_out_a_default_is_no_edit_and_another_value_is(tmp_path):
    sizes = {"rounds": {"first": 10, "validation": 5}, "max_scenarios": 10, "report": False}
    loop.run(tmp_path, SHORT_STUDY, **sizes)
    assert loop.run(tmp_path, schemes={"ledbat": {"target_ms": 100}}, **sizes)["outdated_runs"] == 0
    before = loop.export(tmp_path, runs=True)
    assert loop.run(tmp_path, schemes={"ledbat": {"target_ms": 5}}, **sizes)["outdated_runs"] == 15
    is_changed = loop.export(tmp_path, runs=True).delay_p95_ms != before.delay_p95_ms
    assert set(before.scheme[is_changed]) == {"ledbat"}
