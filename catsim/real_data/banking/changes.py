"""What is to be written into a bank's table, whatever kind of file holds it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from catsim.readers.sheet import Sheet

Cells = dict[str, str]  # by heading


@dataclass
class Changes:
    sheet: Sheet
    columns: list[str] = field(default_factory=list)  # new headings, which go last
    cells: dict[int, Cells] = field(default_factory=dict)  # for rows of the sheet
    rows: list[Cells] = field(default_factory=list)
    after: int | None = None  # the row of the sheet that the new rows follow, if not the last

    @property
    def headings(self) -> list[str]:
        return [*(column.name for column in self.sheet.columns), *self.columns]

    def column(self, heading: str, old: str | Sequence[str] = "") -> str:
        """This heading, added if need be, with `old` in the rows that are there."""
        if heading not in self.headings:
            self.columns.append(heading)
            for row, text in enumerate([old] * len(self.sheet) if isinstance(old, str) else old):
                if text:
                    self.cells.setdefault(row, {}).setdefault(heading, text)
        return heading

    def row(self, existing: int | None) -> Cells:
        """A new row, or the changes to one that is there."""
        if existing is None:
            self.rows.append({})
        return self.rows[-1] if existing is None else self.cells.setdefault(existing, {})

    def table(self) -> dict[str, list[str]]:
        """Every cell, once changed."""
        old = {column.name: self.sheet.strings(column) for column in self.sheet.columns}
        cut, table = len(self.sheet) if self.after is None else self.after + 1, {}
        for heading in self.headings:
            cells = old.get(heading, [""] * len(self.sheet))
            cells = [self.cells.get(row, {}).get(heading, text) for row, text in enumerate(cells)]
            table[heading] = [*cells[:cut], *(row.get(heading, "") for row in self.rows), *cells[cut:]]
        return table


class Figure(str):
    """A cell that is a number, and so takes the file's decimal mark."""


def figure(value: float, decimals: int = 4) -> Figure:
    return Figure(re.sub(r"\.?0*$", "", f"{value:z.{decimals}f}"))
