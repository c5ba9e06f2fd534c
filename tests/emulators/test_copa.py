"""Copa against the claims and closed forms of its paper (Arun and Balakrishnan, NSDI 2018)."""

import numpy as np
import pytest

from emulators.sim.emulator import Sim

# At 1.2 Mbit/s a packet takes 10 ms, so the clock's ticks hardly blur the queue. The path holds 30 packets.
SLOW_LINK = {"rate_mbps": 1.2, "delay_ms": 150, "queue_packets": 500, "duration_s": 120}
LINK = {"rate_mbps": 12, "delay_ms": 20, "queue_packets": 80}


def run(network, **parameters):
    return Sim({"copa": parameters}).run(network, "copa", 0)


def standing_queue_packets(network, **parameters):
    """The mean queue after the start, without the packet's own time on the link."""
    delay_ms = np.nanmean(run(network, **parameters).timeline.mean_delay_ms[50:])
    return (delay_ms - network["delay_ms"]) * network["rate_mbps"] / 12 - 1


@pytest.mark.parametrize(("delta", "flows"), [(0.5, 1), (0.25, 1), (0.5, 2)])
def test_the_default_mode_queues_five_quarters_of_one_over_delta_for_each_flow(delta, flows):
    queue_packets = standing_queue_packets(SLOW_LINK | {"flows": flows}, delta=delta, competes=False)
    assert queue_packets == pytest.approx(1.25 * flows / delta, rel=0.3)


def test_alone_it_fills_the_link_and_not_the_queue():
    outcome = run(LINK | {"queue_packets": 1000})
    assert outcome.throughput_mbps > 0.95 * 12
    assert outcome.delay_p95_ms < 20 + 15


def test_random_loss_hardly_slows_it():
    assert run(LINK | {"loss_rate": 0.05}).throughput_mbps > 0.85 * 12


def test_the_competitive_mode_holds_a_share_beside_cubic():
    shared = LINK | {"competing_flows": 1}
    assert run(shared).throughput_mbps == pytest.approx(12 / 2, rel=0.35)
    assert run(shared, competes=False).throughput_mbps < 12 / 6


def test_the_velocity_follows_a_tenfold_rise_in_rate_within_two_seconds(tmp_path):
    """The window must grow by 360 packets, which takes 7 s at 1 / δ packets a round trip: about 55% of the link."""
    slow, fast = range(1, 10_001), np.repeat(range(10_001, 15_001), 10)
    (tmp_path / "step").write_text("".join(f"{ms}\n" for ms in [*slow, *fast]))
    timeline = run({"trace": str(tmp_path / "step"), "delay_ms": 20, "queue_packets": 500, "duration_s": 15}).timeline
    assert timeline.throughput_mbps[timeline.times_s > 12].mean() > 0.8 * 120


@pytest.mark.parametrize(("scheme", "packet_bytes"), [("copa", 1500), ("copa-pantheon", (1500 + 24) / 2)])
def test_only_pantheons_copa_is_fragmented(scheme, packet_bytes):
    timeline = Sim().run(LINK, scheme, 0).timeline
    assert timeline.received_bytes[-1] / timeline.received_packets[-1] == pytest.approx(packet_bytes, rel=0.01)
