"""The screen that follows a run."""

from typing import TYPE_CHECKING

from catsim.cli.terminal import counted, show, show_table
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.scenario import Scenario
    from catsim.store.reader import Database


def show_run(scenario: "Scenario", database: "Database") -> None:
    recovery = list(database.sql("FROM recovery"))
    last = recovery[-1]
    items, examinees = counted(last["items"], "new item"), counted(last["examinees"], "examinee")
    if last["items"] < scenario.field_test.size:
        outcome = f"Only {items} of {scenario.field_test.size:,} had any valid case"
    else:
        outcome = f"{items} reached {counted(last['min_valid_cases'], 'valid case')}"
    show(f"{outcome} after {examinees} and {last['weeks']:.1f} weeks.", style="bold")
    if missed := [
        f"{cases:,}" for cases in scenario.calibration.valid_cases if cases > last["min_valid_cases"]
    ]:
        show(f"Thresholds not reached: {'; '.join(missed)}.")
    show()
    rows = [
        (
            f"{row['min_valid_cases']:,}",
            row["date"],
            f"{row['weeks']:.1f}",
            f"{row['examinees']:,}",
            f"{row['bias']:+z.3f}",
            f"{row['rmse']:.3f}",
            f"{row['coverage']:.0%}",
            row["flagged"],
        )
        for row in recovery
    ]
    show_table(
        Table(["valid cases", "date", "weeks", "examinees", "bias", "RMSE", "coverage", "flagged"], rows)
    )
    show("\nBias and RMSE are of difficulty, in logits; coverage is of 95% intervals.", style="dim")
    if any(row["flagged"] for row in recovery):
        show("Flagged items were all right, all wrong or never seen.", style="dim")
    show(f"\n{_test(database)}\n{_waiting(database)}")


def _test(database: "Database") -> str:
    (test,) = database.sql("FROM decision_accuracy", limit=1)
    length, rmse = test["mean_length"], test["theta_rmse"]
    words = f"The test averaged {length:.0f} scored items, with an ability RMSE of {rmse:.2f}."
    if test["pass_rate"] is None:
        return words
    return f"{words}\n{test['pass_rate']:.1%} passed, and {test['accuracy']:.1%} of decisions were right."


def _waiting(database: "Database") -> str:
    ((share, minutes),) = database.sql(
        """SELECT count(*) FILTER (wait > 0) / count(*), avg(wait) FILTER (wait > 0) / 60
        FROM (SELECT epoch(started_at - arrived_at) AS wait FROM examinees)"""
    ).rows
    if not share:
        return "Nobody waited for a seat."
    wait = f"{minutes:.0f} minutes" if minutes < 1440 else f"{minutes / 1440:.1f} days"
    return f"{share:.1%} waited for a seat, for {wait} on average."
