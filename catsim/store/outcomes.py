"""The figures of a simulation that has no file. A run's own views work them out, so each is defined once."""

import threading

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection

from catsim.scenario.settings import Scenario
from catsim.store.schema import Kind, create_relations
from catsim.tables.columns import Columns, insert, one_row, registered

_EXAMINEES = """CREATE OR REPLACE TEMP VIEW examinees AS
SELECT group_index AS group_name, make_timestamp(started_at) AS started_at, make_timestamp(finished_at) AS finished_at,
    true_theta, theta, rescored_theta, test_length, {passed} AS passed FROM people"""

_kept = threading.local()  # an empty database takes longer to make than a small replication to run


class ItemUse:
    """Running totals that stand for a run's `item_use` and `test_exposure`, since a study keeps no scored responses."""

    def __init__(self, groups: int, items: int) -> None:
        self._seeded, self._valid, self._tenths = np.zeros((3, items + 1))  # by item_id
        self._scored, self._sittings = np.zeros((groups, items + 1)), np.zeros(groups)

    def add(self, examinees: Columns, responses: Columns) -> None:
        """Each examinee's responses lie together, in the examinees' order."""
        (groups, size), seeded = self._scored.shape, np.flatnonzero(responses["is_field_test"])
        cell, item, group = responses["item_id"], responses["item_id"][seeded], examinees["group_index"]
        if groups > 1:
            cell = cell + size * group[np.cumsum(responses["position"] == 1) - 1]
        scored = np.bincount(cell, minlength=groups * size) - np.bincount(cell[seeded], minlength=groups * size)
        self._scored += scored.reshape(groups, size)
        self._sittings += np.bincount(group, minlength=groups)
        self._seeded += np.bincount(item, minlength=size)
        self._valid += np.bincount(item, responses["invalid"][seeded] == 0, size)
        self._tenths += np.bincount(item, responses["tenths"][seeded], size)

    def columns(self) -> Columns:
        size, scored = len(self._seeded), self._scored.sum(axis=0)
        columns = {
            "item_id": np.tile(np.arange(size), 2),
            "is_field_test": np.repeat([True, False], size),
            "responses": np.append(self._seeded, scored),
            "valid_cases": np.append(self._valid, scored),
            "seconds": np.append(self._tenths / 10, np.full(size, np.nan)),
        }
        return {name: values[columns["responses"] > 0] for name, values in columns.items()}

    def rates(self, tests: list[list[int]]) -> Columns:
        """Of each test's most used item, given the groups that share each."""
        sat = [groups for groups in tests if self._scored[groups].any()]
        return {"rate": np.array([self._scored[g].sum(axis=0).max() / self._sittings[g].sum() for g in sat])}


def replication_row(scenario: Scenario, people: Columns, **tables: Columns) -> Columns:
    """The row of `replications`, from the examinees, `events`, `item_use`, `test_exposure` and any `estimates`."""
    connection, has_cut = _empty("run"), scenario.test is not None and scenario.test.cut_score is not None
    settings = one_row(scenario=scenario.model_dump_json(exclude={"bank", "population", "study"}))
    connection.execute("DROP VIEW IF EXISTS item_use; DROP VIEW IF EXISTS test_exposure")
    connection.execute("PRAGMA disable_optimizer")  # which takes longer than it saves
    with registered(connection, people=people, run=settings, **tables):
        connection.execute(_EXAMINEES.format(passed="passed" if has_cut else "NULL::BOOLEAN"))
        return one_row(**{name: np.nan if v is None else v for name, v in _row(connection, "replications").items()})


def outcomes_of(rows: dict[str, Columns]) -> dict[str, float | None]:
    """The row of `outcomes`, from the rows by table that one replication of one condition adds to a study."""
    connection = _empty("study")
    connection.begin()
    try:
        for table, columns in rows.items():
            insert(connection, table, columns)
        return _row(connection, "outcomes")
    finally:
        connection.rollback()


def _row(connection: DuckDBPyConnection, view: str) -> dict[str, float | None]:
    (row,) = connection.execute(f"FROM {view}").fetchall()
    return {name: value for (name, *_), value in zip(connection.description, row, strict=True) if name != "error"}


def _empty(kind: Kind) -> DuckDBPyConnection:
    """This thread's database in memory. Its views are temporary, so they read what is registered before its tables."""
    if kind not in vars(_kept):
        vars(_kept)[kind] = duckdb.connect(config={"threads": 1})
        create_relations(vars(_kept)[kind], kind, views="TEMP")
    connection: DuckDBPyConnection = vars(_kept)[kind]
    return connection
