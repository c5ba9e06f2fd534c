import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenarios.conditions import CONDITIONS, ConditionTable
from scenarios.errors import InputError
from scenarios.rows import Rows
from scenarios.tables import Table

CLEAN = {"rate_mbps": [12.5, 100], "delay_ms": [20, 5], "loss_rate": [0.001, 0]}


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return ConditionTable.read(tmp_path / "t.csv").values


@pytest.mark.parametrize(
    "text",
    [
        "rate_mbps,delay_ms,loss_rate\n12.5,20,0.001\n100,5,0",
        "rate_mbps;delay_ms;loss_rate\n12,5;20;0,001\n100;5;0\n",
        "rate_mbps\tdelay_ms\tloss_rate\n12.5\t20\t1e-3\n100\t5.0\t0\n",
        "\ufeffrate_mbps,delay_ms,loss_rate\r\n12.5,20,0.001\r\n100,5,0\r\n",
        " Rate (Mbps) , DELAY_MS ,Loss Rate\n 12.5 , 20 , 0.1% \n100,5,0 %\n",
        "Lab networks, spring\n\nsep=,\nrate_mbps,delay_ms,loss_rate\n\n12.5,20,0.001\n,,\n100,5,0\n\n",
        'note,rate_mbps,delay_ms,loss_rate,,\n"a, b; c","12,5",20,0.001,,\nx,100,5,0,,\n',
    ],
)
def test_files_as_people_save_them_read_as_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('rate_mbps,delay_ms\n"1,000",5\n', "line 2: rate_mbps: '1,000' may be 1000 or a decimal"),
        ("rate_mbps;delay_ms\n1.000;5\n", "may be 1000 or a decimal"),
        ("rate_mbps,delay_ms\n12,5,20\n", "line 2: 3 cells, but the header has 2"),
        ("rate_mbps,delay_ms\n1,2\nfast,3\n", "line 3: rate_mbps: 'fast' is not a number"),
        ("rate_mbps,delay_ms\n50%,3\n", "not a fraction"),
        ("rate_mbps,delay_ms,los_rate\n1,2,0.1\n", "did you mean 'loss_rate'"),
        ("rate_mbps,delay_ms,avg_loss\n1,2,0.1\n", "did you mean 'loss_rate'"),
        ("rate_mbps,Rate_Mbps\n1,2\n", "stands twice"),
        ("rate_mbps,delay_ms\n", "no rows"),
        ("1,2\n3,4\n", "no header line"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_the_rest_of_the_file_settles_a_thousands_mark(tmp_path):
    assert read(tmp_path, "rate_mbps;queue_packets\n2,5;1.000\n")["queue_packets"] == [1000]
    assert read(tmp_path, "rate_mbps;delay_ms\n2,5;1\n1,250;1\n")["rate_mbps"] == [2.5, 1.25]
    assert read(tmp_path, "rate_mbps;loss_rate\n2,5;0.01\n1,250;0\n")["rate_mbps"] == [2.5, 1.25]


def test_text_cannot_become_a_formula(tmp_path):
    Rows({"=head": ["=1+1", "@x", "-2", "-2+3", -4.5, None]}).write(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as stream:
        assert [row[0] for row in csv.reader(stream)] == ["'=head", "'=1+1", "'@x", "-2", "'-2+3", "-4.5", ""]
    assert Table.load(tmp_path / "t.csv", ["head"]).texts("head") == ["=1+1", "@x", "-2", "-2+3", "-4.5"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_numbers_come_back_as_they_were_written(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    Rows({"x": numbers, "y": numbers}).write(path)
    assert Table.load(path, ["x"]).numbers("x") == numbers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"flows\n" + b"1\n" * 2_000_100, "2,000,000 rows"),
        (b"flows" + b",x" * 1000 + b"\n1" + b",1" * 1000, "1,000 columns"),
        (None, "500 MB"),
    ],
    ids=["rows", "columns", "bytes"],
)
def test_a_table_past_a_limit_is_refused(tmp_path, content, message):
    with (tmp_path / "t.csv").open("wb") as stream:
        stream.write(content) if content else stream.truncate(500_000_001)
    with pytest.raises(InputError, match=message):
        Table.load(tmp_path / "t.csv", CONDITIONS)


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(ValueError, match="shorter"):
        Rows({"a": [1, 2], "b": [1]}).write(tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
