"""Creating the tables and views of a run or a study, with their comments.

In the .sql files each trailing comment describes a table or a column, and a column without one means what the last
of that name did. Every column of a view has a name: DuckDB 1.0 refuses a view whose made-up names differ from its own.
"""

import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple
from zlib import crc32

from duckdb import DuckDBPyConnection

from catsim.version import __version__

FORMAT_VERSION = 2

Kind = Literal["run", "study"]

_RELATION = re.compile(r"^CREATE ((TABLE|VIEW) (\w+) \S+ -- ([^\n]*)\n(.*?));$", re.MULTILINE | re.DOTALL)
_COLUMN = {
    "TABLE": re.compile(r"^    (\w+).* -- (.*)$", re.MULTILINE),
    "VIEW": re.compile(r"(\w+),? -- (.*)$", re.MULTILINE),
}
_TYPED_COLUMN = re.compile(r"^    (\w+) (\w+)(?: NOT NULL)?(?: DEFAULT ([^ ,]+))?", re.MULTILINE)
_IN_FORMAT_1 = {("items", "model"): "CASE WHEN true_b IS NULL THEN 'ggum' ELSE 'rasch' END"}
_FILES = {  # each after those that it reads
    "run": "common views/common run views/run views/living views/reported views/condition views/goals "
    "views/exposure views/replication views/outcomes",
    "study": "common views/common study views/study views/goals views/outcomes",
}


class _Relation(NamedTuple):
    definition: str  # what follows CREATE
    form: str  # TABLE or VIEW
    name: str
    about: str
    meanings: dict[str, str]  # by column


def create_schema(connection: DuckDBPyConnection, kind: Kind, scenario: str, seed: int) -> None:
    relations = _relations(kind)
    create_relations(connection, kind)
    _comment(connection, relations)
    connection.execute(f"COMMENT ON TABLE run IS $${relations[0].about} {_edition(kind)}$$")
    connection.execute(
        "INSERT INTO run VALUES (?, ?, ?, ?, 'incomplete')", [scenario, seed, __version__, FORMAT_VERSION]
    )


def update_views(connection: DuckDBPyConnection) -> None:
    """If a file's definitions are another version's, put this version's in front of them, as temporary views.

    A table that the file lacks is empty, and a column that it lacks has its default, or else NULL.
    """
    tables = dict(connection.execute("SELECT table_name, comment FROM duckdb_tables").fetchall())
    kind: Kind = "study" if "conditions" in tables else "run"
    if str(tables.get("run")).endswith(_edition(kind)):
        return
    made, views = [], connection.execute("SELECT view_name FROM duckdb_views").fetchall()
    for relation in _relations(kind):
        if relation.form == "VIEW" or (relation.name not in tables and (relation.name,) not in views):
            connection.execute(f"CREATE TEMP {relation.definition}")
            made.append(relation)
        elif columns := _with_missing_columns(connection, relation):
            connection.execute(f"CREATE TEMP VIEW {relation.name} AS SELECT {columns} FROM catsim.{relation.name}")
            made.append(relation._replace(form="VIEW"))
    _comment(connection, made)


def _with_missing_columns(connection: DuckDBPyConnection, table: _Relation) -> str | None:
    """What to select from a stored table to give it today's columns; None if it has them all."""
    stored = connection.sql(f"FROM {table.name}").columns
    columns = {
        name: f'"{name}"'
        if name in stored
        else f'CAST({_IN_FORMAT_1.get((table.name, name), default or "NULL")} AS {type_}) AS "{name}"'
        for name, type_, default in _TYPED_COLUMN.findall(table.definition)
    }
    return None if set(columns) <= set(stored) else ", ".join(columns.values())


def create_relations(connection: DuckDBPyConnection, kind: Kind, views: Literal["", "TEMP"] = "") -> None:
    """The tables and views, without their comments."""
    connection.execute("".join(f"CREATE {views * (r.form == 'VIEW')} {r.definition};" for r in _relations(kind)))


@cache
def _relations(kind: Kind) -> list[_Relation]:
    script = "".join(
        (Path(__file__).parent / f"{name}.sql").read_text(encoding="utf-8") for name in _FILES[kind].split()
    )
    relations, meanings = [], dict[str, str]()
    for definition, form, name, about, body in _RELATION.findall(script):
        meanings = meanings | dict(_COLUMN[form].findall(body))
        relations.append(_Relation(definition, form, name, about, meanings))
    return relations


def _edition(kind: Kind) -> str:
    """A mark that changes whenever a definition does."""
    definitions = "".join(relation.definition for relation in _relations(kind))
    return f"Edition {crc32(definitions.encode()):08x}."


def _comment(connection: DuckDBPyConnection, relations: list[_Relation]) -> None:
    comments = {}
    for _, form, name, about, meanings in relations:
        comments[f"{form} {name}"] = about
        comments |= {f'COLUMN {name}."{column}"': meanings[column] for column in connection.sql(f"FROM {name}").columns}
    connection.execute("".join(f"COMMENT ON {on} IS $${text}$$;" for on, text in comments.items()))
