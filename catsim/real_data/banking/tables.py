"""Writing a changed table: into the very text that it came in, or afresh as CSV, TSV, a workbook or Parquet."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from catsim.readers.cells import is_missing, number, tidied
from catsim.readers.margins import find_header
from catsim.readers.rows import SAMPLE, read_rows, separator_of
from catsim.real_data.banking.changes import Changes, Figure
from catsim.tables.table import Table

FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")


def edited(path: Path, text: str, changes: Changes) -> str:
    """A delimited file, in which every character stays but those of the changed cells, and of totals at its foot."""
    sheet, separator = changes.sheet, separator_of(text.splitlines(keepends=True)[:SAMPLE])
    records, ends = _records(text, separator)
    above, header = find_header(path, list(islice(read_rows(path).rows, SAMPLE)))
    lacks_first = len(header) > 1 and tidied(records[above - 1][0].strip(' "')) == header[1] != header[0]
    places = {name or f"column {k + 1}": k for k, name in enumerate(header)}
    places |= {name: len(header) + k for k, name in enumerate(changes.columns)}
    width, rows = len(header) + len(changes.columns), (sheet.row_numbers - 1).tolist()

    old = [cell for row in rows for cell in records[row]]
    blank = "NA" if separator == " " or lacks_first or "NA" in old else ""
    with_commas = sum(bool(re.fullmatch(r'[ "]*[-−]?\d*,\d+"?', cell)) for cell in old)
    has_commas = with_commas > sum(bool(re.fullmatch(r'[ "]*[-−]?\d*\.\d+"?', cell)) for cell in old)

    def written(cell: str) -> str:
        cell = cell.replace(".", ",") if has_commas and isinstance(cell, Figure) else _guarded(cell)
        return '"' + cell.replace('"', '""') + '"' if set(cell) & {separator, '"', "\r", "\n"} else cell or blank

    if changes.columns:
        kept = records[above - 1][: len(header) - lacks_first]
        records[above - 1] = [*kept, *map(written, changes.columns)]
    for row, at in enumerate(rows):
        if changes.columns:
            records[at] = [*records[at][: len(header)], *[blank] * len(changes.columns)]
        for heading, cell in changes.cells.get(row, {}).items():
            records[at][places[heading]] = written(cell)
    newline, lines = ends[above - 1], [separator.join(record) + end for record, end in zip(records, ends, strict=True)]
    for at in (at for why, numbers in sheet.skipped if why != "empty" for at in numbers - 1):
        lines[at] = ""
    if changes.rows:
        last = rows[-1 if changes.after is None else changes.after]
        by_place = [{places[heading]: written(cell) for heading, cell in row.items()} for row in changes.rows]
        new = (separator.join(row.get(k, blank) for k in range(width)) + newline for row in by_place)
        lines[last] += newline * (not ends[last]) + "".join(new)
    return "".join(lines)


def write_afresh(changes: Changes, draft: Path, numeric: set[str]) -> None:
    """In the format of the file's name. Where cells have types, `numeric` columns and plain numbers are numbers."""
    table = changes.table()
    if draft.suffix in (".csv", ".tsv"):
        return Table.of({name: [cell or None for cell in cells] for name, cells in table.items()}).export(draft)
    typed = Table.of({name: _typed(cells, name in numeric) for name, cells in table.items()})
    return typed.export(draft) if draft.suffix == ".parquet" else _write_workbook(typed, draft)


def _records(text: str, separator: str) -> tuple[list[list[str]], list[str]]:
    """Each row's cells as they are written, quotation marks and all; and what ends each row."""
    mark, records, ends = re.escape(separator), [list[str]()], list[str]()
    for cell, end in re.findall(rf'( *(?:"(?:[^"]|"")*+"|[^{mark}\r\n]*))({mark}|\r\n|\r|\n|\Z)', text):
        records[-1].append(cell)
        if end != separator:
            records.append([])
            ends.append(end)
    return records[:-1], ends


def _guarded(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if cell.startswith(tuple("-=+@\t\r")) and number(cell) != number(cell) else cell


def _typed(cells: list[str], is_numeric: bool) -> Sequence[str | float | None]:
    """A code such as 007 or 1.10 stays text."""
    filled = [cell for cell in cells if not is_missing(cell)]
    if filled and all(number(cell) == number(cell) for cell in filled):
        if all(re.fullmatch(r"0|-?[1-9]\d{0,14}", cell) for cell in filled):
            return [None if is_missing(cell) else int(cell) for cell in cells]
        if is_numeric or all(cell in (repr(number(cell)), f"{number(cell):.15g}") for cell in filled):
            return [None if is_missing(cell) else number(cell) for cell in cells]
    return [cell or None for cell in cells]


def _write_workbook(table: Table, draft: Path) -> None:
    from xlsxwriter import Workbook

    with draft.open("wb") as file:
        book = Workbook(file, {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True})
        sheet = book.add_worksheet("bank")
        for r, row in enumerate([table.columns, *table.rows]):
            for k, cell in enumerate(row):
                if cell is not None:
                    (sheet.write_string if isinstance(cell, str) else sheet.write_number)(r, k, cell)
        book.close()
