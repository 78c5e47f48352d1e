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
_SURELY_STRANDS = ("strand", "domain", "contentarea")
_WINSTEPS_FIGURES = {
    **dict.fromkeys(("error", "modlse"), "se"),
    **dict.fromkeys(("ptma", "ptme"), "point_measure"),
    **dict.fromkeys(("inmsq", "inms"), "infit"),
    **dict.fromkeys(("inzstd", "inzst"), "infit_z"),
    **dict.fromkeys(("outmsq", "outms"), "outfit"),
    **dict.fromkeys(("outzstd", "outzst", "outzs"), "outfit_z"),
    "count": "valid_cases",
    "score": "total_score",
}


def changes_to(bank: Bank, added: Sequence[Addition], marks: Marks, scale: Scale, metric: Metric) -> Changes:
    changes, decimals = Changes(bank.whole), _decimals(scale)
    pens = [Pen(changes, bank, item, metric, decimals) for item in added]
    values = [role.column.name for role in bank.roles if role.name not in ("item", "entry", "strand", "statistic")]
    for pen in (pen for pen in pens if pen.item.row is not None):  # those of an extreme or deleted item give way
        pen.cells |= dict.fromkeys(values, "")
    for pen in [*pens, *pens]:  # twice, since a column that one item adds may need a cell for another
        write_parameters(pen)
    for pen in pens:
        _identify(pen)
        _add_figures(pen, [*bank.further, *pen.of_role("fit")])
    first = bank.whole.columns[0]
    if first.name in bank.further and is_row_numbers(bank.whole, first):
        for number, cells in enumerate(changes.rows, int(bank.whole.values(first).max()) + 1):
            cells[first.name] = figure(number)
    strand = next((role.column.name for role in bank.roles if role.name == "strand"), None)
    _add_key_columns(changes, [(pen.cells, pen.item) for pen in pens], list(bank.further), strand)
    earlier = [heading for heading in bank.further if heading.startswith("new_") and "drifted" in bank.further]
    for row, estimates in marks.items():
        cells = {"drifted": "yes"} | {f"new_{name}": figure(value, decimals) for name, value in estimates.items()}
        changes.row(row).update(dict.fromkeys(earlier, "") | {changes.column(name): cells[name] for name in cells})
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
    if names := pen.of_role("item"):
        pen.put(item.name, "item", among=names)
    elif not entries:
        pen.put(item.name, "item", [] if pen.headed("item") else [str(row + 1) for row in range(len(sheet))])


def _add_figures(pen: Pen, headings: Sequence[str]) -> None:
    """Where the bank has a column for one of the calibration's figures, such as se or infit."""
    figures = {key(name): value for name, value in pen.item.figures.items() if name not in ("item", "a", "b", "c")}
    figures |= dict.fromkeys(("se", "bse"), figures.get("se", figures.get("bse")))
    if pen.bank.form == "winsteps":
        figures |= {word: figures.get(key(ours)) for word, ours in _WINSTEPS_FIGURES.items()}
    for heading in headings:
        if (value := figures.get(key(heading))) is not None:
            pen.cells[heading] = _text(value, pen.decimals)


def _add_key_columns(
    changes: Changes, rows: Sequence[tuple[Cells, Addition]], further: Sequence[str], strand: str | None
) -> None:
    """Each goes to the bank's column of that name, or to a new one.

    A heading that the bank's reader would take for something else begins with key_.
    """
    given = list(dict.fromkeys(name for _, item in rows for name, text in item.from_key.items() if text))
    known = {key(name): name for name in further}
    words = [key(strand or "strand"), *(word for word in _SURELY_STRANDS if word not in known)]
    strands = [name for word in words for name in given if key(name) == word]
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
