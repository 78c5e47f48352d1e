"""A small result, held in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from catsim.errors import CatsimError
from catsim.tables.export import format_of, quoted, staged, write


@dataclass(frozen=True)
class Table:
    """Iterating gives each row as a dict; `table["name"]` gives a column as a list."""

    columns: list[str]
    rows: list[tuple[Any, ...]]

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> Self:
        """From lists or numpy arrays by name. NaN becomes None."""
        lists = (values.tolist() if hasattr(values, "tolist") else values for values in columns.values())
        known = ([value if value == value else None for value in values] for values in lists)
        return cls(list(columns), list(zip(*known, strict=True)))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)

    def __getitem__(self, column: str) -> list[Any]:
        if column not in self.columns:
            raise KeyError(column)
        index = self.columns.index(column)
        return [row[index] for row in self.rows]

    def export(self, output: str | PathLike[str] | None, format: str | None = None) -> None:
        """Write csv, tsv, json or parquet: to a file, or if None to standard output."""
        import duckdb

        path = None if output is None else Path(output)
        format = format_of(path, format)
        columns = ", ".join(f"unnest(?) AS {quoted(name)}" for name in self.columns)
        values = [[row[index] for row in self.rows] for index in range(len(self.columns))]
        with staged(path) as draft, duckdb.connect() as connection:
            connection.execute(f"CREATE TABLE held AS SELECT {columns}", values)
            try:
                write(connection.table("held"), draft, format)
            except duckdb.IOException as error:
                raise CatsimError(f"{path or draft}: {error}") from None
