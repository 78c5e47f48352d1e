"""Whether each simulation reached its goal: its target SE, or else its last threshold of valid cases."""

from collections.abc import Iterator
from typing import Any

from catsim.errors import counted, listed
from catsim.findings.conditions import condition_names, with_levels
from catsim.findings.finding import Finding
from catsim.findings.parameters import LOCATIONS
from catsim.findings.units import OnScale
from catsim.tables.table import Query, Table


def goals_query(is_study: bool) -> str:
    """A row for each condition that has a goal.

    A fixed pool has reached it once any calibration meets it, and a rolling one if all its calibrations do. Under a
    target SE the first calibration fires when the target seems met, so only that one tells how many examinees it took.
    An item that stopped at `max_cases` is finished too.
    """
    return f"""WITH fits AS (
    SELECT condition_id, replication, calibration_id, examinees, min(valid_cases) AS fewest, max(se) AS largest_se,
        count(*) AS items, count(*) FILTER (flag = 'max cases') AS stopped,
        count(*) FILTER (coalesce(se, 'inf') > target_se) AS imprecise,
        imprecise = stopped AND greatest(threshold, fewest) >= cases AS met
    FROM calibrations JOIN goals USING (condition_id)
    JOIN estimates USING (condition_id, replication, calibration_id)
    WHERE parameter IN {LOCATIONS} GROUP BY condition_id, replication, calibration_id, examinees, threshold, cases
), simulations AS (
    SELECT condition_id, ended.examinees >= cap AS capped,
        coalesce(if(rolling, bool_and(met), bool_or(met)), false) AS reached,
        min(calibration_id) FILTER (met) AS met_by, min(fits.examinees) FILTER (met) AS met_after,
        if(rolling, sum(items), arg_max(items, calibration_id)) AS items,
        if(rolling, sum(imprecise), arg_max(imprecise, calibration_id)) AS imprecise,
        if(rolling, max(largest_se), arg_max(largest_se, calibration_id)) AS largest_se,
        arg_max(fewest, calibration_id) AS fewest
    FROM {"(FROM replications WHERE error ISNULL)" if is_study else "duration"} AS ended
    JOIN goals USING (condition_id) LEFT JOIN fits USING (condition_id, replication)
    GROUP BY condition_id, replication, ended.examinees, cap, rolling
)
SELECT goals.*, count(*) AS replications, count(*) FILTER (NOT reached) AS short,
    count(*) FILTER (NOT reached AND capped) AS short_at_cap,
    sum(items) FILTER (NOT reached) AS items, sum(imprecise) FILTER (NOT reached) AS imprecise,
    max(largest_se) FILTER (NOT reached) AS largest_se, min(fewest) FILTER (NOT reached) AS fewest,
    min(met_by) AS met_by,
    CASE WHEN count(*) FILTER (met_by = 1) = count(*) THEN avg(met_after) END AS examinees_needed
FROM goals JOIN simulations USING (condition_id) WHERE target_se NOTNULL OR cases > 0
GROUP BY ALL ORDER BY condition_id"""


def missed_goals(sql: OnScale, is_study: bool) -> Iterator[Finding]:
    goals = sql(query := goals_query(is_study))
    if not (short := [goal for goal in goals if goal["short"]]):
        return
    subject = f"{sum(goals['short']):,} of {counted(sum(goals['replications']), 'replication')}"
    aims, stops = {_aim(goal, sql.scale.points) for goal in short}, {stop for goal in short for stop in _stops(goal)}
    aim = aims.pop() if len(aims) == 1 else "their target SE or valid cases"
    stop = stops.pop() if len(stops) == 1 else " before they ended"
    if not is_study and sql("SELECT status FROM run")["status"] != ["complete"]:
        stop = ""
    sentence = f"{subject if is_study else 'This run'} did not reach {aim}{stop}. "
    sentence += _how_far(short, is_study, sql.scale.points)
    shown = Table.of(
        {
            "condition_id": goals["condition_id"],
            "replications": goals["replications"],
            "did not reach": goals["short"],
            "fewest valid cases": goals["fewest"],
            "largest SE": goals["largest_se"],
        }
    )
    table = with_levels(sql, shown.without_empty_columns()) if len(goals) > 1 else None
    yield Finding("goals", "warning", sentence, table, query)


def stopped_items(sql: OnScale, is_study: bool) -> Iterator[Finding]:
    """Those that were finished by `max_cases`, in each item's last calibration."""
    query = """SELECT count(*) AS items, count(*) FILTER (flag = 'max cases') AS stopped,
    max(se) FILTER (flag = 'max cases') AS largest_se
FROM (
    SELECT flag, se FROM estimates JOIN goals USING (condition_id) WHERE target_se NOTNULL AND parameter = 'b'
    QUALIFY calibration_id = max(calibration_id) OVER (PARTITION BY condition_id, replication, item_id)
)"""
    ((items, stopped, largest),) = sql(query).rows
    if stopped:
        share = f"{stopped / items:.1%} of items" if is_study else f"{stopped:,} of {counted(items, 'item')}"
        sentence = f"{share} did not reach the target SE, and stopped at calibration.max_cases"
        sentence += f", with SEs up to {largest:.3f}{sql.scale.points}." if largest else "."
        yield Finding("max cases", "warning", sentence, sql=query)


def _aim(goal: dict[str, Any], points: str) -> str:
    cases = f"{counted(goal['cases'], 'valid case')} an item"
    if not goal["target_se"]:
        return cases
    target = f"the target SE of {goal['target_se']:g}{points}"
    return f"{target} with {cases}" if (goal["fewest"] or 0) < goal["cases"] else target


def _stops(goal: dict[str, Any]) -> Iterator[str]:
    """What ended the simulations that fell short. Without a cap or a date, their running estimates did."""
    if goal["short_at_cap"]:
        yield f" within the cap of {counted(goal['cap'], 'examinee')}"
    if goal["short_at_cap"] < goal["short"]:
        yield f" by the end on {goal['last_day']}" if goal["last_day"] else ""


def _how_far(short: list[dict[str, Any]], is_study: bool, points: str) -> str:
    items, imprecise = (sum(goal[name] or 0 for goal in short) for name in ("items", "imprecise"))
    if not items:
        return "No item had been calibrated."
    if imprecise:
        share = f"{imprecise / items:.1%} of their items" if is_study else f"{imprecise:,} of {counted(items, 'item')}"
        largest = max(goal["largest_se"] or 0 for goal in short)
        return f"{share} fell short" + (f", with SEs up to {largest:.3f}{points}." if largest else ".")
    fewest = min(goal["fewest"] for goal in short if goal["items"])
    missed = [f"{cases:,}" for cases in short[0]["thresholds"] if cases > fewest]
    several = not is_study and not short[0]["target_se"] and len(missed) > 1
    return f"The item with fewest had {fewest:,}." + f" Thresholds not reached: {'; '.join(missed)}." * several


def examinees_needed(sql: Query) -> Iterator[Finding]:
    """Of a study's conditions that seek a target SE, fewest examinees first.

    It is unknown unless every replication got there: the mean of the rest, or the cap, would be too low.
    """
    query = f"""SELECT condition_id, examinees_needed FROM (\n{goals_query(is_study=True)}
) WHERE target_se NOTNULL AND NOT rolling ORDER BY examinees_needed, condition_id"""
    names = condition_names(sql)
    rows = [(names[number], examinees) for number, examinees in sql(query).rows]
    if known := [(name, examinees) for name, examinees in rows if examinees]:
        fewest = "; ".join(f"{examinees:,.0f} for {name}" for name, examinees in known[:4])
        more = f"; and more for {counted(len(known) - 4, 'other')}" * (len(known) > 4)
        sentence = f"The examinees needed to reach the target SE averaged {fewest}{more}."
        yield Finding("needs", "answer", sentence, Table(["condition", "examinees"], known), query)
    if unknown := [f'"{name}"' for name, examinees in rows if not examinees]:
        sentence = f"This study cannot tell how many examinees the target takes for {listed(unknown, unknown, 4)}."
        yield Finding("unknown needs", "answer", sentence, sql=query)
