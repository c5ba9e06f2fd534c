"""The quick ways through a table give what the full rules give."""

from hypothesis import given
from hypothesis import strategies as st

from scenarios.numerals import parse_number, plain_numbers
from scenarios.tables import Table

NUMERALS = st.from_regex(r" ?[-+]?[0-9]{0,4}([.,][0-9]{0,4}){0,2}(e-?[0-9]{1,3})?", fullmatch=True)


@given(st.lists(NUMERALS | st.floats() | st.integers() | st.booleans() | st.none()), st.sampled_from(",; "))
def test_a_plain_number_is_the_same_whatever_the_tables_decimal_mark(cells, separator):
    for cell, number in plain_numbers(cells, separator).items():
        assert [parse_number(cell, separator, lambda mark=mark: {mark}) for mark in ".,"] == [number, number]


@given(st.lists(st.text(" \t'=-a1", max_size=3), min_size=1))
def test_a_text_does_not_depend_on_the_rest_of_its_column(cells):
    alone, mixed = (Table.load([{"x": cell} for cell in column], []) for column in (cells, [*cells, None]))
    assert alone.texts("x") == mixed.texts("x")[:-1]
    assert alone.distinct_texts("x") == set(alone.texts("x")) - {None}
