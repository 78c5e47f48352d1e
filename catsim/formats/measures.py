"""Files of Rasch measures: people's abilities, and banks of items."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from catsim.formats.cells import is_missing, key
from catsim.formats.layout import ITEM, PERSON
from catsim.formats.matching import places_in
from catsim.formats.reading import read_sheet
from catsim.formats.sheet import Column, Sheet
from catsim.formats.winsteps import ANCHOR_HEADER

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
    "stderror",
    "error",
    "realse",
    "sef1",
)
_B = ("b", "difficulty", "measure", "trueb", "xsi", "location", "delta", "logit", "estimate")
_STRAND = ("strand", "group", "content", "contentarea", "domain", "category", "area")
_MAX_LOGIT = 30

# Headings that a Rasch bank may have only with a value of 1, and only with one of 0.
_ONE = re.compile(r"(irt|par|param)?(a1?|alpha|slope|disc|discrim\w*|u)(par|param|parameter|est)?")
_ZERO = re.compile(r"(irt|par|param)?(c|g|guess\w*|[abd]2|tau1|t1|step1)(par|param|parameter|est)?")


class Measures(NamedTuple):
    """A row of the file for each person or item. `value` is NaN where there is none."""

    sheet: Sheet
    names: list[str] | None
    entries: list[str]  # Winsteps' entry numbers, or else the rows counted from 1
    value: Floats
    se: Floats | None
    status: Floats  # Winsteps' codes; 1 in other files
    strands: list[str] | None
    numbered: bool  # true for a Winsteps file, whose entries are its own

    @property
    def names_are_comments(self) -> bool:
        return [column.name for column in self.sheet.columns] == ANCHOR_HEADER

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
        if (places < 0).all() and self.numbered:
            return places_in([label.replace("|", " ").partition(" ")[0] for label in self.names], names)
        return places


def read_persons(path: Path, columns: Mapping[str, str] = {}) -> Measures:
    """A person may have several rows, if they agree. So a long response file with a theta column serves."""
    sheet = read_sheet(path)
    theta, se = sheet.require("theta", _THETA, columns), sheet.find("se", _SE, columns)
    measures = _measures(sheet, _name_column(sheet, "person", PERSON, columns, theta), theta, se, None)
    if measures.se is not None:
        sheet.refuse(measures.se < 0, lambda row: "the standard error is negative")
    return measures


def read_bank(path: Path, columns: Mapping[str, str] = {}) -> Measures:
    """catR's `a, b, c, d` and R mirt's `a1, d, g, u` serve if they describe Rasch items."""
    sheet = read_sheet(path)
    intercept = None if sheet.find("b", _B, columns) else sheet.find("d", ["d"])
    b = intercept or sheet.require("b", _B, columns)
    _require_rasch(sheet, has_upper_d=intercept is None)
    name_column = _name_column(sheet, "item", (*ITEM, "name", "id", "label"), columns, b)
    measures = _measures(sheet, name_column, b, None, sheet.find("strand", _STRAND, columns))
    return measures._replace(value=-measures.value) if intercept else measures


def _require_rasch(sheet: Sheet, has_upper_d: bool) -> None:
    headings = {key(column.name) for column in sheet.columns}
    # Winsteps' G is a grouping, and its DISCRIM and our slope describe the fit of Rasch items.
    descriptive = {"g", "discrim"} if {"entry", "measure"} <= headings else {"slope"} if "slopez" in headings else set()
    for column in sheet.columns:
        name = key(column.name)
        value = 1 if _ONE.fullmatch(name) or (name == "d" and has_upper_d) else 0 if _ZERO.fullmatch(name) else None
        if value is None or name in descriptive:
            continue
        if (wrong := np.abs(sheet.values(column, optional=True) - value) > 1e-3).any():
            row = int(wrong.argmax())
            found = sheet.texts[sheet.cells(column)[row]]
            raise sheet.error(f"this is not a Rasch bank: {column.name} is {found}, not {value}", row)


def _name_column(
    sheet: Sheet, role: str, usual: Sequence[str], chosen: Mapping[str, str], value: Column
) -> Column | None:
    """The user's choice names a column of the response file, which this one need not have."""
    names = [key(chosen[role])] if role in chosen else []
    others = [c for c in sheet.columns if c is not value and key(c.name) not in (*_STRAND, *_SE, *"acdgu", "a1")]
    return sheet.find(role, [*names, *usual]) or sheet.id_column(others)


def _measures(sheet: Sheet, name: Column | None, value: Column, se: Column | None, strand: Column | None) -> Measures:
    entry = sheet.find("entry", ["entry"]) if name is None or key(name.name) in ("name", "entry") else None
    status = sheet.find("status", ("st", "status")) if entry else None
    values = sheet.values(value, optional=True)
    sheet.refuse(np.abs(values) > _MAX_LOGIT, lambda row: f"{value.name} is {values[row]:g}, which cannot be in logits")
    errors = sheet.values(se, optional=True) if se else None
    rows = np.arange(len(sheet))
    if identity := entry or name:
        labels, place = sheet.labels(identity)
        rows = np.unique(place, return_index=True)[1]
        differs = ~np.isclose(values, values[rows][place], equal_nan=True)
        sheet.refuse(differs, lambda row: f"{labels[place[row]]} is there twice, with different values of {value.name}")

    def texts(column: Column) -> list[str]:
        return [sheet.texts[code] for code in sheet.cells(column)[rows].tolist()]

    if strand:
        sheet.refuse(
            np.array(list(map(is_missing, sheet.texts)))[sheet.cells(strand)], lambda row: f"{strand.name} is missing"
        )
    return Measures(
        sheet=sheet.with_rows(rows),
        names=texts(name) if name and name is not entry else None,
        entries=texts(entry) if entry else [str(row + 1) for row in range(len(rows))],
        value=values[rows],
        se=None if errors is None else errors[rows],
        status=sheet.values(status)[rows] if status else np.ones(len(rows)),
        strands=texts(strand) if strand else None,
        numbered=entry is not None,
    )
