"""`catsim calibrate`: the options about files that its subcommands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catsim.cli.options import Format
from catsim.errors import CatsimError
from catsim.tables.export import check_output, format_of

if TYPE_CHECKING:
    from catsim.formats.responses import Layout

_READING = "Reading the file"

ResponsesArgument = Annotated[
    Path, Argument(help="A row a response (id, item, resp) or a row a person: CSV, TSV, xlsx or Parquet.")
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="ROLE=NAME", help="Name a column, as in person=CandNo.", rich_help_panel=_READING
    ),
]
Missing = Annotated[
    list[str] | None,
    Option(metavar="CODES", help="Codes for not administered, as in 9.", rich_help_panel=_READING),
]
Items = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Only these items, as in q1,q2 or 'q*'.", rich_help_panel=_READING),
]
Drop = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Leave out these items or columns.", rich_help_panel=_READING),
]


def layout_of(columns: list[str] | None, group: str | None, *lists: list[str] | None) -> "Layout":
    """From --column, --group, --missing, --items and --drop."""
    from catsim.formats.responses import Layout

    roles = [text.partition("=") for text in columns or []]
    if not all(name for _, _, name in roles):
        raise CatsimError("--column takes ROLE=NAME, as in person=CandNo")
    parts = ([part.strip() for text in texts or [] for part in text.split(",")] for texts in lists)
    return Layout({role.lower(): name for role, _, name in roles}, group, *parts)


def check_outputs(
    tables: dict[Path | None, Format], others: list[Path | None], inputs: list[Path | None]
) -> None:
    """Refuse a file that cannot be written before the work is done, not after."""
    for path, format in tables.items():
        if path:
            format_of(path, None if format is Format.table else format)
    for path in filter(None, [*tables, *others]):
        check_output(path, filter(None, inputs))
