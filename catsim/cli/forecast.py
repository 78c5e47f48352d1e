"""`catsim forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import catsim
from catsim.cli.calibrate_output import say_reading
from catsim.cli.options import Changes, Format, FormatOption, Output, ScenarioArgument, Seed, load_scenario
from catsim.cli.output import emit
from catsim.cli.reading import Reading, ResponsesArgument, takes_reading
from catsim.cli.terminal import progress_bar, say, show, show_table
from catsim.errors import CatsimError
from catsim.tables.export import format_of
from catsim.tables.staging import check_output
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.forecasting.forecasts import Forecast

_SHOWN = 10  # items on the screen, so that the answer stays in sight


@takes_reading
def forecast(
    scenario: ScenarioArgument,
    responses: ResponsesArgument,
    reading: Reading,
    seeding_output: Annotated[
        Path | None, Option(metavar="FILE", help="Write the next period's weights: item, weight.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    seed: Seed = None,
    changes: Changes = None,
    format: FormatOption = Format.table,
    output: Output = None,
) -> None:
    """Say where a real field test stands, and when it will end.

    Example: catsim forecast seed150.toml week1.csv --seeding-output week2-weights.csv
    """
    loaded = load_scenario(scenario, seed, changes)
    outputs = [path for path in (output, seeding_output, report) if path]
    for path in outputs:
        check_output(path, [scenario, responses, *reading.files])
        if [other.resolve() for other in outputs].count(path.resolve()) > 1:
            raise CatsimError(f"{path}: two results cannot go to one file")
        if path != report:
            format_of(path, format if path == output and format is not Format.table else None)
    with progress_bar() as progress:
        progress(0, "reading and calibrating")
        result = catsim.forecast(loaded, responses, reading.layout, progress=progress, **reading.keywords)
    for path in outputs:  # nor any file that the scenario names
        check_output(path, result.calibration.inputs.files)

    on_screen = format is Format.table and output is None
    _tell(result, on_screen)
    if not on_screen:
        emit(result.items, format, output)
    say("")
    say_reading(result.calibration.reading)
    if seeding_output:
        result.weights.export(seeding_output)
    if report:
        catsim.report(result, report)
    if outputs:
        say(f"Wrote {', '.join(map(str, outputs))}")


def _tell(result: "Forecast", on_screen: bool) -> None:
    """The answer, any warnings, the items that need most, and then the notes."""
    tell = show if on_screen else say
    for severity, style in ("answer", "bold"), ("warning", "yellow"):
        for finding in (finding for finding in result.findings if finding.severity == severity):
            tell(finding.sentence, style=style)
            for item, reason in finding.table.rows[:_SHOWN] if finding.table else ():
                tell(f"  {item}: {reason}")
    *rows, whole = result.items
    waiting = [row for row in rows if row["status"] == "collecting"]
    if on_screen and waiting:
        waiting.sort(key=lambda row: -(row["median_examinees"] or float("inf")))
        names = [name for name in result.items.columns if name != "status"]
        show()
        show_table(Table(names, [tuple(map(row.get, names)) for row in (*waiting[:_SHOWN], whole)]), decimals=2)
        show(f"These {'are the slowest' if len(waiting) > _SHOWN else 'are collecting'}. --output writes every item.")
    tell("")
    for finding in (finding for finding in result.findings if finding.severity == "note"):
        tell(finding.sentence)
