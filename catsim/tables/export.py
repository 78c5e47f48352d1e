"""Writing a DuckDB result as CSV, JSON or Parquet, to a file or to standard output."""

import errno
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from catsim.errors import CatsimError, disk_cause

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_OPTIONS = {
    "csv": "FORMAT csv, HEADER",
    "tsv": "FORMAT csv, HEADER, DELIMITER '\t'",
    "json": "FORMAT json, ARRAY true",
    "parquet": "FORMAT parquet",
}


def format_of(output: Path | None, requested: str | None) -> str:
    """The format that was asked for, or that the file's name implies."""
    implied = output.suffix.lower().lstrip(".") if output else ""
    if requested and implied in _OPTIONS and implied != requested:
        raise CatsimError(f"{output}: the name says {implied}, but the format asked for is {requested}")
    if (requested or implied) not in _OPTIONS:
        raise CatsimError(f"{output}: end the name with one of .{', .'.join(_OPTIONS)}")
    return requested or implied


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    if not output.resolve().parent.is_dir():
        raise CatsimError(f"{output}: there is no such folder")
    if output.exists():
        if not output.is_file():
            raise CatsimError(f"{output}: not an ordinary file")
        with output.open("rb") as file:
            is_database = file.read(12)[8:] == b"DUCK" or output.suffix == ".wal"
        if is_database or any(path.exists() and output.samefile(path) for path in inputs):
            raise CatsimError(f"{output}: a database or an input is never overwritten. Choose another name.")


@contextmanager
def staged(output: Path | None, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A path in a scratch folder. Once it is written whole, it becomes `output` or goes to standard output."""
    try:
        if output:
            check_output(output, inputs)
        with TemporaryDirectory(dir=output and output.resolve().parent, prefix=".catsim-") as scratch:
            draft = Path(scratch, "draft")
            yield draft
            if output is None:
                sys.stdout.flush()
                with draft.open("rb") as file:
                    shutil.copyfileobj(file, sys.stdout.buffer)
            else:
                if output.exists():
                    shutil.copymode(output, draft)
                draft.replace(output.resolve())
    except OSError as error:
        if output is None:
            raise
        raise CatsimError(f"{output}: {error.strerror}") from None


def write(connection: "DuckDBPyConnection", query: str, path: Path, format: str) -> None:
    """A failure to write is an `OSError`, which `staged` explains."""
    import duckdb

    relation = connection.sql(query)
    columns = [
        f"{_safe(f'#{number}', str(kind), format)} AS {_header(name, format)}"
        for number, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
    ]
    target = str(path).replace("'", "''")
    try:
        connection.execute(f"COPY (SELECT {', '.join(columns)} FROM (\n{query}\n)) TO '{target}' ({_OPTIONS[format]})")
    except duckdb.IOException as error:
        if path.parent.name in str(error) and (cause := disk_cause(str(error))):
            raise OSError(errno.EIO, cause) from None
        raise


def _safe(column: str, kind: str, format: str) -> str:
    """JSON has no NaN or infinity, and a spreadsheet would run text that starts like a formula."""
    if format == "json" and kind in ("DOUBLE", "FLOAT"):
        return f"CASE WHEN isfinite({column}) THEN {column} END"
    if format in ("csv", "tsv") and kind == "VARCHAR":
        formula = rf"regexp_matches({column}, '^[-=+@\t\r]') AND try_cast({column} AS DOUBLE) IS NULL"
        return f"CASE WHEN {formula} THEN '''' || {column} ELSE {column} END"
    return column


def _header(name: str, format: str) -> str:
    guard = "'" if format in ("csv", "tsv") and name.startswith(tuple("-=+@\t\r")) else ""
    return quoted(guard + name)


def quoted(name: str) -> str:
    """Any text as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'
