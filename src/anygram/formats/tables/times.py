"""Columns of numbers or times, in any usual spelling, as numbers that sort as they do."""

import datetime
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anygram.errors import InputError
from anygram.formats.tables import arrays
from anygram.formats.tables.rows import Rows
from anygram.symbols import Array

_CLOCK = (
    r"(?i)^(?P<date>.*?)(?:(?:^|T|[\s,_:-]+|\bat )(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*"
    r"(?P<zone>(?:UTC|GMT)?\s*[+-]\d\d?(?::?\d\d)?|[a-z]+(?:/[\w/+-]+)?)?"
    r"(?:\s*[(\[].*[)\]])?(?P<year>\s+\d{4})?)?$"
)
_COMPACT = r"^(\d{4})-?(\d\d)-?(\d\d)[T_ ](\d\d)[.-]?(\d\d)[.-]?(\d\d)", r"\1-\2-\3 \4:\5:\6"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FILLERS = r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|of|at)\b|(?<=\d)(?:st|nd|rd|th)\b"
# Hours east of Greenwich, for the abbreviations that have one usual meaning.
_ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2,
    "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11,
    "NZST": 12, "NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7,
    "PDT": -7, "PST": -8,
}  # fmt: skip
_EXPECTED = "a number or a time, such as 2024-01-31 14:05:00+01:00"
MICROSECONDS = 10**6


def sort_key(rows: Rows, name: str) -> Array:
    column = rows.column(name, "sort")
    rows.check(~arrays.nulls(column), column, name, _EXPECTED)
    kind = column.type
    if pa.types.is_temporal(kind):
        return arrays.to_numpy(column.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
    if pa.types.is_integer(kind):
        return arrays.to_numpy(column)
    if pa.types.is_nested(kind):
        raise InputError(f"{rows.source}: the column {name!r} holds {kind}; it needs {_EXPECTED}")
    text = pc.utf8_trim_whitespace(arrays.as_text(column))
    if 2 * np.count_nonzero(arrays.spells_numbers(text[:1000])) >= len(text[:1000]):
        rows.check(arrays.spells_numbers(text), column, name, "a number, as in the other rows")
        return arrays.to_numpy(arrays.as_numbers(text))
    for iso in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        try:
            text[:1].cast(iso)  # a cast that fails goes on through every row
            return arrays.to_numpy(text.cast(iso).view(pa.int64()))
        except pa.ArrowInvalid:
            pass
    return _spelled_times(rows, name, text)


def _spelled_times(rows: Rows, name: str, text: Any) -> Array:
    """Arrow cuts each time into parts, and Python reads only the distinct dates and zones."""
    tidy = pc.replace_substring_regex(pc.replace_substring_regex(text, r"[\s\pZ]+", " "), *_COMPACT)
    parts = pc.extract_regex(tidy, _CLOCK)

    def number(part: str) -> Array:
        digits = pc.replace_substring(pc.utf8_lpad(parts.field(part), 1, "0"), ",", ".")
        return arrays.to_numpy(digits.cast(pa.float64()))

    def distinct(values: Any) -> tuple[list[str], Array]:
        coded = values.dictionary_encode()
        return coded.dictionary.to_pylist(), arrays.to_numpy(coded.indices)

    hour, minute, second = number("hour"), number("minute"), number("second")
    halves, codes = distinct(pc.utf8_lower(parts.field("half")))
    half = np.array(halves)[codes]
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    dates, codes = distinct(
        pc.binary_join_element_wise(
            parts.field("date"), parts.field("year"), pa.scalar("", text.type)
        )
    )
    readings = [np.array([_day(date, first) for date in dates]) for first in (True, False)]
    # The reading that fails on fewer rows is the one meant, so that a fault is named where it is.
    readings.sort(key=lambda days: np.count_nonzero(np.isnan(days[codes])))
    dated = np.array([bool(date) for date in dates])[codes]
    timed = arrays.to_numpy(pc.binary_length(parts.field("hour"))) > 0
    good = ~np.isnan(readings[0][codes]) & (minute < 60) & (second < 61)
    rows.check(good & np.where(dated, hour <= 24, timed & ~dated.any()), text, name, _EXPECTED)
    ranks = [np.unique(days, return_inverse=True)[1] for days in readings]
    if not np.isnan(readings[1]).any() and not np.array_equal(ranks[0], ranks[1]):
        sure = (readings[0] == readings[1])[codes]
        rows.check(sure, text, name, "the year first, as no row shows if day or month comes first")
    seconds = (readings[0][codes] * 86400 + hour * 3600 + minute * 60).astype(np.int64)
    local = seconds * MICROSECONDS + np.rint(second * MICROSECONDS).astype(np.int64)
    zones, codes = distinct(parts.field("zone"))
    for code, zone in enumerate(zones):
        inside = codes == code
        if not zone and len(zones) > 1:
            rows.check(~inside, text, name, "a time zone, since other rows have one")
        try:
            local[inside] = _in_greenwich(local[inside], zone)
        except pa.ArrowInvalid:
            rows.check(~inside, text, name, "a zone such as +01:00 or Europe/Paris")
    return local


def _in_greenwich(local: Array, zone: str) -> Array:
    if offset := re.search(r"([+-])(\d\d??):?(\d\d)?$", "" if "/" in zone else zone):
        minutes = int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0))
        return local - minutes * 60 * MICROSECONDS
    if not zone or zone.upper() in _ZONES:
        return local - _ZONES.get(zone.upper(), 0) * 3600 * MICROSECONDS
    times = arrays.from_numpy(local).view(pa.timestamp("us"))
    zoned = pc.assume_timezone(times, zone, ambiguous="earliest", nonexistent="earliest")
    return arrays.to_numpy(zoned.view(pa.int64()))


def _day(date: str, day_first: bool) -> float:
    """The number of a day, or NaN. `day_first` decides only what the spelling leaves open."""
    if not date:
        return 0
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date.lower())
    pieces = re.findall(r"\d+|[a-z]+", re.sub(_FILLERS, " ", date))
    numbers = [piece for piece in pieces if piece.isdigit()]
    words = [piece[:3] for piece in pieces if not piece.isdigit()]
    if len(pieces) != 3 or len(words) > 1:
        return np.nan
    if words:
        month = str(_MONTHS.index(words[0]) + 1 if words[0] in _MONTHS else 0)
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    elif day_first or "." in date:
        day, month, year = numbers
    else:
        month, day, year = numbers
    century = 0 if len(year) > 2 else 2000 if int(year) < 69 else 1900  # as POSIX has it
    try:
        return (
            datetime.date(century + int(year), int(month), int(day)) - datetime.date(1970, 1, 1)
        ).days
    except (ValueError, OverflowError):
        return np.nan
