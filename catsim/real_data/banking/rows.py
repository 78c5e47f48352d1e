"""The rows that a bank gains, and the marks on its drifted items."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from catsim.readers.bank_layouts import is_reserved
from catsim.readers.banks import STRAND, UNASSIGNED, Bank, Metric
from catsim.readers.cells import key
from catsim.readers.ids import is_row_numbers
from catsim.readers.layout import ITEM
from catsim.readers.scale import Scale
from catsim.readers.sheet import Sheet
from catsim.readers.winsteps import STATUS_HEADINGS
from catsim.real_data.banking.additions import Addition
from catsim.real_data.banking.changes import Cells, Changes, figure
from catsim.real_data.banking.layouts import Pen, write_parameters

Marks = Mapping[int, Mapping[str, float]]  # for a drifted item's row of the bank's sheet, its new estimates by name

_IDENTITIES = {*ITEM, "name", "id", "label", "entry", *STATUS_HEADINGS}
_OUR_NAME = {  # of the figures that other programs keep beside an item's values
    **dict.fromkeys(("bse", "error", "modlse"), "se"),
    **dict.fromkeys(("count", "n", "cases"), "valid_cases"),
    **dict.fromkeys(("ptma", "ptme"), "point_measure"),
    **dict.fromkeys(("inmsq", "inms"), "infit"),
    **dict.fromkeys(("inzstd", "inzst"), "infit_z"),
    **dict.fromkeys(("outmsq", "outms"), "outfit"),
    **dict.fromkeys(("outzstd", "outzst", "outzs"), "outfit_z"),
    "se": "b_se",
    "score": "total_score",
}


def changes_to(bank: Bank, added: Sequence[Addition], marks: Marks, scale: Scale, metric: Metric) -> Changes:
    changes, decimals = Changes(bank.whole), _decimals(scale)
    pens = [Pen(changes, bank, item, metric, decimals) for item in added]
    for pen in pens:
        if pen.item.row is not None:  # the values of an extreme or deleted item give way
            pen.cells |= {
                r.column.name: "" for r in bank.roles if r.name not in ("item", "entry", "strand", "statistic")
            }
    for pen in [*pens, *pens]:  # twice, since a column that one item adds may need a cell for another
        write_parameters(pen)
    for pen in pens:
        _identify(pen)
        _add_figures(pen, [*bank.further, *pen.of_role("fit")])
    strand = next((role.column.name for role in bank.roles if role.name == "strand"), None)
    _add_key_columns(changes, [(pen.cells, pen.item) for pen in pens], list(bank.further), strand)
    for row, estimates in marks.items():
        cells = {"drifted": "yes"} | {f"new_{name}": figure(value, decimals) for name, value in estimates.items()}
        stale = {
            heading: "" for heading in changes.headings if heading.startswith("new_") and "drifted" in bank.further
        }
        changes.row(row).update(stale | {changes.column(heading): text for heading, text in cells.items()})
    return changes


def first_bank(empty: Sheet, added: Sequence[Addition], headings: Sequence[str], scale: Scale) -> Changes:
    """The items' rows of the results."""
    changes = Changes(empty, list(headings))
    changes.rows = [{name: _text(item.figures[name], _decimals(scale)) for name in headings} for item in added]
    _add_key_columns(changes, list(zip(changes.rows, added, strict=True)), [], None)
    return changes


def _decimals(scale: Scale) -> int:
    return 4 + max(0, -round(math.log10(scale.unit)))


def _text(value: Any, decimals: int) -> str:
    return "" if value is None else value if isinstance(value, str) else figure(value, decimals)


def _identify(pen: Pen) -> None:
    """A bank without names gets them, with its old items named by their rows' numbers."""
    item, sheet = pen.item, pen.changes.sheet
    if status := pen.of_role("status"):
        pen.put(1, "status", among=status)
    if item.row is not None:
        return
    if entries := pen.of_role("entry"):
        pen.put(item.entry, "entry", among=entries)
    names, first = pen.of_role("item"), sheet.columns[0]
    if names or not entries:
        pen.put(item.name, "item", [] if names else [str(row + 1) for row in range(len(sheet))], names)
    if first.name not in (*names, *entries) and first.name in pen.bank.further and is_row_numbers(sheet, first):
        numbered = sum(first.name in row for row in pen.changes.rows)
        pen.cells[first.name] = figure(sheet.numbers[sheet.cells(first)].max() + numbered + 1)


def _add_figures(pen: Pen, headings: Sequence[str]) -> None:
    """Where the bank has a column for one of the calibration's figures, such as se or infit."""
    figures, is_winsteps = {key(name): value for name, value in pen.item.figures.items()}, pen.bank.form == "winsteps"
    for heading in (heading for heading in headings if not pen.cells.get(heading)):
        word = key(heading)
        value = figures.get(word) if word not in ("item", "model", "a", "b", "c") else None
        if value is None and (is_winsteps or word in ("se", "bse")):
            value = figures.get(
                key(_OUR_NAME.get(word, "")), figures.get("bse") if _OUR_NAME.get(word) == "se" else None
            )
        if value is not None:
            pen.cells[heading] = _text(value, pen.decimals)


def _add_key_columns(
    changes: Changes, rows: Sequence[tuple[Cells, Addition]], further: Sequence[str], strand: str | None
) -> None:
    """Each goes to the bank's column of that name, or to a new one. A heading that a bank's reader would take for
    something else begins with key_ instead. An item that is left without a strand, where others have one, says so."""
    given = list(dict.fromkeys(name for _, item in rows for name, text in item.from_key.items() if text))
    known = {key(name): name for name in further}
    strands = [name for word in STRAND for name in given if key(name) == word]
    strands = [name for name in strands if strand and key(name) == key(strand)] or [
        n for n in strands if key(n) not in known
    ]
    for name in given:
        if strands and name == strands[0]:
            heading = strand = strand or changes.column(name, UNASSIGNED)
        elif key(name) in known:
            heading = known[key(name)]
        else:
            is_taken = key(name) in {*_IDENTITIES, *STRAND, *map(key, changes.headings)} or is_reserved(name)
            heading = changes.column(f"key_{name}" if is_taken else name)
        for cells, item in rows:
            if item.from_key.get(name):
                cells[heading] = item.from_key[name]
    old = changes.sheet.strings(changes.sheet.named(strand)) if strand and strand not in changes.columns else []
    for cells, item in rows:
        if strand and not cells.get(strand) and not (old and item.row is not None and old[item.row]):
            cells[strand] = UNASSIGNED
