"""`catsim study`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import catsim
from catsim.cli.living_summary import show_screens
from catsim.cli.options import (
    Changes,
    Format,
    FormatOption,
    NewDatabase,
    Overwrite,
    ScenarioArgument,
    Seed,
    db_flag,
    load_scenario,
)
from catsim.cli.output import emit_query
from catsim.cli.terminal import progress_bar, say, show, show_table
from catsim.errors import counted
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.store.reader import Database


def study(
    scenario: ScenarioArgument,
    db: NewDatabase = None,
    seed: Seed = None,
    changes: Changes = None,
    workers: Annotated[int | None, Option(metavar="N", help="Processes; else one a core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    resume: Annotated[bool, Option("--resume", help="Finish the study in --db, or in the newest file.")] = False,
    overwrite: Overwrite = False,
    format: FormatOption = Format.table,
) -> None:
    """Replicate a scenario over a grid of conditions.

    Example: catsim study rasch_sample_size.toml --set study.replications=20
    """
    from catsim.scenario.grid import conditions

    loaded = load_scenario(scenario, seed, changes)
    conditions(loaded, str(scenario))  # so that a bad one is blamed on the file
    try:
        with progress_bar(compiles=False) as progress:
            database = catsim.study(
                loaded, db, workers=workers, scheduler=scheduler, resume=resume, overwrite=overwrite, progress=progress
            )
    except KeyboardInterrupt:
        say("Stopped. Finished replications are saved: the same command with --resume does the rest.")
        raise
    if format is Format.table:
        _show_comparison(database)
    else:
        emit_query(database, "FROM recovery", format)
    for error, times in database.sql("SELECT error, count(*) FROM replications WHERE error NOTNULL GROUP BY 1").rows[
        :5
    ]:
        say(f"{counted(times, 'replication')} failed with {error}", style="red")
    say(f"\nWrote {database.path}. Next: catsim report{db_flag(db)}, or catsim sql{db_flag(db)}")
    if None not in database.sql("SELECT DISTINCT error FROM replications")["error"]:
        raise Exit(1)


def _show_comparison(database: "Database") -> None:
    conditions = {
        row["condition_id"]: row for row in database.sql("SELECT * EXCLUDE (label, scenario) FROM conditions")
    }
    ((replications, failed),) = database.sql("SELECT max(replication), count(error) FROM replications").rows
    show(
        f"{counted(len(conditions), 'condition')} × {counted(replications, 'replication')}; {failed:,} failed.\n",
        "bold",
    )
    lines: dict[tuple[int, int | None], dict[str, Any]] = {}
    for number, threshold, examinees in database.sql(
        "SELECT condition_id, threshold, avg(examinees) FROM calibrations GROUP BY ALL ORDER BY ALL"
    ).rows:
        levels = {factor.rpartition(".")[2]: str(level) for factor, level in list(conditions[number].items())[1:]}
        shown = {"valid_cases": threshold and f"{threshold:,}", "examinees": f"{examinees:,.0f}"}
        lines[number, threshold] = levels | {name: value for name, value in shown.items() if name not in levels}
    for row in database.sql("FROM recovery WHERE parameter IN ('b', 'alpha', 'delta', 'tau')"):
        line = lines[row["condition_id"], row["threshold"]]
        if row["parameter"] == "b":
            line |= {
                "bias": _with_error(row, "bias"),
                "|bias|": _with_error(row, "abs_bias"),
                "RMSE": _with_error(row, "rmse"),
            }
            line |= {"coverage": row["coverage"] and f"{row['coverage']:.1%}", "lost": f"{row['lost_items']:.1f}"}
        else:
            line[f"RMSE {row['parameter']}"] = _with_error(row, "rmse")
    for number, survived, drift, changed in database.sql(
        """SELECT condition_id, avg(survived), avg(drift_at_cut), avg(changed_per_10000) FROM replications
        WHERE survived NOTNULL GROUP BY 1"""
    ).rows:
        for line in (line for (condition, _), line in lines.items() if condition == number):
            line |= {
                "examinees": None,
                "survived": f"{survived:,.0f}",
                "drift": drift,
                "changed per 10,000": changed and round(changed),
            }
    names = dict.fromkeys(name for line in lines.values() for name, value in line.items() if value is not None)
    if names:
        show_table(Table.of({name: [line.get(name) for line in lines.values()] for name in names}))
    show("\n± is the Monte Carlo error." if lines else "No item had been calibrated when they ended.", style="dim")
    if "lost" in names:
        show("|bias| is the mean over items of |mean error|; lost is items without an estimate.", style="dim")
    show_screens(database)
    ((fits, converged, ess),) = database.sql(
        """SELECT count(*), count(*) FILTER (flags = 0), median(fewest) FROM (
            SELECT count(*) FILTER (flag = 'not converged') AS flags, min(ess) AS fewest
            FROM estimates GROUP BY condition_id, replication, calibration_id)"""
    ).rows
    if converged < fits:
        worst = "" if ess is None else f" The median fit's least ESS is {ess:,.0f}."
        show(f"{fits - converged:,} of {fits:,} fits fall short of the convergence rule.{worst}")


def _with_error(row: dict[str, Any], name: str) -> str | None:
    value, error = row[name], row[f"{name}_mcse"]
    return None if value is None else f"{value:.3f}" if error is None else f"{value:.3f} ± {error:.3f}"
