import math
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emulators
from emulators.sim.emulator import Sim
from emulators.sim.queues.disciplines import DISCIPLINES
from emulators.transport.catalog import CONTROLLERS
from scenarios.errors import InputError
from tests.helpers import DATA

SIM = Sim()
LINK = {"rate_mbps": 12, "delay_ms": 20, "queue_packets": 300}


def mean(scheme, metric, **changes):
    return np.mean([getattr(SIM.run(LINK | changes, scheme, seed), metric) for seed in range(5)])


@pytest.mark.parametrize("scheme", ["cubic", "reno"])
def test_loss_based_controllers_fill_the_queue(scheme):
    assert mean(scheme, "delay_p95_ms", queue_packets=100) == pytest.approx(20 + 100, rel=0.05)
    assert mean(scheme, "throughput_mbps") == pytest.approx(12, rel=0.01)


def test_reno_follows_the_square_root_law():
    mathis_mbps = 1500 * 8e-3 / 42 * math.sqrt(1.5 / 0.002)
    assert mean("reno", "throughput_mbps", rate_mbps=100, loss_rate=0.002, duration_s=200) == pytest.approx(
        mathis_mbps, rel=0.15
    )


@pytest.mark.parametrize("target_ms", [100, 40])
def test_ledbat_holds_its_target(target_ms):
    outcome = Sim({"ledbat": {"target_ms": target_ms}}).run(LINK, "ledbat", 0)
    assert outcome.delay_p95_ms == pytest.approx(20 + target_ms, abs=5)


def test_bbr_ignores_light_loss_where_cubic_collapses():
    assert mean("bbr", "throughput_mbps", rate_mbps=50, loss_rate=0.01) > 45
    assert mean("cubic", "throughput_mbps", rate_mbps=50, loss_rate=0.01) < 5


def test_bbr_drains_the_queue_every_ten_seconds():
    timeline = SIM.run(LINK, "bbr", 0).timeline
    dips_s = timeline.times_s[timeline.throughput_mbps < 9][1:]
    assert {round(time_s / 10) for time_s in dips_s} == {1, 2}


def test_vegas_queues_a_few_packets():
    # It sheds slow start's overshoot by only one packet a round trip, so look at the end.
    assert SIM.run(LINK, "vegas", 0).timeline.mean_delay_ms[-30:].mean() < 20 + 8
    assert mean("vegas", "throughput_mbps") > 11.5


def test_pantheons_copa_keeps_about_one_over_delta_packets_queued():
    outcome = Sim({"copa-pantheon": {"delta": 0.5, "payload_bytes": 1400}}).run(LINK, "copa-pantheon", 0)
    assert outcome.throughput_mbps > 11
    assert outcome.delay_p95_ms < 20 + 15


def test_scream_keeps_the_delay_down_and_uses_the_link():
    assert mean("scream", "delay_p95_ms", rate_mbps=3) < 0.15 * mean("cubic", "delay_p95_ms", rate_mbps=3)
    assert mean("scream", "throughput_mbps", rate_mbps=3) > 2.3


def test_scream_obeys_its_highest_bitrate():
    assert Sim({"scream": {"max_bitrate_mbps": 1}}).run(LINK, "scream", 0).throughput_mbps == pytest.approx(1, rel=0.1)
    assert mean("scream-pantheon", "throughput_mbps") == pytest.approx(0.22, rel=0.05)


@pytest.mark.parametrize("scheme", CONTROLLERS)
def test_every_scheme_comes_back_after_an_outage(scheme, tmp_path):
    (tmp_path / "t").write_text("".join(f"{ms}\n" for ms in [*range(4, 5000, 4), *range(8000, 20_001, 4)]))
    timeline = SIM.run(
        {"trace": str(tmp_path / "t"), "delay_ms": 10, "queue_packets": 10, "duration_s": 20}, scheme, 0
    ).timeline
    assert timeline.throughput_mbps[42:58].max() == 0
    assert timeline.throughput_mbps[-30:].mean() > 0.05


@given(
    st.sampled_from(list(CONTROLLERS)),
    st.fixed_dictionaries({
        "rate_mbps": st.floats(0.2, 200),
        "delay_ms": st.integers(0, 300),
        "loss_rate": st.floats(0, 0.1),
        "loss_burst_packets": st.just(1) | st.floats(1, 10),
        "jitter_ms": st.just(0) | st.floats(0, 20),
        "queue": st.sampled_from(list(DISCIPLINES)),
        "ecn": st.sampled_from(["off", "classic", "l4s"]),
        "competing_scheme": st.sampled_from(list(CONTROLLERS)),
        "queue_packets": st.integers(1, 2000),
        "flows": st.integers(1, 8),
        "competing_flows": st.integers(0, 2),
        "duration_s": st.just(10),
    }),
    st.integers(0, 2**32),
)  # fmt: skip
def test_no_run_breaks_the_laws_of_the_link(scheme, network, seed):
    outcome = SIM.run(network, scheme, seed)
    assert outcome == SIM.run(network, scheme, seed)
    if outcome.status == "ok":
        assert outcome.timeline.received_bytes[-1] * 8e-6 / 10 <= network["rate_mbps"] * 1.005
        longest_wait_ms = (network["queue_packets"] + 2) * 12 / network["rate_mbps"] * 1.01
        if network["queue"] in ("fq_codel", "dualpi2"):  # a packet may also wait for those that came after it
            longest_wait_ms *= 20
        longest_wait_ms += 3 * network["jitter_ms"]
        assert network["delay_ms"] <= outcome.delay_p95_ms <= network["delay_ms"] + longest_wait_ms + 15
        assert 0 <= outcome.loss_observed < 1


def test_random_loss_is_as_frequent_as_asked():
    assert mean("bbr", "loss_observed", loss_rate=0.02, duration_s=200) == pytest.approx(0.02, rel=0.05)


def test_memory_does_not_grow_with_the_run():
    def peak_bytes(duration_s):
        tracemalloc.start()
        SIM.run(LINK | {"duration_s": duration_s}, "cubic", 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)
    assert peak_bytes(3000) < 1.05 * peak_bytes(3)


@pytest.mark.parametrize("scheme", ["bbr", "cubic", "ledbat", "copa-pantheon", "scream", "scream-pantheon"])
def test_it_agrees_with_real_pantheon(scheme):
    real = pd.read_csv(DATA / "pantheon-runs.csv").query("status == 'ok' and scheme == @scheme")
    networks = real[["rate_mbps", "delay_ms", "loss_rate", "queue_packets", "flows", "duration_s"]].to_dict("records")
    outcomes = [SIM.run(network, scheme, seed) for seed, network in enumerate(networks)]
    for metric, allowed in (("throughput_mbps", {"scream": 0.15}), ("delay_p95_ms", {"copa-pantheon": 0.1})):
        simulated = np.array([getattr(outcome, metric) for outcome in outcomes])
        assert np.median(np.abs(simulated / real[metric].to_numpy() - 1)) <= allowed.get(scheme, 0.05)


def test_results_change_only_with_the_version():
    """Studies refuse to pool versions. If this fails, raise Sim.version and then put the new figures here."""
    delays_ms = [
        SIM.run(LINK | {"loss_rate": 0.001, "flows": 2, "duration_s": 5}, s, 1).delay_p95_ms
        for s in sorted(CONTROLLERS)
        if not CONTROLLERS[s].is_for_video
    ]
    assert (Sim.version, delays_ms) == (
        "1",
        pytest.approx([119.78, 62.83, 87.95, 107.59, 78.13, 320.2, 319.65, 30.31, 21.8, 92.12], abs=0.01),
    )


def test_so_do_those_of_calls_and_of_each_queue():
    call = LINK | {"workload": "video", "rate_mbps": 2, "loss_rate": 0.001, "duration_s": 10}
    delays_ms = [SIM.run(call, scheme, 1).metrics["video_delay_p95_ms"] for scheme in ("gcc", "nada", "scream2")]
    rough = LINK | {"ecn": "l4s", "jitter_ms": 2, "loss_rate": 0.001, "loss_burst_packets": 2, "competing_flows": 1}
    delays_ms += [SIM.run(rough | {"queue": queue}, "prague", 1).delay_p95_ms for queue in sorted(DISCIPLINES)]
    pinned_ms = [135.44, 87.99, 113.51, 40.72, 305.36, 27.99, 32.68, 62.18, 37.65]
    assert (Sim.version, delays_ms) == ("1", pytest.approx(pinned_ms, abs=0.01))


def test_a_wrong_parameter_is_named():
    with pytest.raises(InputError, match=r"schemes\.scream: .*did you mean 'max_bitrate_mbps'"):
        Sim({"scream": {"max_bitrate": 3}})


def test_a_controller_is_one_file_and_the_cache_notices_it(tmp_path):
    """The manual's own example, added to a copy of the package whose cache is warm."""
    root = Path(emulators.__file__).parents[1]
    SIM.check()
    for package in ("emulators", "scenarios"):
        shutil.copytree(root / package, tmp_path / package)
    example = (root / "docs/controllers.md").read_text().split("```python\n")[1].split("```")[0]
    (tmp_path / "emulators/congestion/fixed.py").write_text(example)
    with (tmp_path / "emulators/congestion/ledbat.py").open("a") as ledbat:
        ledbat.write("MAX_WINDOW_BYTES = 2 * PAYLOAD_BYTES\n")
    program = "from emulators.sim.emulator import Sim\n"
    program += f"for s in 'fixed', 'ledbat': print(Sim().run({LINK}, s, 0).throughput_mbps)"
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    fixed_mbps, edited_mbps = map(float, printed.stdout.split())
    assert fixed_mbps == pytest.approx(20 * 1500 * 8e-3 / 42.5, rel=0.05)
    assert edited_mbps < 1
