"""What a run's examinees met: the scored test, the queue for a seat, and the rules of validity."""

from collections.abc import Iterator

from catsim.errors import counted
from catsim.findings.finding import Finding
from catsim.findings.replay import reference
from catsim.findings.units import OnScale
from catsim.scenario import Scenario
from catsim.tables.table import Query


def scored_test(sql: OnScale, scenario: Scenario) -> Iterator[Finding]:
    if not (rows := sql(query := "SELECT * FROM decision_accuracy")):
        return
    test = next(iter(rows))
    length, rmse = test["mean_length"], test["theta_rmse"]
    sentence = f"The test averaged {length:.0f} scored items, with an ability RMSE of {rmse:.2f}{sql.scale.points}"
    is_replay = bool(scenario.population.responses)
    sentence += " from the whole-bank score." if is_replay else "."
    yield Finding("test", "note", sentence, rows, query)
    if test["pass_rate"] is not None:
        right = "agreed with the whole-bank score" if is_replay else "were right"
        sentence = f"{test['pass_rate']:.1%} passed, and {test['accuracy']:.1%} of decisions {right}."
        yield Finding("decisions", "note", sentence, sql=query)


def error_by_ability(sql: OnScale, scenario: Scenario) -> Iterator[Finding]:
    """Over the bands that hold enough sittings to tell: 5 of 100, or 50 of 10,000."""
    query = """SELECT * FROM error_by_ability
QUALIFY examinees >= greatest(5, sqrt(sum(examinees) OVER ()) / 2) ORDER BY true_theta"""
    if len(rows := sql(query)) > 1:
        best, worst = (pick(rows, key=lambda row: row["rmse"]) for pick in (min, max))
        biased = max(rows, key=lambda row: abs(row["bias"]))
        sentence = (
            f"By {reference(scenario)}, the RMSE runs from {best['rmse']:.2f} near {sql.place(best['true_theta'])} "
            f"to {worst['rmse']:.2f} near {sql.place(worst['true_theta'])}, "
            f"and the bias is greatest near {sql.place(biased['true_theta'])}, at {biased['bias']:+z.2f}."
        )
        yield Finding("abilities", "note", sentence, rows, query)


def waiting(sql: Query) -> Finding:
    query = """SELECT count(*) FILTER (wait > 0) / count(*) AS share, avg(wait) FILTER (wait > 0) / 60 AS minutes
FROM (SELECT epoch(started_at - arrived_at) AS wait FROM examinees)"""
    ((share, minutes),) = sql(query).rows
    if not share:
        return Finding("waiting", "note", "Nobody waited for a seat.", sql=query)
    wait = counted(max(round(minutes), 1), "minute") if minutes < 1440 else f"{minutes / 1440:.1f} days"
    return Finding("waiting", "note", f"{share:.1%} waited for a seat, for {wait} on average.", sql=query)


def invalid_cases(sql: Query) -> Iterator[Finding]:
    if rows := sql(query := "SELECT * FROM invalid_cases"):
        reasons = ", ".join(f"{row['share']:.1%} {row['invalid_reason']}" for row in rows)
        yield Finding("invalid", "note", f"Field-test responses that did not count: {reasons}.", rows, query)
