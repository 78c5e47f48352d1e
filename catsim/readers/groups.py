"""The people's groups, by the columns that a user names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Ints
from calibration.choices import MAX_GROUPS
from catsim.errors import CatsimError, suggestion
from catsim.readers.cells import is_missing, key, number
from catsim.readers.layout import GROUP
from catsim.readers.sheet import Column, Sheet


class Grouping(NamedTuple):
    """The reference group is first. Somebody whose cell is blank has the number after the last group's."""

    variable: str
    names: list[str]
    of_person: Ints

    def among(self, names: Sequence[str]) -> Bools:
        """Whether each person's group is one of these, however it is spelt."""
        wanted = set(map(_same, names))
        return np.array([_same(name) in wanted for name in self.names] + [False])[self.of_person]


def read_groupings(
    sheet: Sheet,
    columns: list[Column],
    reference: str | None,
    persons: list[str],
    person_of_row: Ints,
) -> list[Grouping]:
    """`reference` serves for each variable that has a group of that name."""
    if reference and not columns:
        raise CatsimError("--reference needs --group")
    groupings = [_grouping(sheet, column, reference, persons, person_of_row) for column in columns]
    if reference and all(_same(grouping.names[0]) != _same(reference) for grouping in groupings):
        names = [name for grouping in groupings for name in grouping.names]
        raise sheet.error(f"no group is named {reference}. {suggestion(reference, names)}")
    return groupings


def heading_of_groups(sheet: Sheet, names: Sequence[str]) -> str | None:
    """That of a column with a usual heading for groups, if it holds these and no others."""
    for column in (column for column in sheet.columns if key(column.name) in GROUP):
        texts = (sheet.texts[code] for code in sheet.different(column))
        if (held := {_same(text) for text in texts if not is_missing(text)}) and held <= set(map(_same, names)):
            return column.name
    return None


def _same(name: str) -> str | float:
    """What the spellings of one group have in common."""
    return " ".join(name.casefold().split()) if np.isnan(value := number(name)) else value


def _grouping(sheet: Sheet, column: Column, reference: str | None, persons: list[str], person_of_row: Ints) -> Grouping:
    cells = sheet.cells(column)
    times = np.bincount(cells)
    spellings: dict[str | float, list[int]] = {}
    for code in sorted(np.flatnonzero(times).tolist(), key=lambda code: -times[code]):
        if not is_missing(text := sheet.texts[code]) or text == "None":  # as in accommodations: None
            spellings.setdefault(_same(text), []).append(code)
    if not 1 <= len(spellings) <= MAX_GROUPS:
        raise sheet.error(f"{column.name} holds {len(spellings):,} groups, not from 1 to the limit of {MAX_GROUPS}")
    first = reference and _same(reference)
    order = sorted(spellings, key=lambda name: (name != first, isinstance(name, str), name))
    group_of_code = np.full(len(times), len(order), np.int32)
    for group, name in enumerate(order):
        group_of_code[spellings[name]] = group
    of_row, of_person = group_of_code[cells], np.full(person_of_row.max() + 1, len(order), np.int32)
    stated = np.flatnonzero(of_row < len(order))[::-1]
    of_person[person_of_row[stated]] = of_row[stated]
    moved = (of_person[person_of_row] != of_row) & (of_row < len(order))
    sheet.refuse(moved, lambda row: f"{persons[person_of_row[row]]} is in two groups of {column.name}")
    return Grouping(column.name, [sheet.texts[spellings[name][0]] for name in order], of_person)
