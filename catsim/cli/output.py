"""Sending a table where --format and --output ask."""

from pathlib import Path
from typing import TYPE_CHECKING

from catsim.cli.options import Format
from catsim.cli.terminal import say, show_table
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.store.reader import Database

_SHOWN_ROWS = 1000


def emit(table: Table, format: Format, output: Path | None = None, wrap: bool = False) -> None:
    if format is Format.table and output is None:
        show_table(table, wrap)
    else:
        table.export(output, None if format is Format.table else format)


def emit_query(database: "Database", query: str, format: Format, output: Path | None = None) -> None:
    """Like `emit`, for a result that may not fit in memory."""
    if format is Format.table and output is None:
        table = database.sql(query, limit=_SHOWN_ROWS + 1)
        show_table(Table(table.columns, table.rows[:_SHOWN_ROWS]))
        if len(table) > _SHOWN_ROWS:
            say(f"These are the first {_SHOWN_ROWS:,} rows. For all of them, use --format csv or --output.")
    else:
        database.export(query, output, None if format is Format.table else format)
