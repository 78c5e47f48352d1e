"""What a run's examinees met: the scored test, the queue for a seat, and the rules of validity."""

from collections.abc import Iterator

from catsim.errors import counted
from catsim.findings.finding import Finding
from catsim.findings.units import OnScale
from catsim.tables.table import Query


def scored_test(sql: OnScale) -> Iterator[Finding]:
    if not (rows := sql(query := "SELECT * FROM decision_accuracy")):
        return
    test = next(iter(rows))
    length, rmse = test["mean_length"], test["theta_rmse"]
    sentence = f"The test averaged {length:.0f} scored items, with an ability RMSE of {rmse:.2f}{sql.scale.points}."
    yield Finding("test", "note", sentence, rows, query)
    if test["pass_rate"] is not None:
        sentence = f"{test['pass_rate']:.1%} passed, and {test['accuracy']:.1%} of decisions were right."
        yield Finding("decisions", "note", sentence, sql=query)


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
