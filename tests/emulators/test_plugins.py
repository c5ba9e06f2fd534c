"""Controllers that come as files, variants, and parameters that follow features."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import loop
from emulators import plugins
from emulators.base import EmulatorOptions
from emulators.compiled import record_dtype
from emulators.launch import Launcher, Request
from emulators.plugins.library import Description
from emulators.sim import isolation
from emulators.sim.emulator import Sim
from emulators.transport.flow import Ack, Flow, Loss, Report, Source, Wire
from scenarios.errors import InputError
from tests.helpers import ready_emulator

PLUGINS = Path(plugins.__file__).parent
MANUAL = (PLUGINS.parents[1] / "docs/controllers.md").read_text()
FIXED, PACED = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
LINK = {"rate_mbps": 10, "delay_ms": 20, "queue_packets": 50, "duration_s": 10}
C_FAULTS = {
    "crashed": "*(volatile int *)0 = 1;",
    "spun": "for (volatile int ever = 1; ever;) {}",
    "flooded": "flow->cwnd_bytes = ALELOOP_NEVER_MS; return;",
}


def saved(folder, text, name="mine.py"):
    (folder / name).write_text(text)
    return str(folder / name)


def built(folder, name, change=lambda text: text):
    source = loop.init(folder / f"{name}.c")
    source.write_text(change(source.read_text()))
    subprocess.run(
        ["cc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", source, "-o", f"{folder}/{name}.so"], check=True
    )
    return f"{folder}/{name}.so"


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    return [str(loop.init(folder / "python.py")), built(folder, "c")]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Libraries that go wrong at their first ACK, each named after its fault."""
    folder, place = tmp_path_factory.mktemp("faulty"), "    if (flow->in_recovery) return;"
    return [
        built(folder, name, lambda text, fault=fault: text.replace(place, fault)) for name, fault in C_FAULTS.items()
    ]


def test_the_header_has_the_layout_of_the_records(tmp_path):
    records = {"wire": Wire, "source": Source, "flow": Flow, "ack": Ack, "loss": Loss, "report": Report}
    checks = [f"offsetof(aleloop_controller, on_start) == {record_dtype(Description).fields['hooks'][1]}"]
    for name, record in (records | {"controller": Description}).items():
        layout = record_dtype(record)
        checks.append(f"sizeof(aleloop_{name}) == {layout.itemsize}")
        checks += [f"offsetof(aleloop_{name}, {f}) == {at}" for f, (_, at) in layout.fields.items() if f != "hooks"]
    program = '#include "aleloop.h"\n' + "".join(f'_Static_assert({check}, "{check}");\n' for check in checks)
    done = subprocess.run(["cc", "-fsyntax-only", f"-I{PLUGINS}", saved(tmp_path, program, "a.c")], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("changes", [{}, {"loss_rate": 0.01, "flows": 3}, {"workload": "video", "competing_flows": 1}])
def test_the_c_example_gives_the_results_of_its_python_twin(twins, changes):
    sim = Sim({"python": {"beta": 0.7}, "c": {"beta": 0.7}}, controllers=twins)
    outcome = sim.run(LINK | changes, "python", 3)
    assert outcome.status == "ok"
    assert outcome == sim.run(LINK | changes, "c", 3)
    assert outcome != Sim(controllers=twins).run(LINK | changes, "c", 3)


def test_the_manuals_controllers_keep_to_their_closed_forms(tmp_path):
    sim = Sim(controllers=[saved(tmp_path, FIXED), saved(tmp_path, PACED, "paced.py")])
    assert sim.run(LINK, "fixed", 0).throughput_mbps == pytest.approx(20 * 1500 * 8e-3 / 42.5, rel=0.05)
    bulk = sim.run(LINK | {"rate_mbps": 2, "queue_packets": 500, "duration_s": 60}, "paced", 0)
    assert bulk.throughput_mbps > 1.6
    assert 20 + 20 < bulk.delay_p95_ms < 20 + 20 + 40
    assert sim.run(LINK | {"rate_mbps": 2, "duration_s": 60, "workload": "video"}, "paced", 0).metrics["video_mbps"] > 1


def test_a_comment_is_no_edit_and_a_statement_is(tmp_path):
    def fingerprint(text):
        return Sim(controllers=[saved(tmp_path, text)]).fingerprint("fixed")

    assert fingerprint(FIXED) == fingerprint(f"# A note.\r\n{FIXED}") != fingerprint(f"{FIXED}GAIN = 2\n")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("* flow.wire.payload_bytes", "* flow.wire.mss", "does not compile.*mss"),
        ("* flow.wire.payload_bytes", "* undefined", "undefined"),
        ("* flow.wire.payload_bytes", "* len([1])", "does not compile"),
        ("flow.cwnd_bytes = fixed", "flow.window = fixed", "does not compile.*window"),
        ("* flow.wire.payload_bytes", "* (", "never closed"),
        ("WIRE = Wire(", "WIRE = Wires(", "NameError"),
    ],
)
def test_a_file_that_does_not_compile_gets_its_line_and_the_reason(tmp_path, old, new, reason):
    line = FIXED[: FIXED.index(old)].count("\n") + 1
    with pytest.raises(InputError, match=rf"mine\.py, line {line}: .*{reason}") as caught:
        loop.emulate([LINK], schemes="fixed", controllers=saved(tmp_path, FIXED.replace(old, new)))
    assert "\n" not in str(caught.value)
    assert len(str(caught.value)) < 200 + len(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.py", "", "CONTROLLER"),
        ("a.py", FIXED.replace('"fixed"', '"cubic"'), "NAME=FILE"),
        ("a.py", FIXED.replace("    parameters: Parameters", "    seen: list[float]"), "a record holds float"),
        ("a.py", FIXED.replace("payload_bytes=1412", "payload_bytes=9000"), "at most 1500"),
        ("a.so", "no library", "cannot be loaded"),
        ("a.c", "", "compile it first"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_controller_is_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        Sim(controllers=[saved(tmp_path, text, name)])


def test_a_controller_that_crashes_spins_or_floods_fails_its_run_alone(faulty, twins, tmp_path, monkeypatch):
    monkeypatch.setattr(isolation, "LEAST_ALLOWANCE_S", 0.5)
    overrun = FIXED.replace("    parameters: Parameters", "    parameters: Parameters\n    seen: Seen")
    overrun = overrun.replace("class Fixed", "Seen = Annotated[Array[float], 4]\nclass Fixed")
    overrun = overrun.replace("import compiled", "import Array, compiled\nfrom typing import Annotated")
    overrun = overrun.replace('here."""', 'here."""\n    fixed.seen[flow.sent_packets] = 1')
    files = [*faulty, *twins, saved(tmp_path, overrun)]
    rows = loop.emulate([LINK], schemes=[*C_FAULTS, "fixed", "c", "cubic"], controllers=files)
    assert list(rows.status) == [*C_FAULTS, "crashed", "ok", "ok"]


@pytest.mark.real_time
def test_with_real_packets_too(faulty, twins):
    emulator = ready_emulator("mahimahi", options=EmulatorOptions(controllers=[*faulty, *twins], records_state=True))
    link, short = (LINK | {"rate_mbps": 3, "duration_s": duration_s} for duration_s in (4, 1))
    with ThreadPoolExecutor() as threads:  # a launcher would try each of them three times
        assert list(threads.map(lambda scheme: emulator.run(short, scheme, 0).status, C_FAULTS)) == list(C_FAULTS)
    requests = [Request(link, "python", 0), Request(link | {"workload": "video"}, "c", 0)]
    outcomes = dict(finished for batch in Launcher(emulator).run(requests) for finished in batch)
    assert outcomes[0].throughput_mbps == pytest.approx(3, rel=0.1)
    assert outcomes[1].metrics["video_mbps"] > 0.5
    assert 2 * 1412 <= outcomes[0].timeline.series["flow.cwnd_bytes"][-1] < 3 * 60 * 1500


def test_a_variant_is_its_base_with_other_parameters():
    sim = Sim({"eager": {"base": "ledbat", "target_ms": 10}, "copy": {"base": "cubic"}})
    assert sim.run(LINK, "eager", 1) == Sim({"ledbat": {"target_ms": 10}}).run(LINK, "ledbat", 1)
    assert sim.run(LINK, "eager", 1) != sim.run(LINK, "ledbat", 1)
    assert sim.fingerprint("copy") == sim.fingerprint("cubic")


def test_a_parameter_follows_a_feature():
    sim = Sim({"ledbat": {"target_ms": "aim"}})
    assert sim.run(LINK | {"aim": 10}, "ledbat", 1) == Sim({"ledbat": {"target_ms": 10}}).run(LINK, "ledbat", 1)
    assert sim.run(LINK | {"aim": 10}, "cubic", 1) == Sim().run(LINK, "cubic", 1)
    with pytest.raises(InputError, match="'aim' is neither a number nor a feature"):
        sim.cost(LINK, "ledbat")
    with pytest.raises(InputError, match=r"schemes\.ledbat: target_ms"):
        sim.cost(LINK | {"aim": -1}, "ledbat")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"x": {"base": "cubik"}, "y": {"base": "x"}}, "a variant itself"),
        ({"cubic": {"base": "reno"}}, "new name"),
        ({"x": {"base": "ledbat", "target": "aim"}}, "did you mean 'target_ms'"),
        ({"x": {"target_ms": 5}}, "unknown scheme 'x'"),
    ],
)
def test_a_wrong_variant_is_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        Sim(parameters)


def test_recording_the_state_does_not_change_the_run():
    link = LINK | {"delay_ms": 100, "loss_rate": 0.001, "duration_s": 5}
    recorded = Sim(records_state=True).run(link, "cubic", 2)
    assert recorded == Sim().run(link, "cubic", 2)
    assert recorded.timeline.series["flow.delivered_bytes"][-1] == pytest.approx(
        recorded.timeline.received_bytes[-1] * 1412 / 1500, rel=0.1
    )
