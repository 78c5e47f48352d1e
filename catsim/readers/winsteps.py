"""Winsteps' text files as numbered rows under a header, and its anchor files going out."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats
from catsim.errors import CatsimError
from catsim.readers.cells import key, number
from catsim.readers.winsteps_control import Lines, is_comment, is_control
from catsim.readers.winsteps_responses import controlled, fixed_width_reader

Numbered = Iterator[tuple[int, list[str]]]  # the header, then each row with its line's number

ANCHOR_HEADER = ["entry", "measure", "name"]
STATUS_HEADINGS = ("st", "stts", "status")

_MAX_ENTRY = 5_000_000
_DELETED, _ANCHORED_EXTREME = -3, -6
HEADER = re.compile(r'[\s;",]*ENTRY"?([ \t,])[ "]*MEASURE\b', re.IGNORECASE)
_TOUCHING = re.compile(r"(?<=[\d.])(?=-[\d.])")  # a negative number that fills its field follows the last without a gap
_ANCHOR = re.compile(
    r"\s*(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?[ \t]+(?P<measure>[-+−]?[\d.,]+(?:[eE][-+]?\d+)?)"
    r"(?P<further>\s[^;]*|-\d\d\s[^;]*)?(?:;(?P<comment>.*))?"
)
_FEWEST_STATISTICS = 8  # numbers after the measure, in an IFILE or PFILE that was written without headings


class Status(NamedTuple):
    extreme: Bools  # the score was the lowest or highest possible
    unusable: Bools  # there is no measure, or its owner left it out


def status_meaning(status: Floats) -> Status:
    """What the status codes of an IFILE or PFILE say.

    1 is estimated and 2 anchored. 0 and −1 are extreme, and −6 (3 in older versions) is anchored and extreme.
    −2 has no responses, −3 is deleted, −4 and −5 are inestimable, and from −7 down is deselected or deleted for a time.
    """
    extreme = np.isin(status, (0, -1, 3, _ANCHORED_EXTREME))
    return Status(extreme, ~extreme & ~np.isin(status, (1, 2)))


def reader_for(sample: list[str]) -> Callable[[Path, Lines], Numbered] | None:
    """The reader for a file that starts with these lines, if it is one of Winsteps'."""
    filled = [line.rstrip() for line in sample if line.strip()]
    records = [line for line in filled if not is_comment(line)]
    if is_control(records):
        return controlled
    if any(HEADER.match(line) and ";" in filled[0][:2] + line[: line.upper().index("ENTRY")] for line in filled):
        return _measures
    return fixed_width_reader(records) or (_anchors if _are_anchors(records) else None)


def _measures(path: Path, lines: Lines) -> Numbered:
    """An IFILE or PFILE. Columns differ by version, only NAME can hold spaces, and a row may start with a ;."""
    header: list[str] = []
    for line_number, line in lines:
        if not header and (match := HEADER.match(line)):
            separator = match[1]
            header = ["ST" if key(name) in STATUS_HEADINGS else name for name in _fields(line, separator, -1)]
            yield line_number, header
        elif header and (re.match(r'[;\s",]*\d+[\s",]', line) or not is_comment(line)):
            cells = _fields(line, separator, len(header) - 1)
            row = dict(zip(header, cells, strict=False))
            # In older versions −6 is "deselected", and then nothing is counted.
            if number(row.get("ST", "")) == _ANCHORED_EXTREME and number(row.get("COUNT", "")) == 0:
                cells[header.index("ST")] = str(_DELETED)
            yield line_number, cells + [""] * (len(cells) == len(header) - 1 and header[-1].upper() == "NAME")


def _fields(line: str, separator: str, most_cuts: int) -> list[str]:
    line = re.sub(r'^\s*(";"|" ?"|;)?[\s,]*', "", line)
    if separator != " ":
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, quoting=csv.QUOTE_MINIMAL))
    cells = line.split(maxsplit=most_cuts)
    for place in range(most_cuts):
        if place < len(cells) and len(parts := _TOUCHING.split(cells[place], maxsplit=1)) > 1:
            cells[place:] = " ".join([*parts, *cells[place + 1 :]]).split(maxsplit=most_cuts - place)
    return cells


def _are_anchors(records: list[str]) -> bool:
    """Rows of three or more whole numbers are a matrix of scores."""
    if not records or not _ANCHOR.fullmatch(records[0]):
        return False
    return not all(re.fullmatch(r"\s*\d+(\s+(\d+|-\d+|\.|NA)){2,}", line) for line in records)


def _anchors(path: Path, lines: Lines) -> Numbered:
    """An IAFILE or PAFILE: an entry or a range of them, a measure, and perhaps a name. An entry's first value holds."""
    yield 0, ANCHOR_HEADER
    seen, entries = set[int](), 0
    for line_number, line in lines:
        if is_comment(line):
            continue
        place, match = f"{path}, row {line_number}", _ANCHOR.fullmatch(line)
        span = range(int(match["first"]), int(match["last"] or match["first"]) + 1) if match else range(0)
        if not match or not span or (entries := entries + len(span)) > _MAX_ENTRY:
            raise CatsimError(f"{place}: expected an entry, or a range such as 10-13, and a measure as a plain number")
        further = (match["further"] or "").split()
        numbers = next((k for k, word in enumerate(further) if math.isnan(number(word))), len(further))
        if further and further[0][0] in "+-*/" and not numbers:
            raise CatsimError(f"{place}: the measure is an expression. Write its value.")
        name = " ".join(further[numbers:])
        measure = match["measure"]
        if numbers >= _FEWEST_STATISTICS and re.fullmatch(r"-?\d+", further[0]):
            name = re.sub(r"^(\S )?[RSF] (\. )?", "", name)  # an item's grouping, model and recoding
            if status_meaning(np.array(number(further[0]))).unusable:
                continue
        elif numbers and path.suffix.lower() not in (".anc", ".iafile", ".pafile"):
            raise CatsimError(
                f"{place}: there are several numbers, and no headings to say what they are. Add headings, "
                "or, if this is a Winsteps anchor file, give it a name that ends in .anc."
            )
        name = "" if match["last"] else " ".join((match["comment"] or name).split())
        yield from ((line_number, [str(entry), measure, name]) for entry in span if entry not in seen)
        seen.update(span)


def anchor_text(names: Sequence[str], measures: Sequence[float | None]) -> str:
    """An IAFILE, with items numbered in order unless their names are numbers. One without a measure is left out."""
    are_entries = all(re.fullmatch(r"[1-9][0-9]{0,8}", name) for name in names)
    rows = zip(names if are_entries else range(1, len(names) + 1), names, measures, strict=True)
    return "".join(f"{entry}\t{b:.4f}\t; {' '.join(name.split())}\n" for entry, name, b in rows if b is not None)
