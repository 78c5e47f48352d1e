"""`catsim plan`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import catsim
from catsim.cli.options import Changes, Format, FormatOption, Output, load_scenario
from catsim.cli.output import emit
from catsim.cli.terminal import say, show, show_table
from catsim.errors import CatsimError
from catsim.tables.table import Table


def plan(
    scenario: Annotated[Path | None, Argument(help="A TOML file, for its design, population and volumes.")] = None,
    pool: Annotated[int | None, Option(metavar="N", help="New items.")] = None,
    per_examinee: Annotated[int | None, Option(metavar="K", help="How many of them each examinee gets.")] = None,
    valid_cases: Annotated[list[str] | None, Option(metavar="V", help="Cases an item, as in 100,250.")] = None,
    se: Annotated[
        float | None,
        Option(metavar="S", help="A standard error to reach instead, in logits or on the scenario's scale."),
    ] = None,
    examinees: Annotated[list[str] | None, Option(metavar="N", help="Ask what this many examinees give.")] = None,
    assurance: Annotated[float, Option(metavar="P", help="The chance that every item gets there.")] = 0.95,
    invalid: Annotated[
        float | None, Option(metavar="SHARE", help="Sittings that do not count; else as the scenario implies.")
    ] = None,
    changes: Changes = None,
    format: FormatOption = Format.table,
    output: Output = None,
) -> None:
    """Work out how many examinees a field test needs, and how long they take.

    Example: catsim plan --pool 150 --per-examinee 15 --valid-cases 250,500
    """
    if changes and not scenario:
        raise CatsimError("--set changes a scenario, so name one.")
    loaded = load_scenario(scenario, None, changes) if scenario else None
    result = catsim.plan(
        loaded,
        pool=pool,
        per_examinee=per_examinee,
        valid_cases=_numbers("--valid-cases", valid_cases),
        se=se,
        examinees=_numbers("--examinees", examinees),
        assurance=assurance,
        invalid=invalid,
    )
    if format is Format.table and output is None:
        show(f"{result.recommendation}\n", style="bold")
        show_table(_readable(result.table))
        if se is not None and scenario is None:
            say(
                "\nThis is for N(0, 1) abilities and difficulties, and a test of 60 items. A scenario gives your own.",
                style="dim",
            )
    else:
        emit(result.table, format, output)
        say(result.recommendation)
    if loaded and not loaded.scale.is_logits and "difficulty" in result.table.columns:
        say(f"\nDifficulties and the SE are in {loaded.scale.definition}.", style="dim")


def _numbers(flag: str, texts: list[str] | None) -> list[int]:
    parts = [part.strip() for text in texts or [] for part in text.split(",")]
    if not all(part.isdecimal() and len(part) < 12 and not part.startswith("0") for part in parts):
        raise CatsimError(f"{flag} takes whole numbers from 1, without thousands separators, as in 250,1000")
    return list(map(int, parts))


def _readable(table: Table) -> Table:
    """Without the columns that repeat one of a seeding's, and with difficulty first."""

    def cell(name: str, value: Any) -> Any:
        if name == "difficulty":
            return "all items" if value is None else f"{value:z.1f}"
        return (
            f"{value:.1%}"
            if name.endswith(("assurance", "chance_by_end")) and value is not None
            else f"{value:,}"
            if isinstance(value, int)
            else value
        )

    repeated = {
        name.removeprefix("random_").replace("cases", "assured_cases") for name in table.columns if "random_" in name
    }
    names = sorted((name for name in table.columns if name not in repeated), key=lambda name: name != "difficulty")
    return Table.of({name.replace("_", " "): [cell(name, value) for value in table[name]] for name in names})
