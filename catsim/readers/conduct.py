"""What a response file shows of how its sittings went: when, at which attempt, and how fast."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.arrays import Bools, Floats, Ints
from catsim.readers.cells import is_missing, key, number, score
from catsim.readers.layout import ATTEMPT, DATE, SECONDS, STARTS
from catsim.readers.roles import Role, decide, first_cells, headed, quoted
from catsim.readers.shapes import Cells
from catsim.readers.sheet import Column, Sheet
from catsim.readers.sittings import day_numbers, day_of

Dates = NDArray[np.datetime64]

_COUNTED = re.compile("(is)?(attempt|retake|retest|repeat|repeater)(no|nr|num|number)?")  # and not named, as waves are
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_MILLISECONDS = re.compile(r"(?i:(\b|_)(ms|msec)\b|millis)|[a-z]Ms$")
_LONGEST = 900  # seconds; a typical response that takes longer is in another unit
SEVERAL_DAYS = "Answers on several days"
_EPOCH = 719_163  # the ordinal of 1 January 1970


class Conduct(NamedTuple):
    """`person` to `seconds` have an entry for each item put before somebody: the responses first, in their order."""

    dates: Dates | None  # of each sitting
    is_repeat: Bools | None
    person: Ints
    item: Ints  # −1 for one that the user left out
    is_answered: Bools
    seconds: Floats | None  # NaN where blank
    is_spread: Bools  # by sitting: it is dated on more than one day


def read_conduct(
    cells: Cells, chosen: Mapping[str, str], free: Sequence[Column], needs_seconds: bool
) -> tuple[Conduct, list[Role], list[str]]:
    """With the roles of the `free` columns that it takes, and notes."""
    sheet, sittings = cells.scores.sheet, cells.sittings
    roles, notes = list[Role](), list[str]()
    first_row = np.zeros(len(sittings.ids), int)
    if len(sittings.of_row) == len(sheet) and not any(role.name == "count" for role in cells.roles):
        first_row[sittings.of_row[::-1]] = np.arange(len(sheet))[::-1]
    else:
        first_row = sittings.of_row

    is_spread = np.zeros(len(first_row), bool)
    dates, dated = None, [column for column in headed(sheet, (*DATE, *STARTS)) if column in free]
    if date := decide(sheet, "date", dated[:1], chosen):
        dates, doubt = _dates(sheet, date.column, first_row)
        if doubt and "date" in chosen:
            raise sheet.error(doubt)
        notes += [f"Dates were not used: {doubt}"] if doubt else []
        roles += [] if doubt else [date]
        if dates is not None and cells.by_row:
            last_row = np.zeros_like(first_row)
            last_row[sittings.of_row] = np.arange(len(sheet))
            ends = _dates(sheet, date.column, np.append(first_row, last_row))[0]
            is_spread = is_spread if ends is None else abs(ends[len(dates) :] - dates) > np.timedelta64(0, "D")
        if is_spread.any():
            notes.append(
                f"{SEVERAL_DAYS} less than a week apart were taken as one sitting ({is_spread.sum():,} or more). "
                "If they were retakes, add a column that numbers the attempts."
            )

    numbered = [column for column in free if _COUNTED.fullmatch(key(column.name)) or key(column.name) in ATTEMPT]
    attempt = sittings.column or next(iter(numbered), None)
    is_repeat = None
    if attempt or dates is not None or "attempt" in chosen:
        is_repeat = _later_sittings(sittings.ids, sittings.attempts, dates)
    if attempt and not sittings.column:
        roles.append(Role("attempt", attempt, "its heading"))
    if attempt and (said := _said_to_repeat(attempt.name, sheet.strings(attempt, first_row), chosen)) is not None:
        is_repeat = said | (is_repeat if is_repeat is not None and attempt is not sittings.column else False)
    elif attempt and _COUNTED.fullmatch(key(attempt.name)) and is_repeat is not None and not is_repeat.any():
        is_repeat = None if len(sheet.different(attempt)) > 1 else is_repeat  # it tells of repeats, but unreadably

    person, item, rows = cells.person, cells.item, cells.rows
    is_answered = np.ones(len(rows), bool)
    if cells.by_row:
        others = np.ones(len(sheet), bool)
        others[rows] = False
        rows = np.append(rows, np.flatnonzero(others))
        person, item, is_answered = sittings.of_row[rows], cells.by_row.item[rows], cells.by_row.is_answered[rows]
    seconds = None
    if needs_seconds or "seconds" in chosen:
        seconds, timed = (_long_seconds if cells.by_row else _wide_seconds)(cells, chosen, free, rows)
        roles += timed
    return Conduct(dates, is_repeat, person, item, is_answered, seconds, is_spread), roles, notes


def _dates(sheet: Sheet, column: Column, rows: Ints) -> tuple[Dates | None, str | None]:
    """The day in each of these rows, or else why there is none."""
    codes, text_of_row = np.unique(sheet.cells(column)[rows], return_inverse=True)
    texts = ["" if is_missing(text) else day_of(text) or text for text in sheet.texts_of(codes)]
    days, day_of_text = np.unique(texts, return_inverse=True)
    readings = list(day_numbers(days[days != ""].tolist()))
    if not readings or not len(readings[0]) or any((reading != readings[0]).any() for reading in readings):
        cause = "could have the day or the month first" if readings and len(readings[0]) else "holds something else"
        return None, f"{column.name} ({first_cells(sheet, column)}) {cause}. Write dates as 2027-01-31."
    dates = np.full(len(days), np.datetime64("NaT"), "datetime64[D]")
    dates[days != ""] = (readings[0] - _EPOCH).astype("datetime64[D]")
    return dates[day_of_text][text_of_row], None


def _later_sittings(ids: list[str], attempts: list[str] | None, dates: Dates | None) -> Bools:
    """All but each person's first in the file: by date, then by the attempt's number, and then by order."""
    person = np.unique(ids, return_inverse=True)[1]
    numbers = np.array([number(attempt) for attempt in attempts]) if attempts else np.zeros(len(ids))
    order = np.lexsort((numbers, np.zeros(len(ids)) if dates is None else dates, person))
    is_later = np.zeros(len(ids), bool)
    is_later[order[1:]] = np.diff(person[order]) == 0
    return is_later


def _said_to_repeat(heading: str, texts: list[str], chosen: Mapping[str, str]) -> Bools | None:
    """A column that counts attempts, from 0 or 1, or marks repeaters, also tells of sittings before the file's."""
    meaning = {text: {"y": 1, "yes": 1, "n": 0, "no": 0, "": 0}.get(text.lower(), score(text)) for text in set(texts)}
    values = np.array([meaning[text] for text in texts], float)
    is_counted = bool(_COUNTED.fullmatch(key(heading)))
    if (
        not (is_counted or ("attempt" in chosen and key(heading) not in ATTEMPT))
        or not np.isin(values, range(100)).all()
    ):
        return None
    is_flag = key(heading).removeprefix("is").startswith("re") and values.max() == 1
    from_zero = is_flag or any(value == 0 and text for text, value in meaning.items())
    if from_zero and not is_flag and (values == 0).sum() < (values == 1).sum():  # fewer first attempts than second
        return None
    return np.asarray(values > (0 if from_zero else 1))


def _long_seconds(
    cells: Cells, chosen: Mapping[str, str], free: Sequence[Column], rows: Ints
) -> tuple[Floats | None, list[Role]]:
    sheet = cells.scores.sheet
    timed = [c for c in free if re.sub("(in)?(ms|msec|milliseconds|secs?|seconds|s)$", "", key(c.name)) in SECONDS]
    timed = [column for column in timed if key(column.name) not in ("time", "ms")] or timed
    timed = [column for column in timed if sheet.varies_within(column, cells.sittings.of_row)]  # no sitting's total
    if role := decide(sheet, "seconds", timed, chosen):
        return _seconds(sheet, role.column)[rows], [role]
    return None, []


def _wide_seconds(
    cells: Cells, chosen: Mapping[str, str], free: Sequence[Column], rows: Ints
) -> tuple[Floats | None, list[Role]]:
    """Each item has a column of its own, such as Q1_seconds. In a pattern, * stands for the item."""
    sheet, by_name = cells.scores.sheet, {key(column.name): column for column in free}
    words = [word + unit for word in filter(None, SECONDS) for unit in ("", "ms")] + ["seconds", "secs", "sec", "ms"]
    patterns = [chosen["seconds"]] if "seconds" in chosen else [p for w in words for p in (f"*{w}", f"{w}*")]
    for pattern in patterns:
        columns = [by_name.get(key(pattern.replace("*", item))) for item in cells.items] if "*" in pattern else []
        if any(columns):
            seconds, ends = np.full(len(rows), np.nan), np.searchsorted(cells.item, np.arange(len(columns) + 1))
            for column, start, end in zip(columns, ends, ends[1:], strict=False):
                if column:
                    seconds[start:end] = _seconds(sheet, column)[rows[start:end]]
            return seconds, [Role("seconds", column, "named after an item") for column in filter(None, columns)]
    if "seconds" in chosen:
        raise sheet.error(
            f"no item has a column named {chosen['seconds']}. With a row a person, let * stand for the item's name, "
            f"as in --column {quoted('seconds=*_time')}"
        )
    return None, []


def _seconds(sheet: Sheet, column: Column) -> Floats:
    """From numbers, or from a clock's 1:05. A heading may say that they are milliseconds."""
    codes, different = sheet.cells(column), sheet.different(column)
    values, texts = np.zeros(len(sheet.texts)), sheet.texts_of(different)
    values[different] = [np.nan if is_missing(text) else _duration(text) for text in texts]
    seconds = values[codes] / (1000 if _MILLISECONDS.search(column.name) else 1)
    sheet.refuse(
        seconds < 0, lambda row: f"{column.name} is {sheet.texts[codes[row]]}, not a time. Leave it blank if unknown."
    )
    if len(known := seconds[seconds > 0][:100_000]) and (usual := np.median(known)) > _LONGEST:
        raise sheet.error(
            f"{column.name} is typically {usual:,.0f}, which is too long for a response in seconds. If it is in "
            f"milliseconds, head it {column.name}_ms, and otherwise name another with --column seconds=NAME."
        )
    return np.asarray(seconds)


def _duration(text: str) -> float:
    """−1 for a cell that is none."""
    if ":" in text and (clock := _CLOCK.fullmatch(text)):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + number(clock[3])
    return value if (value := number(text)) == value else -1
