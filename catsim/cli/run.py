"""`catsim run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import catsim
from catsim.cli.options import Changes, Format, FormatOption, NewDatabase, Overwrite, db_flag
from catsim.cli.output import emit_query
from catsim.cli.summary import show_run
from catsim.cli.terminal import progress_bar, say


def run(
    scenario: Annotated[Path, Argument(help="A TOML file; see `catsim init`.")],
    db: NewDatabase = None,
    seed: Annotated[int | None, Option(metavar="N", help="Replace the scenario's seed.")] = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
    format: FormatOption = Format.table,
) -> None:
    """Simulate one programme into a new DuckDB file.

    Example: catsim run seed150.toml --set field_test.seeding=balanced
    """
    from catsim.scenario.feasibility import out_of_reach
    from catsim.scenario.loading import parse_change

    settings = dict(map(parse_change, changes or [])) | ({} if seed is None else {"seed": seed})
    loaded = catsim.load(scenario, settings)
    if unreachable := out_of_reach(loaded):
        say(
            f"{loaded.operations.examinees:,} examinees cannot give every item {unreachable[0]:,} valid cases."
        )
    with progress_bar() as progress:
        database = catsim.run(loaded, db, overwrite=overwrite, progress=progress)
    if format is Format.table:
        show_run(loaded, database)
    else:
        emit_query(database, "FROM recovery", format)
    say(f"\nWrote {database.path}. Next, see its tables and example queries: catsim sql{db_flag(db)}")
