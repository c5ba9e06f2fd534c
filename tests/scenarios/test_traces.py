import bz2
import contextlib
import gzip
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenarios.errors import InputError
from scenarios.network import Network
from scenarios.traces import Trace
from tests.helpers import DATA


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


@pytest.mark.parametrize("text", ["12.5\n", "12 Mbps\n", "12\n", "10\n30\n20\n"])
def test_a_rate_is_not_taken_for_timestamps(text):
    with pytest.raises(InputError, match="looks like a rate"):
        Trace.parse(text)


@pytest.mark.parametrize(("name", "rate_mbps"), [("six-every-150.trace", 0.48), ("slow-acks.trace", 0.03)])
def test_the_forms_of_pantheons_policers(name, rate_mbps):
    assert Trace.read(DATA / "cases/traces" / name).mean_rate_mbps == pytest.approx(rate_mbps)


@pytest.mark.parametrize(
    ("name", "text", "rate_mbps"),
    [
        ("a", "24\n24\n24\n", 1.5),
        ("a", "1", 12),
        ("0.12mbps.trace", "100\n", 0.12),
        ("one-every-100.trace", "100\n", 0.12),
        ("12mbps.trace", "12\n" * 12, 12),
        ("a", "+1\n+2\n", 12),
        ("a", "0\n0\n4\n", 9),
    ],
)
def test_what_mahimahi_accepts_has_its_rate(name, text, rate_mbps):
    assert Trace.parse(text, name).mean_rate_mbps == pytest.approx(rate_mbps)


@pytest.mark.parametrize(("name", "text"), [("50mbps.trace", "50\n" * 60), ("link_1Mbit.up", "1\n" * 60)])
def test_a_name_can_show_that_the_lines_are_rates(name, text):
    with pytest.raises(InputError, match="looks like a rate"):
        Trace.parse(text, name)


def test_a_trace_may_be_longer_than_any_run_but_must_start_within_one():
    assert Trace.parse("5\n9\n86400000\n").timestamps_ms[:2].tolist() == [5, 9]
    with pytest.raises(InputError, match="count from 0"):
        Trace.parse("1700000000000\n1700000000004\n")


@pytest.mark.parametrize(("kind", "module"), [("gzip", gzip), ("bzip2", bz2), ("xz", lzma), ("zip", zipfile)])
def test_a_compressed_trace_is_refused_as_that(tmp_path, kind, module):
    path, text = tmp_path / "link.trace", Trace.constant(5).text()
    if module is zipfile:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("link", text)
    else:
        path.write_bytes(module.compress(text.encode()))
    with pytest.raises(InputError, match=rf"compressed \({kind}\); unpack"):
        Trace.read(path)


@given(st.floats(0.01, 2000))
def test_a_link_is_constant_until_it_has_an_outage(rate_mbps):
    trace = Trace.constant(rate_mbps)
    assert trace.is_constant
    assert not Trace(np.append(np.tile(trace.opportunities, 2), [0] * 50)).is_constant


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
