"""`catsim report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import catsim
from catsim.cli.options import OldDatabase, open_database
from catsim.cli.terminal import say


def report(
    db: OldDatabase = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="The file to write; else beside the database.")] = None,
) -> None:
    """Write one HTML file, which works offline, about a run or a study.

    Example: catsim report --output committee.html
    """
    database = open_database(db)
    say(f"Wrote {catsim.report(database, output or database.path.with_suffix('.html'))}")
