"""Showing numpy columns to DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]


def insert(connection: DuckDBPyConnection, table: str, columns: Columns, **constants: object) -> None:
    """Add rows by column name. Each constant goes in every row."""
    extra = "".join(f", ? AS {name}" for name in constants)
    with registered(connection, batch=columns):
        connection.execute(f"INSERT INTO {table} BY NAME SELECT *{extra} FROM batch", list(constants.values()))


@contextmanager
def registered(connection: DuckDBPyConnection, **tables: Columns) -> Iterator[None]:
    """Let SQL see each table under its keyword, without a copy. NaN reads as NULL."""
    for name, columns in tables.items():
        connection.register(name, columns)
    yield
    for name in tables:
        connection.unregister(name)


def one_row(**values: Any) -> Columns:
    return {name: np.array([v], object if v is None or isinstance(v, str) else None) for name, v in values.items()}


def joined(parts: Sequence[Columns]) -> Columns:
    """One table's rows after another's. A column that only some have is NULL in the others."""
    if len(parts) == 1:
        return parts[0]
    filled = [(part, len(next(iter(part.values())))) for part in parts]
    names = dict.fromkeys(name for part in parts for name in part)
    return {
        name: np.concatenate([part.get(name, np.full(rows * (name not in part), None)) for part, rows in filled])
        for name in names
    }
