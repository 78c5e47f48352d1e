"""Files of attributes, and files of constraints in the layout of R's TestDesign."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from catsim.errors import suggestion
from catsim.readers.cells import key
from catsim.readers.layout import ITEM, SET
from catsim.readers.reading import read_sheet
from catsim.readers.sheet import Sheet

_TYPES = {
    "number": ("number", "count"),
    "sum": ("sum",),
    "mean": ("mean", "average"),
    "enemy": ("enemy", "mutuallyexclusive", "xor"),
    "include": ("include",),
    "exclude": ("exclude", "not", "notinclude"),
    "all-or-none": ("allornone", "iif"),
    "order": ("order",),
}
_UNITS = {"items": ("item",), "sets": ("stimulus", "passage", "set", "testlet")}
_NAME = r"[^\W\d][\w.]*"


def read_attributes(path: Path, of_sets: bool) -> dict[str, list[str]]:
    """The columns by heading. The first names the items, or the sets."""
    sheet, headings = read_sheet(path), (*SET, "id", "name") if of_sets else (*ITEM, "id", "name", "label")
    named = [column for word in headings for column in sheet.columns if key(column.name) == word]
    if not named:
        raise sheet.error(f"a column must name the {'sets' if of_sets else 'items'}. Head it ID.")
    others = (column for column in sheet.columns if column is not named[0])
    return {named[0].name: sheet.names(named[0])} | {column.name: sheet.strings(column) for column in others}


def read_constraints(path: Path) -> list[dict[str, Any]]:
    """The rules that are switched on, as the settings of a scenario's own constraints."""
    sheet = read_sheet(path)
    types, units = _words(sheet, "TYPE", _TYPES), _words(sheet, "WHAT", _UNITS)
    conditions, ids = sheet.strings(sheet.named("CONDITION")), _optional(sheet, "CONSTRAINT_ID")
    low, high = (sheet.values(sheet.named(name), optional=True) for name in ("LB", "UB"))
    switches = np.array([key(text) for text in _optional(sheet, "ONOFF")])
    sheet.refuse(~np.isin(switches, ("", "na", "on", "off")), lambda row: "ONOFF must be ON, OFF or blank")
    is_on, has_bounds = switches != "off", np.isin(types, ("number", "sum", "mean"))
    sheet.refuse(is_on & has_bounds & np.isnan(low) & np.isnan(high), lambda row: "LB and UB are missing")
    sheet.refuse(is_on & has_bounds & (low > high), lambda row: "LB is above UB")
    rules: list[dict[str, Any]] = []
    for row in np.flatnonzero(is_on).tolist():
        rule: dict[str, Any] = {
            "name": ids[row] or f"row {sheet.row_numbers[row]}",
            "type": types[row],
            "what": units[row],
        }
        bounds = {name: float(end[row]) for name, end in (("min", low), ("max", high)) if not np.isnan(end[row])}
        rule |= _scope(types[row], conditions[row]) | (bounds if has_bounds[row] else {})
        if types[row] != "number" and not rule.get("of" if has_bounds[row] or types[row] == "order" else "where"):
            raise sheet.error("its CONDITION is missing, or names no attribute", row)
        rules.append(rule)
    if not any(rule.get("per") == "set" for rule in rules):  # TestDesign then takes any part of a set
        rules.append({"name": "any part of a set", "per": "set", "min": 1})
    return rules


def _scope(kind: str, condition: str) -> dict[str, str]:
    """What a CONDITION says of the rule's `where`, `per` and `of`."""
    if key(condition) in ("", "na", "test", "pertest"):
        return {}
    if kind == "number" and key(condition).removeprefix("per") in _UNITS["sets"]:
        return {"per": "set"}
    if kind in ("sum", "mean", "order"):
        parts = re.fullmatch(rf"({_NAME})\s*(?:,(.*)|\[(.*)\])?", condition, re.DOTALL)
        return {"of": parts[1]} | ({"where": where} if (where := parts[2] or parts[3]) else {}) if parts else {}
    return {"per": condition} if kind == "number" and re.fullmatch(_NAME, condition) else {"where": condition}


def _words(sheet: Sheet, heading: str, spellings: dict[str, tuple[str, ...]]) -> list[str]:
    meaning, texts = (
        {word: name for name, words in spellings.items() for word in words},
        sheet.strings(sheet.named(heading)),
    )
    unknown = np.array([key(text) not in meaning for text in texts], bool)
    sheet.refuse(unknown, lambda row: f"{heading} is {texts[row] or 'blank'}. {suggestion(texts[row], meaning)}")
    return [meaning[key(text)] for text in texts]


def _optional(sheet: Sheet, heading: str) -> list[str]:
    found = [column for column in sheet.columns if key(column.name) == key(heading)]
    return sheet.strings(found[0]) if found else [""] * len(sheet)
