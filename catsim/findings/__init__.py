"""What a run or a study found: each sentence and query once, for the terminal, the report and Python."""

from collections.abc import Iterator
from functools import cache

from catsim.findings import exposure, fits, goals, headlines, recovery, replay, rolling, sittings, studies
from catsim.findings.finding import Finding
from catsim.findings.units import OnScale
from catsim.scenario import Scenario
from catsim.tables.table import Query

__all__ = ["Finding", "find"]


def find(sql: Query, is_study: bool) -> list[Finding]:
    """The warnings, then the answers, then the notes."""
    scenario = Scenario.model_validate_json(sql("SELECT scenario FROM run").rows[0][0])
    sql = OnScale(cache(sql), scenario)  # several findings rest on one query
    found = [
        *headlines.cut_short(sql),
        *headlines.failed_replications(sql, is_study),
        *fits.failed_fits(sql, is_study),
        *goals.missed_goals(sql, is_study),
        *goals.stopped_items(sql, is_study),
        *(_of_study if is_study else _of_run)(sql, scenario),
        *replay.replayed(sql),
        *sql.findings,
    ]
    found.sort(key=lambda finding: ("warning", "answer", "note").index(finding.severity))
    return [finding._replace(sql=finding.sql and sql.in_full(finding.sql)) for finding in found]


def _of_run(sql: OnScale, scenario: Scenario) -> Iterator[Finding]:
    yield headlines.run_headline(sql, scenario)
    if not sql("FROM examinees", limit=1):
        return
    if scenario.rolling:
        yield from rolling.funnel(sql)
    yield from recovery.recovery(sql, scenario)
    yield from fits.groups(sql)
    yield from fits.chains(sql)
    yield from fits.flagged_items(sql)
    yield from fits.drifted_items(sql)
    if scenario.rolling:
        yield from rolling.drift(sql)
    yield from fits.screens(sql, is_study=False)
    yield from sittings.scored_test(sql, scenario)
    yield from sittings.error_by_ability(sql, scenario)
    yield from exposure.over_cap(sql)
    yield from exposure.bank_use(sql)
    yield sittings.waiting(sql)
    if not scenario.every_response_counts:
        yield from sittings.invalid_cases(sql)


def _of_study(sql: OnScale, scenario: Scenario) -> Iterator[Finding]:
    yield headlines.study_headline(sql)
    yield from list(goals.examinees_needed(sql)) or studies.error(sql, scenario)
    yield studies.every_condition(sql)
    yield from fits.screens(sql, is_study=True)
    yield studies.outcomes(sql)
