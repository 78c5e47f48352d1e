"""Creating the tables and views of a schema file, with their comments."""

import re
from pathlib import Path

from duckdb import DuckDBPyConnection

FORMAT_VERSION = 1

_RELATION = re.compile(r"^CREATE (TABLE|VIEW) (\w+) \S+ -- ([^\n]*)\n(.*?);$", re.MULTILINE | re.DOTALL)
_COLUMN = {
    "TABLE": re.compile(r"^    (\w+).* -- (.*)$", re.MULTILINE),
    "VIEW": re.compile(r"(\w+),? -- (.*)$", re.MULTILINE),
}


def create_schema(connection: DuckDBPyConnection, name: str) -> None:
    script = Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
    comments = {}
    for kind, relation, comment, columns in _RELATION.findall(script):
        comments[f"{kind} {relation}"] = comment
        comments |= {f'COLUMN {relation}."{column}"': text for column, text in _COLUMN[kind].findall(columns)}
    connection.execute(script + "".join(f"COMMENT ON {on} IS $${text}$$;" for on, text in comments.items()))
