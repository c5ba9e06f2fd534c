"""The simulator on very long runs, very deep queues and links that are mostly dead."""

import threading
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emulators.launch import Launcher, Request
from emulators.sim import rings
from emulators.sim.emulator import Sim
from emulators.transport.catalog import CONTROLLERS

SIM = Sim()


def test_closing_the_launch_ends_a_run_that_would_take_minutes():
    started, ended, outcomes = threading.Event(), threading.Event(), []

    class Watched(Sim):
        def run(self, scenario, scheme, seed):
            if scheme == "reno":
                started.wait()
                return super().run(scenario, scheme, seed)
            started.set()
            outcomes.append(super().run(scenario, scheme, seed))
            ended.set()
            return outcomes[0]

    huge = {"rate_mbps": 10_000, "delay_ms": 1, "duration_s": 3600}
    small = {"rate_mbps": 1, "delay_ms": 10, "duration_s": 1}
    batches = Launcher(Watched(), jobs=2).run([Request(huge, "bbr", 0), Request(small, "reno", 0)])
    next(batches)
    batches.close()
    assert ended.wait(60)
    assert outcomes[0].status == "interrupted"


def test_memory_follows_the_packets_in_flight_and_not_the_queues_limit():
    SIM.check()
    tracemalloc.start()
    outcome = SIM.run({"rate_mbps": 50, "delay_ms": 20, "flows": 32, "queue_packets": 1_000_000}, "cubic", 0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome.throughput_mbps == pytest.approx(50, rel=0.01)
    assert peak_bytes < 100e6


@pytest.mark.parametrize("scheme", ["cubic", "bbr", "copa"])
def test_rings_that_grow_give_the_result_of_rings_that_are_long_enough(scheme, monkeypatch):
    network = {"rate_mbps": 300, "delay_ms": 100, "flows": 2, "queue_packets": 20_000, "duration_s": 15}
    monkeypatch.setattr(rings, "FIRST_LENGTH", 1 << 30)
    expected = SIM.run(network, scheme, 0)
    monkeypatch.setattr(rings, "FIRST_LENGTH", 1 << 10)
    assert SIM.run(network, scheme, 0) == expected


def on_trace(folder, timestamps_ms, scheme):
    path = folder / f"{hash(tuple(timestamps_ms))}.trace"
    path.write_text("".join(f"{ms}\n" for ms in timestamps_ms))
    return SIM.run({"trace": str(path), "delay_ms": 10, "duration_s": 30}, scheme, 0)


@pytest.mark.parametrize("timestamps_ms", [range(28_001, 30_001), [*range(1, 2001), 60_000]], ids=["last", "first"])
@pytest.mark.parametrize("scheme", ["cubic", "scream"])
def test_on_a_link_that_is_live_for_two_seconds_the_whole_run_counts(tmp_path, timestamps_ms, scheme):
    outcome = on_trace(tmp_path, timestamps_ms, scheme)
    assert outcome.throughput_mbps <= 12 * 2 / 30
    assert outcome.throughput_mbps == pytest.approx(outcome.timeline.received_bytes[-1] * 8e-6 / 30, rel=0.02)


@settings(max_examples=25)
@given(st.sampled_from(list(CONTROLLERS)), st.integers(1, 29_000), st.integers(50, 20_000), st.integers(1, 20))
def test_throughput_is_never_more_than_a_trace_offers(tmp_path_factory, scheme, start_ms, live_ms, spacing_ms):
    timestamps_ms = range(start_ms, min(start_ms + live_ms, 30_000), spacing_ms)
    outcome = on_trace(tmp_path_factory.getbasetemp(), [*timestamps_ms, 60_000], scheme)
    offered_mbps = len(timestamps_ms) * 1500 * 8e-6 / 30
    assert outcome.status == "no packets" or outcome.throughput_mbps <= offered_mbps * (1 + 1e-9)
