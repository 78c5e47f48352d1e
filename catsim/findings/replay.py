"""What stands in for the truth when real people's answers are replayed."""

from collections.abc import Iterator

from catsim.errors import counted
from catsim.findings.finding import Finding
from catsim.scenario import Scenario
from catsim.tables.table import Query

_MUCH_MISSING = 0.1


def reference(scenario: Scenario) -> str:
    """What an examinee's estimate is compared with."""
    return "whole-bank score" if scenario.population.responses else "true ability"


def replayed(sql: Query) -> Iterator[Finding]:
    """Of a run, or of those conditions of a study that are replays."""
    stored = "SELECT scenario FROM conditions WHERE json_extract_string(scenario, '$.population.responses') NOTNULL"
    query = f"""SELECT count(*) AS replays, (SELECT count(*) FROM conditions) AS conditions,
    max(json_extract(scenario, '$.population.responses_contents.missing')::DOUBLE) AS missing,
    max(json_extract(scenario, '$.population.responses_contents.new_items')::INTEGER) AS new_items
FROM ({stored})"""
    ((replays, conditions, missing, new_items),) = sql(query).rows
    if not replays:
        return
    where = f"In {replays:,} of the conditions, real" if replays < conditions else "Real"
    sentence = f"{where} answers were replayed, so estimates are compared with each person's whole-bank score."
    if new_items:
        sentence += f" The answers to {counted(new_items, 'new item')} are real too"
        sentence += ", so their true values are only those that field_test.file gives."
    yield Finding("replay", "answer", sentence, sql=query)
    if missing:
        share = f"{'Up to ' * (conditions > 1)}{100 * missing:.2g}%"
        sentence = f"{share} of the answers to the bank are missing. Where the test asked for one, it was simulated."
        yield Finding("missing answers", "warning" if missing > _MUCH_MISSING else "answer", sentence, sql=query)
