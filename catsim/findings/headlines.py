"""How a run or a study ended."""

from collections.abc import Iterator

from catsim.errors import counted
from catsim.findings.finding import Finding
from catsim.findings.goals import goals_query
from catsim.findings.parameters import LOCATIONS
from catsim.findings.rolling import funnel_by
from catsim.scenario import Scenario
from catsim.scenario.forms import pool_size
from catsim.tables.table import Query, Table


def cut_short(sql: Query) -> Iterator[Finding]:
    if sql(query := "SELECT status FROM run WHERE status <> 'complete'"):
        sentence = "This file is incomplete: it holds what had finished when it was cut short."
        yield Finding("incomplete", "warning", sentence, sql=query)


def failed_replications(sql: Query, is_study: bool) -> Iterator[Finding]:
    query = "SELECT error, count(*) AS replications FROM replications WHERE error NOTNULL GROUP BY 1 ORDER BY 2 DESC, 1"
    for error, times in sql(query, limit=5).rows if is_study else ():
        yield Finding("failures", "warning", f"{counted(times, 'replication')} failed with {error}", sql=query)


def study_headline(sql: Query) -> Finding:
    query = """SELECT (SELECT count(*) FROM conditions) AS conditions, count(*) AS ended, count(error) AS failed
FROM replications"""
    ((conditions, ended, failed),) = sql(query).rows
    sentence = f"This study ran {counted(ended, 'replication')} over {counted(conditions, 'condition')}"
    return Finding("headline", "answer", f"{sentence}; {failed:,} failed.", sql=query)


def run_headline(sql: Query, scenario: Scenario) -> Finding:
    ((examinees, weeks),) = sql(query := "SELECT examinees, weeks FROM duration").rows
    sat = counted(examinees, "examinee")
    if not examinees:
        sentence = "Nobody finished a sitting before the end."
    elif not scenario.field_test.per_examinee:
        sentence = f"No new item was seeded. The scored test had {sat} in {weeks:.1f} weeks."
    elif scenario.rolling:
        totals = sql(funnel_by("'all'"))
        outcome = f"{counted(sum(totals['survived']), 'new item')} survived, of {sum(totals['calibrated']):,}"
        sentence = f"{outcome} calibrated, from {sat} in {weeks:.0f} weeks."
    else:
        query = f"SELECT * FROM recovery WHERE parameter IN {LOCATIONS}"
        sentence = _fixed_pool(sql, scenario, sql(query)) or f"No item had been calibrated after {sat}."
    return Finding("headline", "answer", sentence, sql=query)


def _fixed_pool(sql: Query, scenario: Scenario, recovery: Table) -> str | None:
    """About the calibration that met a target SE, or else the last. Only a goal that was met is "reached"."""
    fits = {row["calibration_id"]: row for row in recovery}
    if not fits:
        return None
    goal = next(iter(sql(goals_query(is_study=False))), None)
    precise = goal["met_by"] if goal and goal["target_se"] else None
    fit, size = fits[precise or max(fits)], pool_size(scenario)
    items, cases = counted(fit["items"], "new item"), counted(fit["min_valid_cases"], "valid case")
    when = f"after {counted(fit['examinees'], 'examinee')} and {fit['weeks']:.1f} weeks"
    if fit["items"] < size:
        return f"{f'Only {items}' if fit['items'] else 'No new item'} of {size:,} could be calibrated {when}."
    if precise:
        target = goal and goal["target_se"]
        errors = sql(f"SELECT se FROM estimates WHERE calibration_id = {precise} AND parameter IN {LOCATIONS}")["se"]
        met = sum(se is not None and se <= target for se in errors)
        some = f"{met:,} of " * (met < size)  # the others stopped at the most cases allowed
        return f"{some}{items} reached an SE of {target:g}{scenario.scale.points} or less {when}."
    if goal and goal["short"]:
        return f"The last calibration came {when}, with {items} on {cases} or more."
    return f"{items} reached {cases} {when}."
