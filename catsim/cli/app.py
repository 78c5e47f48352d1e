"""The subcommands. Each imports its machinery when it runs, so that `--help` is quick."""

import typer

from catsim.cli import calibrate, forecast, init, plan, report, run, sql, study
from catsim.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    init.init,
    plan.plan,
    run.run,
    study.study,
    sql.sql,
    report.report,
    calibrate.calibrate,
    forecast.forecast,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def catsim(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Simulate the field testing of new items in a computerized adaptive test.

    Start with `catsim init seed150`, then `catsim run seed150.toml`.
    """
    if version:
        print(f"catsim {__version__}")
        raise typer.Exit
