"""Everything that a calibration reads, behind one call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from catsim.errors import listed
from catsim.readers.abilities import possible_ids, read_persons
from catsim.readers.bank_shapes import read_bank_sheet
from catsim.readers.banks import Bank, Metric, read_bank_of
from catsim.readers.ids import Ids
from catsim.readers.joining import Persons, match_abilities
from catsim.readers.keys import keys_in_bank, keys_in_columns, read_key
from catsim.readers.layout import Layout
from catsim.readers.linking import bank_rows
from catsim.readers.reading import Given, as_data, read_sheet
from catsim.readers.responses import ResponseFile, Wanted, read_responses
from catsim.readers.roles import Line, lines
from catsim.readers.scale import LOGITS, Scale
from catsim.readers.shapes import Others
from catsim.readers.sheet import Data, Sheet
from catsim.readers.winsteps_steps import with_steps
from catsim.tables.table import Table

GivenBank = Given | Bank | tuple[Given, str | PathLike[str]]  # or a Winsteps IFILE with its SFILE

OTHER_KEYS = "The key and the bank differ"


class Inputs(NamedTuple):
    file: ResponseFile  # the numbered responses, with the names of the people and items, and the groupings
    abilities: Persons | None
    bank: Bank | None
    bank_row: Ints  # for each item; −1 for a new one
    reading: Table
    notes: tuple[str, ...]
    listed_row: Ints  # as `bank_row`, but also for a new item that the bank lists without a value
    bank_files: Sequence[Data]  # the bank, and any SFILE
    chosen: Mapping[str, str]  # the columns that the user named
    files: Sequence[Path] = ()  # all that were read, which no result may overwrite

    def banked(self, values: Floats) -> Floats:
        """One of the bank's arrays in the order of the file's items, with NaN for new ones."""
        return np.where(self.bank_row >= 0, values[self.bank_row].T, np.nan).T


def read_inputs(
    responses: Given,
    layout: Layout | None = None,
    *,
    model: str,
    persons: Given | None = None,
    bank: GivenBank | None = None,
    key: Given | None = None,
    scale: Scale = LOGITS,
    metric: Metric = "logistic",
    wanted: Wanted = "scores",
    judge: Callable[[ResponseFile, Bools], ResponseFile] | None = None,
) -> Inputs:
    """Read the files, each in the light of the others, and match them. `model` is that of the new items.

    `judge` is told which items are new, and leaves the responses that count, whose people then need abilities.
    """
    layout, highest = layout or Layout(), 1 if model == "rasch" else 99
    sheet = read_sheet(as_data(responses, "responses"))  # first, while most memory is free
    of_persons = None if persons is None else read_sheet(as_data(persons, "persons"))
    known = bank if isinstance(bank, Bank) else None
    parts = [] if bank is None or isinstance(bank, Bank) else bank if isinstance(bank, tuple) else [bank]
    bank_files = [as_data(part, "bank") for part in parts]
    of_bank = read_bank_files(bank_files) if bank_files else None
    answers = None if key is None else read_key(as_data(key, "key"), layout.columns.get("item"))
    if answers and of_bank:
        answers = answers._replace(of_bank=keys_in_bank(of_bank))
    elif answers and known:
        answers = answers._replace(of_bank=keys_in_columns(known.labels, known.further, str(known.sheet)))
    ids = [Ids(of_persons, column) for column in possible_ids(of_persons, layout.columns)] if of_persons else []
    names = _possible_names(of_bank) if of_bank else {name.casefold() for name in known.labels} if known else ()
    file = read_responses(sheet, layout, highest, Others(ids, names, answers), model != "ggum", wanted)
    sheet, reading, notes = file.sheet, [*answers.reading] if answers else [], list[str]()

    bank_row = listed_row = np.full(len(file.items), -1)
    if of_bank:
        known = read_bank_of(model, of_bank, layout.columns, scale, file.items, metric)
        reading += [*lines(known.sheet, known.roles), Line(str(of_bank), None, "items", len(known.b), None)]
    if known:
        bank_row, listed_row, notes = bank_rows(file, known, layout)
    if answers and answers.of_bank and (differing := answers.overruled()):
        names_differing = listed(differing, differing)
        notes.append(f"{OTHER_KEYS} for {names_differing}. The key's were used, and the bank's are left as they were.")
    if judge:
        file = judge(file, bank_row < 0)
    abilities = None
    if of_persons:
        ids = [Ids(sheet, sheet.named(file.person_column))] if file.person_column else []
        given = read_persons(of_persons, layout.columns, scale, layout.missing, ids)
        abilities, said = match_abilities(file, given, layout.columns.get("match"))
        reading += [*lines(of_persons, given.roles), Line(str(of_persons), None, "persons", len(given.value), None)]
        notes += said
    file = file._replace(sheet=replace(sheet, columns=[], texts=[]))  # messages need only the rows' numbers
    table = Table(list(Line._fields), [*file.reading, *reading])
    return Inputs(
        file, abilities, known, bank_row, table, (*file.notes, *notes), listed_row, bank_files, layout.columns
    )


def read_bank_files(files: Sequence[Data]) -> Sheet:
    """A bank, or a Winsteps IFILE and then its SFILE."""
    sheet = read_bank_sheet(files[0])
    if files[1:] and not isinstance(files[1], Path):
        raise sheet.error("a second bank is an SFILE, so it must be a file")
    return with_steps(sheet, files[1]) if files[1:] and isinstance(files[1], Path) else sheet


def _possible_names(bank: Sheet) -> set[str]:
    unique = (column for column in bank.columns if 2 * len(bank.different(column)) > len(bank))
    return {name.casefold() for column in unique for name in bank.strings(column)}
