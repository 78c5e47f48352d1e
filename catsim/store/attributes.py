"""The tables that say what a run's items are like, and which of them each group's test may give."""

from contextlib import suppress
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from catsim.exam.pools import Pools
from catsim.exam.scored_tests import groups_by_test
from catsim.scenario.conditions import Cells
from catsim.scenario.settings import Scenario
from catsim.tables.columns import insert, registered
from catsim.tables.export import literal, quoted


def describe_attributes(connection: DuckDBPyConnection, pools: Pools) -> None:
    """A column for each attribute, under its heading, with a number added if SQL would take that for another."""
    attributes = pools.attributes
    given = attributes.with_those_of_sets()
    if "set" not in attributes.of_items:
        given.pop("set", None)
    cells = [np.append(attributes.of_sets["set"], "")[attributes.item_set], *given.values()]
    taken, values = {"item_id", "set_name"}, ["nullif(c0, '')"]
    for number, heading in enumerate(given, 1):
        name = heading = heading.replace("\0", "")
        twins = 1
        while not name or name.lower() in taken or (name != heading and name in given):
            name = f"{heading}_{(twins := twins + 1)}"
        taken.add(name.lower())
        values.append(f"nullif(c{number}, '')::{(kind := _kind(cells[number]))}")
        connection.execute(
            f"ALTER TABLE item_attributes ADD {quoted(name)} {kind}; "
            f"COMMENT ON COLUMN item_attributes.{quoted(name)} IS {literal(f'The attribute headed {heading}.')}"
        )
    columns: dict[str, Any] = {f"c{number}": column.astype(object) for number, column in enumerate(cells)}
    with registered(connection, batch=columns | {"item_id": np.arange(len(pools.names)) + 1}):
        connection.execute(f"INSERT INTO item_attributes SELECT item_id, {', '.join(values)} FROM batch")


def _kind(cells: Cells) -> str:
    """Numbers only if that loses nothing, as it would of the codes 007 and 1.10."""
    texts = set(cells.tolist()) - {""}
    with suppress(ValueError):
        if texts and all(f"{float(text):.15g}" == text and np.isfinite(float(text)) for text in texts):
            return "BIGINT" if all(text.removeprefix("-").isdecimal() for text in texts) else "DOUBLE"
    return "VARCHAR"


def describe_tests(connection: DuckDBPyConnection, scenario: Scenario, pools: Pools) -> None:
    names, tests = np.array([group.name for group in scenario.population.members], object), groups_by_test(scenario)
    for number, groups in enumerate(tests, 1):
        if len(tests) > 1:
            insert(connection, "group_tests", {"group_name": names[groups]}, test_id=number)
        if len(barred := np.flatnonzero(~pools.eligible[groups[0]])):
            insert(connection, "ineligible_items", {"item_id": barred + 1}, test_id=number)
