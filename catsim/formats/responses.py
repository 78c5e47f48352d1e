"""Response files, checked and numbered."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from calibration import Responses
from calibration.arrays import Bools, Floats, Ints
from catsim.errors import CatsimError, counted, listed, suggestion
from catsim.formats.cells import is_missing, key, number
from catsim.formats.layout import ITEM, PERSON, SCORE, Layout
from catsim.formats.matching import places_in
from catsim.formats.reading import read_sheet
from catsim.formats.shapes import Cells, item_columns, long_cells, unnamed_ids, wide_cells
from catsim.formats.sheet import Column, Sheet

if TYPE_CHECKING:
    from calibration.links import UnlinkedError


class ResponseFile(NamedTuple):
    """`responses.score` holds the codes as written. The reference group is first."""

    sheet: Sheet
    responses: Responses
    rows: Ints  # each response's row of the sheet
    persons: list[str]
    person_column: str | None  # None if the file has no ids, so that persons are numbered by row
    is_wide: bool
    items: list[str]
    groups: list[str]
    group: Ints
    notes: list[str]

    def refuse(self, wrong: Bools, cause: str) -> None:
        """Raise an error about the first response that is `wrong`. `cause` may name {person}, {item} and {score}."""
        if wrong.any():
            r = int(np.flatnonzero(wrong)[self.rows[wrong].argmin()])
            person = self.persons[self.responses.person[r]]
            item = self.items[self.responses.item[r]]
            raise self.sheet.error(cause.format(person=person, item=item, score=self.responses.score[r]), self.rows[r])

    def unlinked(self, error: "UnlinkedError", scale: str | None) -> CatsimError:
        """The error in this file's names. `scale` is what they should be tied to, if not each other."""
        if error.groups is None:
            items = listed(self.items, np.isin(range(len(self.items)), np.asarray(error.items)))
            return self.sheet.error(f"nobody's answers connect {items} to {scale or 'the other items'}")
        names = ", ".join(self.groups[group] for group in error.groups)
        link = f"connects group {names} to {scale or f'the reference group, {self.groups[0]}'}"
        if error.anchor is None:
            return self.sheet.error(f"no anchor item {link}")
        return self.sheet.error(f"only {self.items[error.anchor]} {link}. It takes two anchors to fix the direction.")


def read_responses(path: Path, layout: Layout, highest: int) -> ResponseFile:
    """The responses in a file, whose scores are whole numbers from 0 to `highest`."""
    sheet, notes = read_sheet(path), list[str]()
    missing, scores = _meanings(sheet, layout.missing)
    person = sheet.find("person", PERSON, layout.columns)
    item = sheet.find("item", ITEM, layout.columns)
    score = sheet.find("score", SCORE, layout.columns)
    group = sheet.named(layout.group) if layout.group else None
    if item or "score" in layout.columns:
        person = sheet.require("person", ("person", *PERSON), layout.columns)
        item = sheet.require("item", ITEM, layout.columns)
        score = sheet.require("score", ("score", *SCORE), layout.columns)
        if sum(key(column.name) in SCORE for column in sheet.columns) > 1:
            notes.append(f"Scores were read from {score.name}. For another column, use --column score=NAME.")
        cells = long_cells(sheet, person, item, score, layout, missing, notes)
    else:
        person = person or unnamed_ids(sheet, scores, highest)
        others = [column for column in sheet.columns if column is not person and column is not group]
        cells = wide_cells(sheet, person, item_columns(sheet, others, layout, scores, missing, notes), missing)
    values = scores[cells.codes]
    if (wrong := ~((values >= 0) & (values <= highest) & (values == np.floor(values)))).any():
        r = np.flatnonzero(wrong)[cells.rows[wrong].argmin()]
        raise sheet.error(
            f"{cells.items[cells.item[r]]} has the score {sheet.texts[cells.codes[r]]}, not "
            f"{'0 or 1' if highest == 1 else f'a whole number from 0 to {highest}'}. "
            "Use --missing if that means not administered, or --drop if this is no item.",
            cells.rows[r],
        )
    if not len(values):
        raise sheet.error("there are no responses")
    responses = Responses.long(
        cells.person_of_row[cells.rows], cells.item, values, persons=len(cells.persons), items=len(cells.items)
    )
    if sheet.skipped_rows:
        notes.append(f"Skipped {counted(sheet.skipped_rows, 'empty or summary row')}.")
    silent = responses.by_person == 0
    if silent.any():
        notes.append(f"{counted(silent.sum(), 'person')} gave no response: {listed(cells.persons, silent)}.")
    groups, membership = _groups(sheet, group, layout.reference, cells)
    file = ResponseFile(
        sheet,
        responses,
        cells.rows,
        cells.persons,
        person and person.name,
        not item,
        cells.items,
        groups,
        membership,
        notes,
    )
    if item:
        file.refuse(_repeats(responses), "{person} answered {item} twice")
    return file


def _meanings(sheet: Sheet, missing_codes: Sequence[str]) -> tuple[Bools, Floats]:
    """For each different cell: whether it means not administered, and the score that it stands for."""
    scores = sheet.numbers.astype(np.float32)
    for code, text in enumerate(sheet.texts):
        if 3 < len(text) < 6 and text.lower() in ("true", "false"):
            scores[code] = text.lower() == "true"
    missing = np.array([is_missing(text) or text in missing_codes for text in sheet.texts])
    return missing | np.isin(sheet.numbers, [number(code) for code in missing_codes]), scores


def _groups(sheet: Sheet, column: Column | None, reference: str | None, cells: Cells) -> tuple[list[str], Ints]:
    group = np.zeros(len(cells.persons), np.int32)
    if column is None:
        if reference:
            raise CatsimError("--reference needs --group")
        return ["all"], group
    names, of_row = sheet.labels(column)
    sheet.refuse(np.array([is_missing(name) for name in names])[of_row], lambda row: f"{column.name} is missing")
    group[cells.person_of_row[::-1]] = of_row[::-1]
    moved = group[cells.person_of_row] != of_row
    sheet.refuse(moved, lambda row: f"{cells.persons[cells.person_of_row[row]]} is in two groups")
    order = sorted(range(len(names)), key=lambda g: (np.nan_to_num(number(names[g]), nan=np.inf), names[g].lower()))
    if reference:
        if (first := places_in(names, [reference])[0]) < 0:
            raise sheet.error(f"no group is named {reference}. {suggestion(reference, names)}")
        order.sort(key=lambda g: g != first)
    return [names[g] for g in order], np.argsort(order)[group]


def _repeats(responses: Responses) -> Bools:
    """Which responses repeat an earlier person and item."""
    pairs = responses.person.astype(np.int64) * responses.items + responses.item
    repeats, ordered = np.zeros(len(pairs), bool), np.sort(pairs)
    if (ordered[1:] == ordered[:-1]).any():
        repeats[np.argsort(pairs, kind="stable")[1:]] = ordered[1:] == ordered[:-1]
    return repeats
