"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, Option("--format", case_sensitive=False, help="How to print the table.")]
Output = Annotated[
    Path | None, Option(metavar="FILE", help="Write the table to a .csv, .tsv, .json or .parquet file.")
]
NewDatabase = Annotated[
    Path | None, Option("--db", metavar="FILE", help="The file to write; else the next number under runs/.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the database at --db.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a scenario setting. Repeatable.")
]


def db_flag(db: Path | None) -> str:
    """What a suggested command needs in order to open the same database."""
    return "" if db is None else f' --db "{db}"' if " " in str(db) else f" --db {db}"
