"""Answer keys: in a file of their own, in a row of a wide file, or in a column of a long one."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np

from calibration.arrays import Ints
from calibration.choices import MAX_CATEGORIES, ModelName
from catsim.errors import CatsimError, listed, suggestion
from catsim.readers.cells import MOST_CODES, is_missing, key, number
from catsim.readers.item_columns import is_background, series_of
from catsim.readers.layout import ITEM, KEY, PERSON
from catsim.readers.matching import places_by_name
from catsim.readers.reading import read_sheet
from catsim.readers.roles import Line, Role, decide, headed, lines
from catsim.readers.sheet import Column, Data, Sheet

Label = str | float  # what the spellings of one option have in common

_MODELS = [name for name in get_args(ModelName) if name != "ggum"]
_WITH_STEPS = ("pcm", "gpcm", "grm")
_CREDIT = re.compile(r"(.*\S)\s*=\s*(-?[\d.,]+)")
_NAMES = (*ITEM, "name", "id", "label")


class Entry(NamedTuple):
    """One item of a key."""

    name: str
    written: str  # such as A|C; blank for an item that comes scored
    points: dict[Label, int]
    model: str  # blank if it is the command's
    further: dict[str, str]  # its other cells, by heading
    place: str  # the file and row, for messages

    @property
    def top(self) -> int:
        return max(self.points.values(), default=0)

    @property
    def has_steps(self) -> bool:
        return self.model in _WITH_STEPS


class Key(NamedTuple):
    source: str
    entries: list[Entry]
    reading: Sequence[Line] = ()
    of_bank: Sequence[Entry] = ()  # a bank's own keys, which serve for items that have no entry

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @property
    def written(self) -> list[str]:
        return [entry.written for entry in self.entries]

    def of_items(self, items: Sequence[str]) -> list[Entry | None]:
        found: list[Entry | None] = [None] * len(items)
        for entries in filter(None, (self.of_bank, self.entries)):
            places = places_by_name([entry.name for entry in entries], list(items)).tolist()
            found = [entries[place] if place >= 0 else other for place, other in zip(places, found, strict=True)]
        return found

    def overruled(self) -> list[str]:
        """The bank's items whose keys are other than these."""
        own = self._replace(of_bank=()).of_items([entry.name for entry in self.of_bank])
        return [old.name for old, new in zip(self.of_bank, own, strict=True) if new and new.points != old.points]

    def unshared(self, sheet: Sheet, items: list[str]) -> CatsimError:
        held, given = listed(self.names, self.names, 3), listed(items, items, 3)
        return CatsimError(f"{self.source}: it shares no item with {sheet}. It has {held}, and that has {given}.")


def label_of(text: str) -> Label:
    """`b` is `B`, and `2.0` is `2`."""
    return " ".join(text.upper().split()) if math.isnan(value := number(text)) else value


def read_key(path: Data, item_heading: str | None = None) -> Key:
    """A row an item: its name, its key, perhaps its model, and any other columns."""
    sheet = read_sheet(path)
    names = headed(sheet, dict.fromkeys([key(item_heading or "item"), *_NAMES]))
    keys = decide(sheet, "key", headed(sheet, (*KEY, "answer"))[:1], {})
    if not names or not keys:
        there = ", ".join(column.name for column in sheet.columns[:12])
        raise sheet.error(f"a key needs the columns item and key, with a row for each item; there are {there}")
    model = decide(sheet, "model", headed(sheet, ("model", "irtmodel", "itemmodel"))[:1], {})
    roles = [Role("item", names[0], "its heading"), keys, *filter(None, [model])]
    others = [column for column in sheet.columns if all(column is not role.column for role in roles)]
    further = {column.name: sheet.strings(column) for column in others}
    models = sheet.strings(model.column) if model else [""] * len(sheet)
    entries = [
        _entry(name, written, _place(sheet, row), models[row], {head: cells[row] for head, cells in further.items()})
        for row, (name, written) in enumerate(zip(sheet.names(names[0]), sheet.strings(keys.column), strict=True))
    ]
    roles += [Role("further", column, "kept for the bank") for column in others]
    return Key(str(sheet), entries, [*lines(sheet, roles), Line(str(sheet), None, "items", len(entries), None)])


def keys_in_bank(bank: Sheet) -> list[Entry]:
    """A bank that took in items from a key has kept their keys."""
    names, keys = headed(bank, (*_NAMES, "column1")), headed(bank, ["key"])
    if not names or not keys:
        return []
    rows = enumerate(zip(bank.strings(names[0]), bank.strings(keys[0]), strict=True))
    return [_entry(name, written, _place(bank, row)) for row, (name, written) in rows if not is_missing(written)]


def keys_in_columns(names: Sequence[str], columns: Mapping[str, Sequence[str]], called: str) -> list[Entry]:
    """The same for a bank that has been read, from its further columns."""
    written = next((cells for heading, cells in columns.items() if key(heading) == "key"), ())
    return [_entry(name, text, called) for name, text in zip(names, written, strict=False) if not is_missing(text)]


def key_in_row(sheet: Sheet, person: str | None, others: Collection[str]) -> tuple[Sheet, Key | None]:
    """A wide file without its row named KEY, and that row. The columns named in `others` hold no items."""
    ids = [sheet.named(person)] if person else [*headed(sheet, PERSON), sheet.columns[0]]
    rows = sorted({row for column in ids for row in _rows_named_key(sheet, column).tolist()})
    for row in () if sheet.is_declared else rows:
        columns = [c for c in sheet.columns if c not in ids[: max(len(ids) - 1, 1)] and c.name not in others]
        cells = _keys_in_row(sheet, row, columns)
        if cells and (row == 0 or 2 * sum(math.isnan(number(text)) for text in cells.values()) > len(cells)):
            entries = [_entry(name, written, _place(sheet, row)) for name, written in cells.items()]
            for other in rows[rows.index(row) + 1 :]:
                if any(sheet.cells(column)[other] == sheet.cells(column)[row] for column in ids[:-1] or ids):
                    raise sheet.error("this is a second key. Write an item's keys in one cell, as A|C.", other)
            if len(sheet) == 1:
                raise sheet.error("there are no responses under the key")
            return sheet.without(np.arange(len(sheet)) == row, "the key"), Key("the key row", entries)
    return sheet, None


def key_in_column(sheet: Sheet, column: Column, items: list[str], item_of_row: Ints) -> Key:
    """A long file that gives the item's key in every row."""
    rows = np.zeros(len(items), int)
    rows[item_of_row] = np.arange(len(sheet))
    cells = zip(items, sheet.strings(column, rows), rows.tolist(), strict=True)
    return Key(f"the column {column.name}", [_entry(name, text, _place(sheet, row)) for name, text, row in cells])


def _keys_in_row(sheet: Sheet, row: int, columns: Sequence[Column]) -> dict[str, str]:
    """The row may also have a total or a remark, so a column outside any series must hold a few options."""
    cells = {column: sheet.strings(column, slice(row, row + 1))[0] for column in columns if not is_background(column)}
    cells = {column: text for column, text in cells.items() if not is_missing(text) and key(text) not in KEY}
    series = Counter(series_of(column.name) for column in cells)
    keys = {label_of(part.partition("=")[0]) for text in cells.values() for part in text.split("|")}

    def holds_options(column: Column) -> bool:
        chosen = set(map(label_of, filter(None, sheet.texts_of(np.unique(np.delete(sheet.cells(column), row))))))
        return 1 + (len(sheet) > MOST_CODES) <= len(chosen) <= MOST_CODES and bool(chosen & keys)

    return {c.name: text for c, text in cells.items() if series[series_of(c.name)] > 1 or holds_options(c)}


def _rows_named_key(sheet: Sheet, column: Column) -> Ints:
    codes = sheet.different(column).tolist()
    named = [code for code in codes if (text := sheet.texts[code])[:1] in "KkAaCc" and key(text) in KEY]
    return np.flatnonzero(np.isin(sheet.cells(column), named))


def _place(sheet: Sheet, row: int) -> str:
    return f"{sheet}, row {sheet.row_numbers[row]}"


def _entry(name: str, written: str, place: str, model: str = "", further: dict[str, str] | None = None) -> Entry:
    """`A|C` gives a point for either, and `A=2|C=1` partial credit."""
    written, model = ("" if is_missing(text) else text for text in (written, model))
    points: dict[Label, int] = {}
    for part in written.split("|") if written else ():
        option, earned = (match[1], number(match[2])) if (match := _CREDIT.fullmatch(part.strip())) else (part, 1)
        if not option.strip() or option.strip().endswith("=") or label_of(option) in points:
            raise CatsimError(f"{place}: {name} has the key {written}. Write keys as A, or A|C, or A=2|C=1.")
        if earned not in range(MAX_CATEGORIES):
            raise CatsimError(f"{place}: {name} has the key {written}, but points are whole numbers from 0 to 9")
        points[label_of(option)] = int(earned)
    entry = Entry(name, written, points, {"1pl": "rasch"}.get(key(model), key(model)), further or {}, place)
    if points and (lacking := set(range(1, max(entry.top, 1) + 1)) - set(points.values())):
        raise CatsimError(f"{place}: {name} has the key {written}, under which no option earns {min(lacking)}")
    if model and entry.model not in _MODELS:
        raise CatsimError(f"{place}: {name} has the model {model}. {suggestion(model, _MODELS)}")
    if model and entry.top > 1 and not entry.has_steps:
        raise CatsimError(f"{place}: {name} has partial credit, so its model must be pcm, gpcm or grm, not {model}")
    return entry
