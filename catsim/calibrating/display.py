"""What the results of both models have in common."""

from collections.abc import Mapping
from html import escape
from itertools import compress

from calibration.arrays import Bools
from catsim.tables.table import Table


def flag_column(flags: Mapping[str, Bools]) -> list[str | None]:
    """For each item, the names of the flags that it raises."""
    return [", ".join(compress(flags, raised)) or None for raised in zip(*flags.values(), strict=True)]


def notebook_html(tables: list[Table], notes: list[str]) -> str:
    return "".join([*(table.to_html() for table in tables), *(f"<p>{escape(note)}</p>" for note in notes)])
