"""Files of Rasch measures: people's abilities, and banks of items."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from catsim.formats.matching import places_in
from catsim.formats.responses import ITEM, PERSON
from catsim.formats.sheet import Column, Sheet, is_missing, key, read_sheet

_THETA = ("theta", "ability", "measure", "thetahat", "thetaest", "wle", "mle", "logit", "estimate", "f1")
_SE = (
    "se",
    "modlse",
    "sem",
    "csem",
    "setheta",
    "thetase",
    "standarderror",
    "stderr",
    "error",
    "realse",
    "sef1",
)
_B = ("b", "difficulty", "measure", "trueb", "xsi", "location", "delta", "logit", "estimate")
_STRAND = ("strand", "group", "content", "contentarea", "domain", "category", "area")
_MAX_LOGIT = 30

# Columns that a Rasch bank may have only with these values.
_NOT_RASCH = dict.fromkeys(("a", "a1", "alpha", "slope", "discrimination", "u"), 1)
_NOT_RASCH |= dict.fromkeys(("c", "g", "guess", "guessing", "a2", "b2", "d2", "tau1", "t1", "step1"), 0)


class Measures(NamedTuple):
    """A row of the file for each person or item. `value` is NaN where there is none."""

    sheet: Sheet
    names: list[str] | None
    entries: list[str]  # Winsteps' entry numbers, or else the rows counted from 1
    value: Floats
    se: Floats | None
    status: Floats  # Winsteps' codes; 1 in other files
    strands: list[str] | None

    @property
    def extreme(self) -> Bools:
        return np.isin(self.status, (0, -1))

    @property
    def unusable(self) -> Bools:
        return self.status < -1

    def places_by_name(self, names: Sequence[str]) -> Ints:
        """Each name's row, or −1. In a Winsteps file a name may also be the first word of a longer label."""
        if self.names is None:
            return np.full(len(names), -1)
        places = places_in(self.names, names)
        if (places < 0).all() and self.sheet.find("entry", ["entry"]):
            return places_in([label.replace("|", " ").partition(" ")[0] for label in self.names], names)
        return places


def read_persons(path: Path, columns: Mapping[str, str] = {}) -> Measures:
    """A person may have several rows, if they agree. So a long response file with a theta column serves."""
    sheet = read_sheet(path)
    theta, se = sheet.require("theta", _THETA, columns), sheet.find("se", _SE, columns)
    measures = _measures(sheet, _name_column(sheet, "person", PERSON, columns), theta, se, None)
    if measures.se is not None:
        sheet.refuse(measures.se < 0, lambda row: "the standard error is negative")
    return measures


def read_bank(path: Path, columns: Mapping[str, str] = {}) -> Measures:
    """catR's `a, b, c, d` and R mirt's `a1, d, g, u` serve if they describe Rasch items."""
    sheet = read_sheet(path)
    intercept = None if sheet.find("b", _B, columns) else sheet.find("d", ["d"])
    b = intercept or sheet.require("b", _B, columns)
    if not (
        sheet.find("entry", ["entry"]) or sheet.find("fit", ["infit"])
    ):  # Winsteps' and our tables are Rasch
        _require_rasch(sheet, _NOT_RASCH | ({} if intercept else {"d": 1}))
    name_column = _name_column(sheet, "item", (*ITEM, "name", "id", "label"), columns)
    measures = _measures(sheet, name_column, b, None, sheet.find("strand", _STRAND, columns))
    return measures._replace(value=-measures.value) if intercept else measures


def _require_rasch(sheet: Sheet, fixed: Mapping[str, int]) -> None:
    for name, value in fixed.items():
        column = sheet.find(name, [name])
        if column and (wrong := np.abs(sheet.values(column, optional=True) - value) > 1e-3).any():
            row = int(wrong.argmax())
            found = sheet.texts[sheet.cells(column)[row]]
            raise sheet.error(f"this is not a Rasch bank: {column.name} is {found}, not {value}", row)


def _name_column(sheet: Sheet, role: str, usual: Sequence[str], chosen: Mapping[str, str]) -> Column | None:
    """The user's choice names a column of the response file, which this one need not have."""
    names = [key(chosen[role])] if role in chosen else []
    first = sheet.columns[0]
    is_text = first.name == "column 1" or np.isnan(sheet.numbers[sheet.cells(first)]).all()
    return sheet.find(role, [*names, *usual]) or (
        first if is_text and key(first.name) not in _STRAND else None
    )


def _measures(
    sheet: Sheet, name: Column | None, value: Column, se: Column | None, strand: Column | None
) -> Measures:
    entry = sheet.find("entry", ["entry"])
    status = sheet.find("status", ("st", "status")) if entry else None
    values = sheet.values(value, optional=True)
    sheet.refuse(
        np.abs(values) > _MAX_LOGIT, lambda row: f"{value.name} is {values[row]:g}, which cannot be in logits"
    )
    errors = sheet.values(se, optional=True) if se else None
    rows = np.arange(len(sheet))
    if identity := entry or name:
        labels, place = sheet.labels(identity)
        rows = np.unique(place, return_index=True)[1]
        differs = ~np.isclose(values, values[rows][place], equal_nan=True)
        sheet.refuse(
            differs, lambda row: f"{labels[place[row]]} is there twice, with different values of {value.name}"
        )

    def texts(column: Column) -> list[str]:
        return [sheet.texts[code] for code in sheet.cells(column)[rows].tolist()]

    if strand:
        sheet.refuse(
            np.array(list(map(is_missing, sheet.texts)))[sheet.cells(strand)],
            lambda row: f"{strand.name} is missing",
        )
    return Measures(
        sheet=sheet.with_rows(rows),
        names=texts(name) if name and name is not entry else None,
        entries=texts(entry) if entry else [str(row + 1) for row in range(len(rows))],
        value=values[rows],
        se=None if errors is None else errors[rows],
        status=sheet.values(status)[rows] if status else np.ones(len(rows)),
        strands=texts(strand) if strand else None,
    )
