"""The screen that follows a study."""

from typing import TYPE_CHECKING, Any

from catsim.cli.summaries.living import show_screens
from catsim.cli.terminal import show, show_table
from catsim.errors import counted
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.store.reader import Query


def show_study(sql: "Query") -> None:
    from catsim.scenario.grid import short_names

    conditions = {row["condition_id"]: row for row in sql("SELECT * EXCLUDE (label, scenario) FROM conditions")}
    factors = short_names(list(conditions[1])[1:])
    ((replications, failed),) = sql("SELECT max(replication), count(error) FROM replications").rows
    show(
        f"{counted(len(conditions), 'condition')} × {counted(replications, 'replication')}; {failed:,} failed.\n",
        "bold",
    )
    lines: dict[tuple[int, int | None], dict[str, Any]] = {}
    for number, threshold, examinees in sql(
        "SELECT condition_id, threshold, avg(examinees) FROM calibrations GROUP BY ALL ORDER BY ALL"
    ).rows:
        levels = {name: str(conditions[number][factor]) for factor, name in factors.items()}
        shown = {"valid_cases": threshold and f"{threshold:,}", "examinees": f"{examinees:,.0f}"}
        lines[number, threshold] = levels | {name: value for name, value in shown.items() if name not in levels}
    for row in sql("FROM recovery WHERE parameter IN ('b', 'alpha', 'delta', 'tau')"):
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
    for number, survived, drift, changed in sql(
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
    show_screens(sql, is_study=True)
    ((fits, converged, ess),) = sql(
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
