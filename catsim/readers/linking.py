"""Matching a response file's items to a bank: by name if both have names, or else by entry, or else by order."""

import re
from collections import Counter

import numpy as np

from calibration.arrays import Ints
from catsim.errors import CatsimError, counted, listed
from catsim.readers.banks import Bank
from catsim.readers.cells import MOST_CODES
from catsim.readers.layout import Layout
from catsim.readers.matching import places_by_name, places_by_number, places_in
from catsim.readers.responses import ResponseFile

_DEFAULT_NAME = re.compile(r"I\d{4,}")  # what Winsteps calls an item without a label


def bank_rows(file: ResponseFile, bank: Bank, layout: Layout) -> tuple[Ints, Ints, list[str]]:
    """Each item's row of the bank, or −1 if it is new; the same for those listed there without a value too; and notes.

    As in Winsteps, an extreme item anchors nothing.
    """
    places, notes = _places(file, bank, layout)
    found = places >= 0
    if not found.any():
        raise _unlinked(file, bank, "They share no item.")
    if (lacking := found & (np.isnan(bank.b) | bank.extreme)[places]).any():
        cause = "extreme, deleted or without a value"
        if (lacking == found).all():
            raise _unlinked(file, bank, f"Every item that they share is {cause} in the bank.")
        notes.append(f"Taken as new, being {cause} in the bank: {listed(file.items, lacking)}.")
    held = found & ~lacking
    notes.append(f"Of the items, {held.sum():,} are in the bank and {(~held).sum():,} are new.")
    return np.where(held, places, -1), places, notes


def _places(file: ResponseFile, bank: Bank, layout: Layout) -> tuple[Ints, list[str]]:
    if not bank.names and not bank.entries and _numbers_the_bank(file, len(bank.b)):
        note = "For want of names in the bank, the items that are numbers were matched to its rows."
        return places_in(bank.labels, file.items), [note]
    names = bank.names or [""] * len(bank.b)
    places = places_by_name(names, file.items)
    times = Counter(names)
    if bank.entries and (places < 0).all():
        # Winsteps' own I0001 is no name, nor is a remark that stands on every row.
        is_remark = len(times) == 1 and len(names) > 1
        names = ["" if is_remark or _DEFAULT_NAME.fullmatch(name) else name for name in names]
    if repeated := [item for item in file.items if times[item] > 1]:
        raise bank.sheet.error(f"{times[repeated[0]]} of its items are named {repeated[0]}")
    unnamed = np.array([not name for name in names])
    has_numbers = all(name.isdecimal() for name in names if name) and not unnamed.all()
    if (places < 0).all() and has_numbers and not bank.entries and "ggum" in bank.model:
        return _by_last_number(file, bank), ["The bank's items were matched by the numbers that end the items' names."]
    if (places < 0).all() and not has_numbers and all(map(str.isdecimal, file.items)):
        unnamed[:] = True  # the responses have no names to match
    if not unnamed.any() or (not unnamed.all() and (places < 0).all()):
        return places, []
    by_entry = _by_entry(file, bank, layout)
    if ((places >= 0) & (places != by_entry)).any():
        raise _unlinked(file, bank, "Some of its items have no name, and the others' entries are not their places.")
    note = f"For want of names, items were matched to the bank by {'entry' if bank.entries else 'order'}."
    return np.where((places < 0) & (by_entry >= 0) & unnamed[by_entry], by_entry, places), [note]


def _numbers_the_bank(file: ResponseFile, size: int) -> bool:
    """Whether the items are numbers of the bank's rows, beside named ones, which are then the new."""
    numbers = [int(item) for item in file.items if item.isdecimal()]
    is_in_order = file.is_wide and len(file.items) == size
    return 1 < len(numbers) < len(file.items) and min(numbers) >= 1 and max(numbers) <= size and not is_in_order


def _by_entry(file: ResponseFile, bank: Bank, layout: Layout) -> Ints:
    """An item's entry is its name if all names are numbers, and otherwise its place among the columns of items."""
    entries = bank.entries or [str(row + 1) for row in range(len(bank.b))]
    in_order = [str(place + 1) for place in range(len(file.items))]
    are_numbers = all(map(str.isdecimal, file.items))
    if not bank.entries and len(entries) != len(file.items):
        counts = f"{counted(len(entries), 'item')} against {len(file.items):,}"
        raise _unlinked(file, bank, f"Without names in both they go by order, but it has {counts}.")
    if are_numbers and (bank.entries or set(file.items) == set(in_order)):
        return places_by_number(entries, file.items)
    if not file.is_wide:
        raise _unlinked(file, bank, "A long file gives its items no order, so the bank needs their names.")
    if bank.entries and (dropped := _dropped_before_an_item(file, layout)):
        raise _unlinked(file, bank, f"With {dropped} left out, entries are in doubt, so the bank needs names.")
    return places_by_number(entries, in_order)


def _dropped_before_an_item(file: ResponseFile, layout: Layout) -> str | None:
    """A column that the user left out may or may not have had an entry."""
    sheet, items = file.sheet, set(file.items)
    last = max((place for place, column in enumerate(sheet.columns) if column.name in items), default=0)
    others = {*items, file.person_column, *(grouping.variable for grouping in file.groupings)}
    for column in sheet.columns[:last] if layout.items or layout.drop or file.key else ():
        scores = sheet.numbers[sheet.cells(column)]
        if column.name not in others and np.isin(scores, (0, 1)).any() and len(np.unique(scores)) <= MOST_CODES:
            return column.name
    return None


def _by_last_number(file: ResponseFile, bank: Bank) -> Ints:
    """GGUM2004 knows items only by number, so that `ITEM07` is its item 7."""
    if len({name.rstrip("0123456789") for name in file.items if name[-1].isdecimal()}) > 1:
        raise bank.sheet.error(f"its items are numbers, but those of {file.sheet.path} are not one numbered series")
    return places_by_number(bank.labels, file.items)


def _unlinked(file: ResponseFile, bank: Bank, cause: str) -> CatsimError:
    held, given = bank.labels, file.items
    return bank.sheet.error(
        f"nothing links {file.sheet.path} to this bank. It holds {listed(held, held, 3)}, "
        f"and the responses are to {listed(given, given, 3)}. {cause}"
    )
