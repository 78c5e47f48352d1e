"""`catsim init`."""

from typing import Annotated

from typer import Argument

from catsim.cli.options import Format, FormatOption
from catsim.cli.output import emit
from catsim.cli.terminal import say
from catsim.tables.table import Table


def init(
    name: Annotated[str | None, Argument(help="A shipped scenario.")] = None, format: FormatOption = Format.table
) -> None:
    """List the shipped scenarios, or write a copy of one to edit.

    Example: catsim init seed150
    """
    from catsim.scenario.shipped import description, shipped, write_copy

    if name is None:
        rows = [(name, description(path)) for name, path in shipped().items()]
        emit(Table(["name", "about"], rows), format, wrap=True)
        say("\nWrite a copy with: catsim init NAME")
    else:
        path = write_copy(name)
        say(f"Wrote {path}. Next: catsim {'study' if description(path).startswith('Study') else 'run'} {path}")
