"""Creating the tables and views of a run or a study, with their comments.

In the .sql files each trailing comment describes a table or a column, and a column without one means what the last
of that name did. Every column of a view has a name: DuckDB 1.0 refuses a view whose made-up names differ from its own.
"""

import re
from pathlib import Path
from typing import Literal

from duckdb import DuckDBPyConnection

from catsim.version import __version__

FORMAT_VERSION = 1

_RELATION = re.compile(r"^CREATE (TABLE|VIEW) (\w+) \S+ -- ([^\n]*)\n(.*?);$", re.MULTILINE | re.DOTALL)
_COLUMN = {
    "TABLE": re.compile(r"^    (\w+).* -- (.*)$", re.MULTILINE),
    "VIEW": re.compile(r"(\w+),? -- (.*)$", re.MULTILINE),
}
_FILES = {"run": ("common", "run", "living", "reported"), "study": ("common", "study")}
# What a study adds to the definitions that it shares with a run.
_STUDY_KEYS = {
    "    /* study keys */\n": """    condition_id INTEGER NOT NULL, -- See conditions.
    replication INTEGER NOT NULL, -- Counted from 1.
""",
    "/* condition */": "condition_id,",
    "/* replication */": "condition_id, replication,",
}


def create_schema(connection: DuckDBPyConnection, kind: Literal["run", "study"], scenario: str, seed: int) -> None:
    script = "".join(Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8") for name in _FILES[kind])
    for mark, keys in _STUDY_KEYS.items():
        script = script.replace(mark, keys if kind == "study" else "")
    connection.execute(script)
    columns = connection.sql("SELECT table_name, list(column_name) FROM duckdb_columns GROUP BY ALL").fetchall()
    comments, meanings = {}, dict[str, str]()
    for form, relation, comment, body in _RELATION.findall(script):
        meanings |= _COLUMN[form].findall(body)
        comments[f"{form} {relation}"] = comment
        comments |= {f'COLUMN {relation}."{column}"': meanings[column] for column in dict(columns)[relation]}
    connection.execute("".join(f"COMMENT ON {on} IS $${text}$$;" for on, text in comments.items()))
    connection.execute(
        "INSERT INTO run VALUES (?, ?, ?, ?, 'incomplete')", [scenario, seed, __version__, FORMAT_VERSION]
    )
