"""Logs of a link's rate over time, such as those of the Pensieve, Puffer, FCC and Irish 5G sets."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scenarios import units
from scenarios.clock_times import CLOCK_TIME, seconds_of
from scenarios.errors import InputError, located
from scenarios.log_columns import Column, is_header, time_and_rate
from scenarios.numerals import is_number
from scenarios.tables import Table, column_key
from scenarios.trace_names import Terms, TraceName
from scenarios.traces import MAX_RATE_MBPS
from scenarios.units import split_amount

Floats = NDArray[np.float64]

SHORTEST_LOG_S = 0.001
EPOCH_S = 1e8  # a later time is a Unix time, and not one since the log began
MOST_TIMES_PER_ROW = 0.75  # a log with more different times holds only one series
LINK_COLUMNS = ("session_id", "session", "unit_id", "device_id", "client_id", "trace_id", "trace")
SERIES_NUMBERS = re.compile(r"(.*_)?(id|flow|stream|socket|port)")  # columns whose numbers are names
STATE_COLUMNS = ("state", "status")
IDLE_STATES = ("i", "idle")


@dataclass(frozen=True, eq=False)
class RateLog:
    """Each rate holds from one of `edges_s`, which begin at 0, to the next. The log then repeats."""

    edges_s: Floats
    rates_mbps: Floats
    reading: str = ""  # from which columns, in words
    has_idle_rows: bool = False  # which were left out

    @staticmethod
    def of(lengths_s: Floats, rates_mbps: Floats) -> "RateLog":
        return RateLog(np.concatenate([[0], np.cumsum(lengths_s)]), rates_mbps)

    @staticmethod
    def read(name: TraceName, terms: Terms, *, is_ack: bool = False) -> "RateLog":
        table = _column_with_commas(name, terms) or Table.of_values(name.path, _is_value) or _headed_table(name, terms)
        table = _one_link(table, name, terms)
        time, rate = time_and_rate(table, name, terms, is_ack=is_ack)
        rates_mbps = np.array(table.numbers(rate.header, units.MBPS, rate.unit), float)
        has_rate = ~np.isnan(rates_mbps)
        table, rates_mbps = table.rows(np.flatnonzero(has_rate).tolist()), rates_mbps[has_rate]
        _refuse_impossible_rates(table, rate, rates_mbps)

        order, lengths_s = np.arange(len(table)), np.full(len(table), terms.every_s or 0.0)
        if time and time.holds_lengths:
            lengths_s = _times_s(table, time)
        elif time:
            _refuse_several_series(table, name, time, rate)
            order, lengths_s = _in_order(table, time, rates_mbps)
        is_idle = (_is_idle(table) & (rates_mbps == 0))[order]
        log = RateLog.of(lengths_s[~is_idle], rates_mbps[order][~is_idle])
        if not log.rates_mbps.any():
            raise InputError(f"{table.source}: the rate, {rate.describe()}, is 0 throughout")
        if log.length_s < SHORTEST_LOG_S or lengths_s.min() < 0:
            raise InputError(f"{table.source}: the times must rise, by a millisecond or more in all")
        when = f"time from {time.describe()}" if time else f"a row every {terms.every_s:g} s"
        return replace(log, reading=f"{when}, rate from {rate.describe()}", has_idle_rows=bool(is_idle.any()))

    @property
    def length_s(self) -> float:
        return float(self.edges_s[-1])

    @property
    def digest(self) -> str:
        return hashlib.sha256(np.concatenate([self.edges_s, self.rates_mbps]).astype("<f8").tobytes()).hexdigest()[:16]

    def has_one_row_for(self, from_s: float, duration_s: float) -> bool:
        next_edge_s = self.edges_s[np.searchsorted(self.edges_s, from_s, side="right")]
        return bool(next_edge_s >= from_s + duration_s)

    def megabits_by(self, times_s: Floats) -> Floats:
        """What the link has offered by these times."""
        totals = np.concatenate([[0], np.cumsum(np.diff(self.edges_s) * self.rates_mbps)])
        repetitions, within_s = np.divmod(times_s, self.length_s)
        return np.asarray(repetitions * totals[-1] + np.interp(within_s, self.edges_s, totals))


def _is_value(cell: str) -> bool:
    return is_number(split_amount(cell)[0]) or bool(CLOCK_TIME.fullmatch(cell))


def _column_with_commas(name: TraceName, terms: Terms) -> Table | None:
    """One column of rates such as `2,5`. What stands before the commas is no column of times, since it falls."""
    if terms.every_s is None or terms.rate_column:
        return None
    table = Table.of_values(name.path, _is_value, separators="\t")
    if table is None or len(table.names) > 1:
        return None
    parts = [text.partition(",") for text in table.texts(table.names[0]) if text and _is_value(text)]
    wholes = [int(whole) for whole, comma, _ in parts if comma and whole.isdecimal()]
    may_be_times = len(wholes) == len(parts) and wholes == sorted(wholes) and len(set(wholes)) > 1
    return table if wholes and not may_be_times else None


def _headed_table(name: TraceName, terms: Terms) -> Table:
    named = filter(None, [terms.time_column, terms.rate_column])
    return Table.load(name.path, ["time_s", "rate_mbps", *named], is_header)


def _one_link(table: Table, name: TraceName, terms: Terms) -> Table:
    """The raw files of Puffer and the FCC hold the rows of many links."""
    for column, value in terms.only:
        rows = [row for row, text in enumerate(table.texts(column)) if text == value]
        if not rows:
            raise InputError(f"{table.source}: no row has {column} = {value!r}, and that is no unit such as s or Mbps")
        table = table.rows(rows)
    for column in filter(table.__contains__, LINK_COLUMNS):
        links = list(dict.fromkeys(filter(None, table.texts(column))))
        if len(links) > 1:
            raise InputError(
                f"{table.source}: the rows are of {len(links):,} links, by their {column}; "
                f"choose one, as in {name.with_terms(f'{column}={links[0]}')}"
            )
    return table


def _refuse_several_series(table: Table, name: TraceName, time: Column, rate: Column) -> None:
    """A log may have a row for each direction, interface or flow at each time. Their mean would be no link's rate."""
    times = table.texts(time.header)
    if len(set(times)) > MOST_TIMES_PER_ROW * len(table):
        return
    rows_at_once = max(Counter(times).values())
    for header in table.names:
        if header in (time.header, rate.header) or not column_key(header):
            continue
        labels = table.texts(header)
        series = list(dict.fromkeys(labels))
        tells_rows_apart = len(series) == rows_at_once and len(set(zip(times, labels, strict=True))) == len(table)
        if tells_rows_apart and (SERIES_NUMBERS.fullmatch(column_key(header)) or not table.is_numeric(header)):
            raise InputError(
                f"{table.source}: each time has a row for each {header}; "
                f"choose one, as in {name.with_terms(f'{column_key(header)}={series[0]}')}"
            )


def _refuse_impossible_rates(table: Table, rate: Column, rates_mbps: Floats) -> None:
    is_impossible = (rates_mbps < 0) | (rates_mbps > MAX_RATE_MBPS)
    if is_impossible.any():
        row = int(is_impossible.argmax())
        raise InputError(
            f"{table.place(row)}: the rate, {rate.describe()}, is {rates_mbps[row]:,.10g} Mbit/s; "
            f"it must be from 0 to {MAX_RATE_MBPS:,}"
        )


def _times_s(table: Table, time: Column) -> Floats:
    texts = [text or "" for text in table.texts(time.header)]
    if CLOCK_TIME.fullmatch(texts[0]):
        clock_times = [CLOCK_TIME.fullmatch(text) for text in texts]
        if None in clock_times:
            row = clock_times.index(None)
            raise InputError(f"{table.place(row)}: {texts[row][:40]!r} is not a time like {texts[0]!r}")
        with located(table.source):
            return seconds_of([*filter(None, clock_times)])
    times_s = table.numbers(time.header, units.SECONDS, time.unit)
    if None in times_s:
        raise InputError(f"{table.place(times_s.index(None))}: the row has a rate, but no time")
    return np.array(times_s)


def _in_order(table: Table, time: Column, rates_mbps: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The rows by time, and how long each lasts: until the next time, and the last as long as most do.

    Rows of one time share its interval, as those of a logger with a coarse clock do. But where the first of them
    always ends the rate before, they are the corners of a step, and the last has all of it.
    """
    times_s = _times_s(table, time)
    is_absolute = times_s.min() > EPOCH_S or CLOCK_TIME.fullmatch(table.texts(time.header)[0] or "")
    falls = np.flatnonzero(np.diff(times_s) < 0)
    if len(falls) and not is_absolute and (np.diff(times_s) > 0).any():
        raise InputError(
            f"{table.place(falls[0] + 1)}: the time is below the one before (it is read from {time.describe()}); "
            "give each log its own file"
        )
    order = np.argsort(times_s, kind="stable")
    distinct_s, firsts, counts = np.unique(times_s[order], return_index=True, return_counts=True)
    if len(distinct_s) < 2:
        raise InputError(
            f"{table.source}: a rate log needs two or more times, and {time.describe()} has one; "
            "for a constant link, set rate_mbps"
        )
    steps_s = np.diff(distinct_s)
    steps_s = np.append(steps_s, np.median(steps_s))

    corners, rates_mbps = firsts[counts > 1], rates_mbps[order]
    if counts.max() == 2 and corners.all() and (rates_mbps[corners] == rates_mbps[corners - 1]).all():
        return order[firsts + counts - 1], steps_s
    return order, np.repeat(steps_s / counts, counts)


def _is_idle(table: Table) -> NDArray[np.bool_]:
    """While nothing is being fetched, a rate of 0 says nothing about the link."""
    column = next(filter(table.__contains__, STATE_COLUMNS), None)
    if column is None:
        return np.zeros(len(table), bool)
    return np.array([str(state).lower() in IDLE_STATES for state in table.texts(column)])
