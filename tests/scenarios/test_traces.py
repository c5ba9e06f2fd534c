import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenarios.errors import InputError
from scenarios.network import Network
from scenarios.traces import Trace


@given(st.floats(0.01, 2000))
def test_a_constant_trace_has_its_rate_and_is_even(rate_mbps):
    trace = Trace.constant(rate_mbps)
    lines = [int(line) for line in trace.text().split()]
    assert len(lines) * 12 / lines[-1] == pytest.approx(rate_mbps, rel=0.001)
    assert lines == sorted(lines)
    assert np.ptp(trace.opportunities) <= 1


@given(st.lists(st.integers(0, 500), min_size=2).filter(lambda times: len(set(times)) > 1))
def test_a_trace_keeps_every_opportunity_at_its_time(times):
    trace = Trace.parse("\n".join(map(str, sorted(times))))
    assert sorted(int(line) % max(times) for line in trace.text().split()) == sorted(t % max(times) for t in times)


@given(st.text("0123456789 \n\r.-e,", max_size=40) | st.text(max_size=20))
def test_any_text_is_a_trace_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert Trace.parse(text).mean_rate_mbps > 0


def test_blank_lines_crlf_and_a_byte_order_mark_change_nothing(tmp_path):
    (tmp_path / "t").write_bytes(b"\xef\xbb\xbf1\r\n\r\n2\r\n 4 \r\n\r\n")
    assert Trace.read(tmp_path / "t").opportunities.tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize("text", ["12.5\n", "12 Mbps\n", "12\n", "24\n24\n24\n", "10\n30\n20\n"])
def test_a_rate_is_not_taken_for_timestamps(text):
    with pytest.raises(InputError, match="looks like a rate"):
        Trace.parse(text)


def test_a_queue_in_bandwidth_delay_products():
    assert Network.parse({"rate_mbps": 12, "delay_ms": 25, "queue_bdp": 2}).queue_limit_packets == 100


@pytest.mark.parametrize(
    "wrong",
    [
        {"rate_mbps": 1e6},
        {"duration_s": 1e6},
        {"flows": 1000},
        {"queue_packets": 10**8},
        {"loss_rate": 1},
        {"delay_ms": 2.5},
    ],
)
def test_limits_are_refused_by_name(wrong):
    with pytest.raises(InputError, match=f"^{next(iter(wrong))}: "):
        Network.parse({"rate_mbps": 1, "delay_ms": 1} | wrong)
