"""Telling a repeater's sittings apart. A sitting is an id and an attempt."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Ints
from catsim.readers.cells import key, score
from catsim.readers.layout import ATTEMPT, DATE
from catsim.readers.roles import Evidence, decide, headed, quoted
from catsim.readers.sheet import Column, Sheet

REPEATERS = "If people sat more than once, name the column that tells their sittings apart: --column attempt=NAME."

_PLAINLY_ATTEMPTS = ("attempt", "sitting", "administration", "testevent")
_DAYS_APART = 7  # a sitting may take several days, but not with a break this long
_SERIAL, _SERIAL_ZERO = re.compile(r"([3-5]\d{4})([.,]\d+)?"), datetime(1899, 12, 30)  # a spreadsheet's count of days
_DATE_FORMATS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %m %y",
    "%m %d %y",
    "%d %b %Y",
    "%d %b %y",
    "%b %d %Y",
    "%Y%m%d",
)


class Sittings(NamedTuple):
    ids: list[str]
    attempts: list[str] | None  # None if the file does not number them, and nobody came back
    of_row: Ints
    column: Column | None = None  # that of the attempts, or of the dates that showed them


def find_sittings(
    sheet: Sheet, person: Column, chosen: Mapping[str, str], item: Ints | None = None, dropped: Collection[str] = ()
) -> Sittings:
    """By a column of attempts, or else by long breaks between a person's dates. `item` is that of each row."""
    ids, person_of_row = sheet.labels(person)

    def splits(column: Column) -> bool:
        return sheet.varies_within(column, person_of_row)

    def agree(one: Column, other: Column) -> bool:
        cells = [sheet.cells(column).astype(np.int64) for column in (one, other)]
        both = np.unique(cells[0] * len(sheet.texts) + cells[1], return_inverse=True)[1]
        return len({len(np.unique(codes * len(ids) + person_of_row)) for codes in (*cells, both)}) == 1

    def is_flag(column: Column) -> bool:
        """A 0/1 column such as retest may describe a person or an item, and number no attempts."""
        texts = (sheet.texts[code].lower() for code in sheet.different(column).tolist())
        is_binary = all(score(text) in (0, 1) or text in ("", "y", "n", "yes", "no") for text in texts)
        return is_binary and not key(column.name).startswith(_PLAINLY_ATTEMPTS)

    candidates = [column for column in headed(sheet, ATTEMPT) if column.name not in dropped and column is not person]
    candidates = [c for c in candidates if splits(c) or not (is_flag(c) or 0 in sheet.different(c))]
    found = decide(sheet, "attempt", candidates, chosen, [Evidence("it tells sittings apart", splits)], agree)
    column = found.column if found else None
    dates = [c for c in headed(sheet, DATE) if c.name not in dropped]
    dates = [sheet.named(chosen["date"])] if "date" in chosen else dates
    if column and column is not person:
        if "attempt" not in chosen and is_flag(column) and item is not None and not repeats(person_of_row, item).any():
            raise sheet.error(
                f"{column.name} changes within a person, though nobody answered an item twice. If it tells sittings "
                f"apart, use --column {quoted('attempt=' + column.name)}, and if not, --drop {quoted(column.name)}"
            )
        attempts, attempt_of_row = sheet.labels(column)
    elif column is None and len(ids) < len(sheet) and dates:
        column = dates[0]
        attempt_of_row = _attempts_by_date(sheet, column, person, person_of_row)
        if not attempt_of_row.any():
            return Sittings(ids, None, person_of_row)
        attempts = [str(number + 1) for number in range(attempt_of_row.max() + 1)]
    else:
        return Sittings(ids, None, person_of_row)
    pairs = person_of_row.astype(np.int64) * len(attempts) + attempt_of_row
    _, first, of_row = np.unique(pairs, return_index=True, return_inverse=True)
    rows, place = np.sort(first), np.argsort(np.argsort(first)).astype(np.int32)
    named = [ids[k] for k in person_of_row[rows].tolist()], [attempts[k] for k in attempt_of_row[rows].tolist()]
    return Sittings(*named, place[of_row], column)


def repeats(person: Ints, item: Ints) -> Bools:
    """Which rows repeat an earlier person and item."""
    items = int(item.max()) + 1
    pairs: Ints = person.astype(np.int32 if (int(person.max()) + 1) * items < 2**31 else np.int64)
    pairs = pairs * items + item
    found, ordered = np.zeros(len(pairs), bool), np.sort(pairs)
    if (ordered[1:] == ordered[:-1]).any():
        found[np.argsort(pairs, kind="stable")[1:]] = ordered[1:] == ordered[:-1]
    return found


def _attempts_by_date(sheet: Sheet, date: Column, person: Column, person_of_row: Ints) -> Ints:
    codes, text_of_row = np.unique(sheet.cells(date), return_inverse=True)
    days = list(map(day_of, sheet.texts_of(codes)))
    different, day_of_text = np.unique(days, return_inverse=True)
    visits, visit_of_row = np.unique(
        person_of_row.astype(np.int64) * len(different) + day_of_text[text_of_row], return_inverse=True
    )
    visitor, day = np.divmod(visits, len(different))
    if (np.diff(visitor) > 0).all():
        return np.zeros(len(sheet), int)
    readings = [_attempts(visitor, numbers[day]) for numbers in day_numbers(different.tolist())]
    if not readings or any((reading != readings[0]).any() for reading in readings):
        raise sheet.error(
            f"some people answered on several days, and {date.name} does not show how far apart. Write dates as "
            f"2027-01-31, or use --column attempt=NAME. If each person sat once, use --column attempt={person.name}."
        )
    return readings[0][visit_of_row]


def day_of(text: str) -> str:
    """The three parts of a date, without its time of day."""
    if serial := _SERIAL.fullmatch(text):
        return f"{_SERIAL_ZERO + timedelta(int(serial[1])):%Y %m %d}"
    return " ".join(re.findall(r"\d+|[A-SU-Za-z][a-z]+", text)[:3])


def day_numbers(days: list[str]) -> Iterator[Ints]:
    """Under each spelling that fits every date."""
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            yield np.array([datetime.strptime(day, spelling).toordinal() for day in days])


def _attempts(person: Ints, day: Ints) -> Ints:
    """For each day on which a person answered, how many long breaks they had had by then."""
    order = np.lexsort((day, person))
    breaks = np.cumsum(np.append(0, np.diff(day[order]) >= _DAYS_APART))
    attempts = np.empty(len(day), int)
    attempts[order] = breaks - breaks[np.searchsorted(person[order], person[order])]
    return attempts
