"""Banks whose files are no plain tables: Winsteps' IFILE, IAFILE and SFILE, GGUM2004's items, and R mirt's lists."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from catsim.readers.bank_shapes import COEFFICIENT
from catsim.readers.banks import UNASSIGNED
from catsim.readers.cells import key, number
from catsim.readers.sheet import Sheet
from catsim.readers.winsteps import ANCHOR_HEADER, HEADER
from catsim.readers.winsteps_steps import EVERY, read_thresholds
from catsim.real_data.banking.additions import Addition
from catsim.real_data.banking.changes import Cells, Changes, Figure
from catsim.real_data.banking.layouts import Unfit

_AS_CSV = "Write the bank as .csv, which holds it whole."
_STEP = re.compile(r"step_\d")


def winsteps_items(text: str, changes: Changes, added: Sequence[Addition], has_sfile: bool) -> str:
    """An IFILE or IAFILE. It has no room for more columns, so those go in a comment under the item's line."""
    sheet, lines = changes.sheet, _lines(text)
    if not has_sfile and "step_1" in changes.columns:
        item = next(item.item for item in added if len(item.steps) > 1)
        raise Unfit(f"{sheet}: without an SFILE it cannot hold the steps of {item}. {_AS_CSV}")
    own = [column.name for column in sheet.columns if not _STEP.fullmatch(column.name)]
    line_of = _anchor_line if own == ANCHOR_HEADER else _measure_line(lines, own, sheet, has_sfile)
    newline = "\r\n" if "\r\n" in text else "\n"

    def remark(subject: str, cells: Cells, always: bool = False) -> str:
        more = [
            f"{name}: {cell}"
            for name, cell in cells.items()
            if name in changes.columns and cell not in ("", UNASSIGNED)
        ]
        words = " ".join(", ".join(part for part in more if not _STEP.match(part)).split())
        return f"; item {' '.join(subject.split())}{', ' * bool(words)}{words}{newline}" if words or always else ""

    old = {name: sheet.strings(sheet.named(name)) for name in own}
    for row, cells in changes.cells.items():
        at, whole = sheet.row_numbers[row] - 1, {name: old[name][row] for name in own} | cells
        if cells.keys() & old.keys():
            lines[at] = line_of(whole) + newline
        lines[at] = lines[at].removesuffix(newline) + newline + remark(whole[own[0]], cells)
    fresh = zip(changes.rows, (item for item in added if item.row is None), strict=True)
    new = [line_of(cells) + newline + remark(item.item, cells, item.name != item.item) for cells, item in fresh]
    return _appended("".join(lines), new, newline)


def winsteps_steps(path: Path, text: str, changes: Changes, added: Sequence[Addition]) -> str:
    """An SFILE, with each new item's Andrich thresholds under its entry."""
    listed, sheet, newline = read_thresholds(path), changes.sheet, "\r\n" if "\r\n" in text else "\n"
    if added and EVERY in listed:
        raise Unfit(f"{path}: it holds one rating scale for all items, but new items have their own steps. {_AS_CSV}")
    entries, new = sheet.strings(sheet.columns[0]), []
    separator = "," if re.search(r"\d *, *\d", text) else "\t" if "\t" in text else " "
    for item in added:
        entry = item.entry if item.row is None else int(entries[item.row])
        if entry in listed:
            raise Unfit(f"{path}: it already has thresholds for entry {entry}, which is {item.item}. {_AS_CSV}")
        thresholds = enumerate([0.0, *(step - item.b for step in item.steps)])
        new += [separator.join([f"{entry:5}", f"{k:3}", f"{value:z8.4f}"]) + newline for k, value in thresholds]
    return _appended(text, new, newline)


def ggum2004_items(path: Path, text: str, added: Sequence[Addition]) -> str:
    newline, new = "\r\n" if "\r\n" in text else "\n", []
    for item in added:
        if not item.name.isdecimal():
            raise Unfit(f"{path}: GGUM2004 knows items by number, and the name {item.item} ends in none. {_AS_CSV}")
        se = {name: item.figures.get(f"{name}_se") or 0.0 for name in ("alpha", "delta")}
        new.append(
            f" ITEM#{item.name:>3} INITIAL={item.b:12.8f} DELTA={item.b:12.8f} DSTD={se['delta']:12.8f} "
            f"ALPHA={item.a:12.8f} ASTD={se['alpha']:12.8f}{newline}"
        )
        for k, tau in enumerate([0.0, *item.steps]):
            error = item.figures.get(f"tau_{k}_se") or 0.0
            new.append(f" THRESHOLD#{k + 1:2} INITIAL={tau:12.8f} TAU={tau:12.8f} TAUSTD={error:12.8f}{newline}")
    return _appended(text, new, newline)


def mirt_list(given: Sheet, changes: Changes) -> Changes:
    """From changes to a row an item, to those of a file whose headings, or rows' names, are ITEM.PARAMETER."""
    result, names = Changes(given), changes.sheet.strings(changes.sheet.columns[0])
    rows = [*({"item": names[row]} | cells for row, cells in changes.cells.items()), *changes.rows]
    is_wide = any(column.name == "GroupPars.MEAN_1" for column in given.columns)
    labels = given.strings(given.columns[0])
    result.after = None if is_wide else max(labels.index("GroupPars.MEAN_1") - 1, 0)
    for cells in rows:
        name, first = cells["item"], None
        values = {f"{name}.{word}": cell for word, cell in cells.items() if COEFFICIENT.fullmatch(f"{name}.{word}")}
        others = {word: cell for word, cell in cells.items() if f"{name}.{word}" not in values and word != "item"}
        if is_wide:
            values |= {f"{name}_{word}".replace(".", "_"): cell for word, cell in others.items()}
            result.row(0).update({result.column(label): cell for label, cell in values.items() if cell})
            continue
        for label, cell in ((label, cell) for label, cell in values.items() if cell):
            row = result.row(labels.index(label) if label in labels else None)
            row |= {given.columns[0].name: label, "par": cell} if label not in labels else {"par": cell}
            first = row if first is None else first
        if first is None:
            first = result.row(next(k for k, label in enumerate(labels) if label.rpartition(".")[0] == name))
        first |= {result.column(word): cell for word, cell in others.items() if cell}
    return result


def _lines(text: str) -> list[str]:
    """As a file's lines are numbered. `splitlines` would also cut at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def _appended(text: str, lines: list[str], newline: str) -> str:
    return text + newline * bool(lines and not text.endswith(("\n", "\r"))) + "".join(lines)


def _anchor_line(cells: Cells) -> str:
    name = " ".join(cells.get("name", "").split())
    return f"{cells['entry']}\t{cells['measure']}" + f"\t; {name}" * bool(name)


def _measure_line(lines: list[str], own: list[str], sheet: Sheet, has_sfile: bool) -> Callable[[Cells], str]:
    """What writes a row under an IFILE's headings. A figure that catsim does not have is a full stop."""
    header, separator = next((line, match[1]) for line in lines if (match := HEADER.match(line)))
    ends = [word.end() for word in re.finditer(r"[^\s;]+", header)]
    usual = {name: sheet.strings(sheet.named(name))[-1] for name in own if key(name) in ("g", "m", "r", "weight")}
    usual |= {name: "0" for name in own if key(name) == "g" and has_sfile}  # the grouping of items with their own steps

    def line(cells: Cells) -> str:
        text = ""
        for k, name in enumerate(own):
            cell, is_name = " ".join(cells.get(name, "").split()) or usual.get(name, "."), key(name) == "name"
            if isinstance(cells.get(name), Figure) and "." in cell and key(name) != "measure":
                cell = f"{number(cell):z.2f}"
            if separator != " ":
                text += separator * bool(k) + ('"' + cell.replace('"', '""') + '"' if is_name else cell)
            else:
                text += " " + (cell if is_name or len(ends) != len(own) else cell.rjust(ends[k] - len(text) - 1))
        return text

    return line
