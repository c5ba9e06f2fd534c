"""What every emulator must do. The real ones skip, with the reason, where they cannot run."""

import sys
import textwrap

import numpy as np
import pytest

from emulators.base import EmulatorOptions
from emulators.launch import Launcher, Request
from emulators.registry import make_emulator
from scenarios.errors import InputError
from tests.helpers import ready_emulator

LINK = {"rate_mbps": 4.5, "delay_ms": 15, "queue_packets": 20, "duration_s": 4}
REAL_EMULATORS = [pytest.param(name, marks=pytest.mark.real_time) for name in ("mahimahi", "pantheon")]
FLUID_MODEL = """
    import json, sys
    link = json.load(sys.stdin)["scenario"]
    print("starting")
    delay_ms = link["delay_ms"] + link["queue_packets"] * 12 / link["rate_mbps"]
    print(json.dumps({"throughput_mbps": link["rate_mbps"], "delay_p95_ms": delay_ms, "loss_observed": 0.01}))
"""


@pytest.fixture(scope="module", params=["sim", "command", *REAL_EMULATORS])
def emulator(request):
    options = EmulatorOptions(command=(sys.executable, "-c", textwrap.dedent(FLUID_MODEL)))
    return ready_emulator(request.param, options=options)


def outcomes(emulator, requests):
    """By name. The runs are launched together, so that real ones share their time."""
    names, batches = list(requests), Launcher(emulator).run([Request(*request, 1) for request in requests.values()])
    return {names[index]: outcome for batch in batches for index, outcome in batch}


@pytest.fixture(scope="module")
def measured(emulator, tmp_path_factory):
    trace = tmp_path_factory.mktemp("trace") / "half.trace"
    trace.write_text("".join(f"{ms}\n" for ms in [*range(2, 101, 2), 200]))
    deep = LINK | {"queue_packets": 300}
    requests = {
        "cubic": (LINK, "cubic"),
        "trace": ({"trace": str(trace), "delay_ms": 15, "duration_s": 4}, "cubic"),
        "codel": (deep | {"queue": "codel"}, "cubic"),
        "pie": (deep | {"queue": "pie-mahimahi", "rate_mbps": 12}, "cubic"),
        "competing": (LINK | {"competing_flows": 3}, "cubic"),
        "staggered": (LINK | {"flows": 2, "flow_interval_s": 2}, "scream"),
        "slow_acks": (LINK | {"ack_rate_mbps": 0.03}, "cubic"),
        "scream": (LINK | {"flows": 2}, "scream"),
    }
    if emulator.name == "command":
        requests = {"cubic": requests["cubic"]}
    return outcomes(emulator, requests)


@pytest.fixture(scope="module")
def measured_with_copa(emulator):
    """Apart from the crowd of `measured`, since Copa may take a wait for the CPU for congestion."""
    if emulator.name == "command":
        pytest.skip("only the program knows")
    requests = {"alone": (LINK | {"queue_packets": 300}, "copa")}
    if emulator.name != "pantheon":
        crowded = LINK | {"queue_packets": 100, "competing_flows": 1}
        call = {"competing_scheme": "gcc", "call_max_mbps": 0.3, "workload": "video"}
        requests["beside_copa"] = crowded | {"competing_scheme": "copa"}, "copa"
        requests["beside_call"] = crowded | call, "cubic"
    return outcomes(emulator, requests)


def test_cubic_fills_the_link_and_its_queue(measured):
    outcome = measured["cubic"]
    assert outcome.status == "ok", outcome.detail
    assert outcome.throughput_mbps == pytest.approx(4.5, rel=0.05)
    assert outcome.delay_p95_ms == pytest.approx(15 + 20 * 12 / 4.5, rel=0.1)
    assert 0 < outcome.loss_observed < 0.1


def test_every_kind_of_network_has_its_effect(emulator, measured):
    if emulator.name == "command":
        pytest.skip("what a scenario means is up to the program")
    names = ("trace", "codel", "pie", "competing", "staggered", "slow_acks", "scream")
    trace, codel, pie, competing, staggered, slow_acks, scream = (measured[name] for name in names)
    assert trace.throughput_mbps == pytest.approx(51 * 12 / 200, rel=0.1)
    assert np.nanmean(codel.timeline.mean_delay_ms[-50:]) < 40
    assert np.nanmean(pie.timeline.mean_delay_ms[-50:]) < 50
    assert 0.3 < competing.throughput_mbps < 2.5
    competitor_mbps = competing.metrics["competitor_mbps"]
    assert competing.throughput_mbps + competitor_mbps == pytest.approx(4.5, rel=0.1)
    assert competing.metrics["competitor_share"] == pytest.approx(competitor_mbps / (4.5 * 3 / 4), rel=0.01)
    assert scream.metrics["fairness"] > 0.9
    assert slow_acks.throughput_mbps < 3
    assert staggered.timeline.throughput_mbps[10:70].mean() < 0.7 * scream.timeline.throughput_mbps[10:70].mean()


def test_what_it_cannot_do_is_refused_beforehand(emulator):
    if emulator.name == "command":
        pytest.skip("only the program knows")
    with pytest.raises(InputError, match="did you mean 'cubic'"):
        emulator.cost(LINK, "cubik")
    with pytest.raises(InputError, match="reorder_rate"):
        emulator.cost(LINK | {"reorder_rate": 0.1}, "cubic")
    with pytest.raises(InputError, match=r"competing_scheme: .*cubik"):
        emulator.cost(LINK | {"competing_flows": 1, "competing_scheme": "cubik"}, "cubic")


@pytest.mark.parametrize("name", ["mahimahi", "pantheon", "webrtc"])
@pytest.mark.parametrize(
    "change",
    [
        {"queue": "pie"},
        {"queue": "fq_codel"},
        {"queue": "dualpi2"},
        {"ecn": "classic"},
        {"jitter_ms": 3},
        {"loss_burst_packets": 4, "loss_rate": 0.01},
    ],
)
def test_what_mahimahi_lacks_is_refused_by_name(name, change, tmp_path):
    (tmp_path / "src/experiments").mkdir(parents=True)
    (tmp_path / "src/experiments/test.py").touch()
    (tmp_path / "src/config.yml").touch()
    emulator = make_emulator(name, options=EmulatorOptions(pantheon=tmp_path))
    with pytest.raises(InputError, match=f"^{next(iter(change))}: Mahimahi.* on sim"):
        emulator.cost(LINK | change, "gcc")


def test_mahimahi_sets_the_parameters_of_its_own_senders_alone():
    make_emulator("mahimahi", {"eager": {"base": "ledbat", "target_ms": 10}, "copy": {"base": "cubic"}})
    with pytest.raises(InputError, match=r"schemes\.mine: this emulator cannot set"):
        make_emulator("mahimahi", {"mine": {"base": "cubic", "beta": 0.5}})


def test_any_scheme_can_compete(emulator, measured_with_copa):
    if emulator.name == "pantheon":
        pytest.skip("only the kernel's schemes can compete there")
    beside_copa, beside_call = measured_with_copa["beside_copa"], measured_with_copa["beside_call"]
    assert beside_copa.metrics["competitor_share"] == pytest.approx(1, abs=0.4)
    assert beside_copa.delay_p95_ms < 200  # beside Cubic, the queue would be full
    assert beside_call.metrics["competitor_mbps"] == pytest.approx(0.4, abs=0.25)


def test_copa_is_this_projects_sender_everywhere(measured_with_copa):
    outcome = measured_with_copa["alone"]
    assert outcome.throughput_mbps == pytest.approx(4.5, rel=0.1)
    # Over 1,000 seeds on sim it is 46 ms in the median and 116 ms at most. Cubic has 170 ms, and a full queue 800 ms.
    assert outcome.delay_p95_ms < 130
    assert outcome.timeline.received_bytes[-1] / outcome.timeline.received_packets[-1] > 1400  # no fragments
