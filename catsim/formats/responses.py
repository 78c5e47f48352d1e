"""Response files, long (a row a response) or wide (a row a person)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from calibration import Responses
from calibration.arrays import Bools, Floats, Ints
from catsim.errors import CatsimError, counted, listed, suggestion
from catsim.formats.matching import places_in
from catsim.formats.sheet import Column, Sheet, is_missing, key, number, read_sheet

if TYPE_CHECKING:
    from calibration.links import UnlinkedError

_PEOPLE = ("person", "examinee", "candidate", "student", "respondent", "subject", "participant")
PERSON = ("id", *(f"{word}id" for word in _PEOPLE[1:] + _PEOPLE[:1]), *_PEOPLE, "name", "entry")
ITEM = ("item", "itemid", "itemname", "itemno", "itemcode", "question", "questionid", "statement")
SCORE = ("resp", "score", "correct", "response", "answer", "rating", "value")
ROLES = ("person", "item", "score", "theta", "se", "b", "strand")

# Headings that describe a person, though their values may look like scores.
_NOT_AN_ITEM = re.compile(
    "(is)?(sex|gender|female|male|age|grade|year|date|group|groupname|form|booklet|wave|attempt|school|site|class"
    "|race|ethnicity|ell|language|country|weight|pass|passed|result|theta|se|ability|measure"
    "|(total|sum|raw|mean)(score)?|score)"
)
_MAX_CODES = 12  # a column with more different values is no item


@dataclass(frozen=True)
class Layout:
    """What a user can say about a file that its headings do not."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the heading for a role, such as person or score
    group: str | None = None  # the heading of the people's groups
    reference: str | None = None  # the group that others are set against; by default the first in sorted order
    missing: Sequence[str] = ()  # codes for "not administered", beside blank, NA and .
    items: Sequence[str] = ()  # names or patterns to keep; by default all
    drop: Sequence[str] = ()  # names or patterns to leave out

    def __post_init__(self) -> None:
        for role in self.columns:
            if role not in ROLES:
                raise CatsimError(f"No column has the role {role}. {suggestion(role, ROLES)}")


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


class _Cells(NamedTuple):
    persons: list[str]
    person_of_row: Ints
    items: list[str]
    rows: Ints
    item: Ints
    codes: Ints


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
        cells = _long(sheet, person, item, score, layout, missing, notes)
    else:
        person = person or _unnamed_ids(sheet, scores, highest)
        others = [column for column in sheet.columns if column is not person and column is not group]
        cells = _wide(sheet, person, _item_columns(sheet, others, layout, scores, missing, notes), missing)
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
    silent = np.bincount(responses.person, minlength=responses.persons) == 0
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


def _long(
    sheet: Sheet, person: Column, item: Column, score: Column, layout: Layout, missing: Bools, notes: list[str]
) -> _Cells:
    (persons, person_of_row), (items, item_of_row) = sheet.labels(person), sheet.labels(item)
    rows, codes = sheet.cells_except(score, missing)
    if len(rows) < len(sheet):
        notes.append(f"Skipped {counted(len(sheet) - len(rows), 'row')} without a score.")
    wanted = _wanted(sheet, items, layout)
    if not wanted.all():
        kept = wanted[item_of_row[rows]]
        notes.append(f"Left out {counted(len(rows) - kept.sum(), 'response')} to {listed(items, ~wanted)}, as asked.")
        rows, codes = rows[kept], codes[kept]
    places = np.cumsum(wanted, dtype=np.int32) - 1
    items = [name for name, keep in zip(items, wanted, strict=True) if keep]
    return _Cells(persons, person_of_row, items, rows, places[item_of_row[rows]], codes)


def _wide(sheet: Sheet, person: Column | None, columns: list[Column], missing: Bools) -> _Cells:
    persons = sheet.names(person) if person else [str(row + 1) for row in range(len(sheet))]
    rows, codes = zip(*(sheet.cells_except(column, missing) for column in columns), strict=True)
    item = np.repeat(np.arange(len(columns), dtype=np.int32), [len(part) for part in rows])
    names = [column.name for column in columns]
    return _Cells(
        persons, np.arange(len(sheet), dtype=np.int32), names, np.concatenate(rows), item, np.concatenate(codes)
    )


def _unnamed_ids(sheet: Sheet, scores: Floats, highest: int) -> Column | None:
    """A column of ids under an unusual heading. Its cells cannot all be scores, unless it has no heading."""
    unlike_scores = (
        column
        for column in sheet.columns
        if not _NOT_AN_ITEM.fullmatch(key(column.name))
        and len(column.codes) + 1 >= len(sheet)
        and (column.name == "column 1" or not (scores[sheet.cells(column)] <= min(highest, _MAX_CODES)).all())
    )
    return sheet.id_column(unlike_scores)


def _item_columns(
    sheet: Sheet, columns: list[Column], layout: Layout, scores: Floats, missing: Bools, notes: list[str]
) -> list[Column]:
    def could_be_item(column: Column) -> bool:
        codes = sheet.cells_except(column, missing)[1]
        described = _NOT_AN_ITEM.fullmatch(key(column.name)) or key(column.name) in (*PERSON, "column1")
        mostly_numbers = 2 * np.isnan(scores[codes]).sum() <= len(codes)
        return not described and mostly_numbers and len(np.unique(codes)) <= _MAX_CODES

    names = [column.name for column in columns]
    wanted = _wanted(sheet, names, layout)
    if not layout.items:
        unlikely = wanted & ~np.array([could_be_item(column) for column in columns], bool)
        if unlikely.any():
            notes.append(f"Not read as items: {listed(names, unlikely, most=50)}. To choose, use --items or --drop.")
        wanted &= ~unlikely
    if not wanted.any():
        raise sheet.error("no column holds scores. For a row a response, use --column item=NAME --column score=NAME.")
    return [column for column, keep in zip(columns, wanted, strict=True) if keep]


def _wanted(sheet: Sheet, names: list[str], layout: Layout) -> Bools:
    def matching(patterns: Sequence[str]) -> Bools:
        found = np.zeros(len(names), bool)
        for pattern in patterns:
            matches = [name == pattern or fnmatchcase(name.lower(), pattern.lower()) for name in names]
            if not any(matches):
                raise sheet.error(f"nothing is named {pattern}. {suggestion(pattern, names[:50])}")
            found |= matches
        return found

    return (matching(layout.items) | (not layout.items)) & ~matching(layout.drop)


def _groups(sheet: Sheet, column: Column | None, reference: str | None, cells: _Cells) -> tuple[list[str], Ints]:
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
