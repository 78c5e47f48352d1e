"""`catsim sql`."""

from typing import Annotated

from typer import Argument

from catsim.cli.options import Format, FormatOption, OldDatabase, Output, db_flag, open_database
from catsim.cli.output import emit, emit_query
from catsim.cli.terminal import say, show

EXAMPLES = {
    "How good were the estimates at each threshold?": "SELECT threshold, examinees, rmse FROM recovery",
    "Which items have the fewest cases?": "SELECT * FROM valid_cases ORDER BY valid_cases LIMIT 5",
    "Which bank items are seen most?": "SELECT * FROM exposure ORDER BY rate DESC LIMIT 5",
    "What did one examinee see?": "SELECT * FROM responses WHERE examinee_id = 1",
    "What do a table's columns mean?": "SELECT column_name, comment FROM duckdb_columns WHERE table_name = 'estimates'",
}

STUDY_EXAMPLES = {
    "Which condition does best?": "SELECT label, parameter, rmse, rmse_mcse FROM recovery ORDER BY parameter, rmse",
    "Where on the scale is the error?": "SELECT band, bias, rmse FROM recovery_by_difficulty WHERE condition_id = 1",
    "How long does each condition take?": "SELECT condition_id, median(weeks) FROM replications GROUP BY 1",
}

_HAS_SCALE = "FROM run WHERE (scenario ->> '$.scale.origin')::DOUBLE <> 0 OR (scenario ->> '$.scale.unit')::DOUBLE <> 1"


def sql(
    query: Annotated[str | None, Argument(help="DuckDB SQL. Without it, the tables are listed.")] = None,
    db: OldDatabase = None,
    format: FormatOption = Format.table,
    output: Output = None,
) -> None:
    """Query a database, read-only.

    Example: catsim sql "SELECT * FROM recovery" --output recovery.csv
    """
    database = open_database(db)
    if query is not None:
        emit_query(database, query, format, output)
        if database.sql(_HAS_SCALE):
            say("The database holds logits, whatever the scenario's scale.", style="dim")
    else:
        emit(database.contents(), format, output, wrap=True)
        if format is Format.table and output is None:
            for question, example in (STUDY_EXAMPLES if database.is_study else EXAMPLES).items():
                show(f"\n{question}", style="bold")
                show(f'  catsim sql "{example}"{db_flag(db)}')
    if output is not None:
        say(f"Wrote {output}")
