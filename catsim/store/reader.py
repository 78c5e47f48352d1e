"""Read-only SQL on a database, finished or not."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import duckdb
from duckdb import DuckDBPyConnection, StatementType

from catsim.errors import CatsimError
from catsim.store import files
from catsim.store.schema import update_views
from catsim.tables.export import format_of, write
from catsim.tables.staging import scratch_folder, staged
from catsim.tables.table import Query, Table

if TYPE_CHECKING:
    from catsim.findings import Finding

Result = TypeVar("Result")


class Database:
    """A catsim database; by default the newest under `runs/`.

    The file is open only during a query, so other programs can use it in between.
    """

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        self.path = files.newest() if path is None else Path(path)
        with files.open_to_read(self.path) as connection:
            query = "SELECT status, 'conditions' IN (SELECT table_name FROM duckdb_tables) FROM run"
            status, is_study = connection.execute(query).fetchall()[0]
        self.complete: bool = status == "complete"
        self.is_study: bool = is_study
        if not self.complete:
            files.fold_in_log(self.path)

    def __repr__(self) -> str:
        return f"Database({str(self.path)!r})"

    def _repr_html_(self) -> str:
        findings = self.findings
        lead = [str(self.path), *(finding.sentence for finding in findings if finding.severity != "note")]
        lead += ["This table is in logits."] * any(finding.topic == "scale" for finding in findings)
        return "".join(f"<p>{escape(line)}</p>" for line in lead) + self.sql("FROM recovery", 31).to_html()

    @property
    def findings(self) -> list["Finding"]:
        """What the terminal and the report say of it: the warnings, then the answers, then the notes."""
        from catsim.findings import find

        with self.held_open(*["recovery"] * self.is_study) as sql:
            return find(sql, self.is_study)

    def sql(self, query: str, limit: int | None = None) -> Table:
        """The rows of a query, or its first `limit`."""
        with self.held_open() as sql:
            return sql(query, limit)

    @contextmanager
    def held_open(self, *slow_views: str) -> Iterator[Query]:
        """`sql` for many queries in a row, on one connection. The `slow_views` are worked out only once."""

        def sql(query: str, limit: int | None = None) -> Table:
            relation = connection.sql(_select(connection, query))
            shown = relation if limit is None else relation.limit(limit)
            return Table(relation.columns, _interruptibly(connection, shown.fetchall))

        with scratch_folder() as scratch, self._connection(scratch) as connection:
            for view in slow_views:
                keep = f"CREATE TEMP TABLE _{view} AS FROM {view}; CREATE OR REPLACE TEMP VIEW {view} AS FROM _{view}"
                _interruptibly(connection, partial(connection.execute, keep))
            yield sql

    def export(self, query: str, output: str | PathLike[str] | None, format: str | None = None) -> None:
        """Write a query's result as csv, tsv, json or parquet: to a file, or if None to standard output."""
        path = None if output is None else Path(output)
        format = format_of(path, format)
        with staged(path, [self.path]) as draft, self._connection(draft.parent) as connection:
            _interruptibly(connection, partial(write, connection, _select(connection, query), draft, format))

    def contents(self) -> Table:
        """The tables and views, with what each holds and its columns."""
        return self.sql(
            """SELECT name, about, string_agg(column_name, ', ' ORDER BY column_index) AS columns
            FROM (
                SELECT *, min(is_view) OVER (PARTITION BY name) AS is_view_in_file FROM (
                    SELECT database_name, table_name AS name, comment AS about, temporary, 0 AS is_view
                    FROM duckdb_tables
                    UNION ALL SELECT database_name, view_name, comment, temporary, 1 FROM duckdb_views
                ) QUALIFY temporary = max(temporary) OVER (PARTITION BY name)
            ) AS r JOIN duckdb_columns AS c ON name = table_name AND r.database_name = c.database_name
            GROUP BY name, about, is_view_in_file ORDER BY is_view_in_file, name"""
        )

    @contextmanager
    def _connection(self, scratch: Path) -> Iterator[DuckDBPyConnection]:
        """One that can reach no other folder than `scratch`."""
        with files.open_to_read(self.path) as connection:
            try:
                connection.execute("SET temp_directory = ?", [str(scratch)])
                connection.execute("SET enable_external_access = false; SET lock_configuration = true")
                update_views(connection)
                yield connection
            except duckdb.Error as error:
                raise CatsimError(f"{self.path}: {str(error).strip()}") from None


def _interruptibly(connection: DuckDBPyConnection, work: Callable[[], Result]) -> Result:
    """A query that is busy does not heed Ctrl-C, but another thread can stop it."""
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        try:
            while not wait([running], 0.1).done:  # on Windows only a timed wait can be interrupted
                pass
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], 0.05)
    return running.result()


def _select(connection: DuckDBPyConnection, query: str) -> str:
    """Anything but a plain SELECT must work as a subquery, which PIVOT does and no write can."""
    kinds = [statement.type for statement in connection.extract_statements(query)]
    for start in [start for start, kind in duckdb.tokenize(query) if kind.name != "comment"][-1:]:
        if query.encode()[start:].startswith(b";"):
            query = query.encode()[:start].decode()
    if kinds == [StatementType.SELECT]:
        return query
    subquery = f"SELECT * FROM (\n{query}\n)"
    try:
        connection.extract_statements(subquery)
    except duckdb.ParserException:
        raise duckdb.Error("give exactly one SELECT, PIVOT, DESCRIBE or SUMMARIZE. Nothing can be changed.") from None
    return subquery
