"""From a file or a data frame to a `Sheet`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from calibration.arrays import Ints
from catsim.errors import CatsimError
from catsim.readers.cells import tidied
from catsim.readers.margins import check_header, find_header, summary_rows
from catsim.readers.rows import SAMPLE, Rows, Source, contents, is_text, read_rows
from catsim.readers.sheet import Body, Column, Data, Sheet

_CHUNK_CELLS = 15_000  # few enough to stay in the processor's cache
_LONG, _NARROW = 50_000, 24  # DuckDB repays its start on this many lines, if they have no more columns than this


class Frame(Protocol):
    """A pandas or polars frame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Given = str | PathLike[str] | Frame | Sheet


def as_data(given: Given, name: str) -> Data:
    """A path, or a frame's cells under a `name` for messages."""
    if isinstance(given, str | PathLike):
        return Path(given)
    if isinstance(given, Sheet):
        return given
    from catsim.readers.bodies import frame_body

    return _sheet(Path(f"the {name} frame"), frame_body(given, name))


def read_sheet(path: Data, source: Source | None = None) -> Sheet:
    """The table in a file, from its header on."""
    if isinstance(path, Sheet):
        return read_sheet(path.path, source) if source else path
    if source is None and path.suffix.lower() in (".parquet", ".pq"):
        from catsim.readers.bodies import parquet_body

        contents(path, 0)  # for its checks
        return _sheet(path, parquet_body(path))
    rows, numbers, separator, lines = source or read_rows(path)
    sample = list(islice(rows, SAMPLE))
    above, header = find_header(path, sample) if numbers is None else (1, list(sample[0]))
    check_header(f"{path}, row {above}", header)
    if separator and lines > _LONG and len(header) <= _NARROW:
        from catsim.readers.bodies import delimited_body

        del rows  # which holds the whole file
        if body := delimited_body(path, separator, header, above, lines):
            return _sheet(path, body)
        rows = islice(read_rows(path).rows, len(sample), None)
    sheet = _sheet(path, _body(path, header, chain(sample[above:], rows), above, numbers))
    return replace(sheet, is_declared=numbers is not None and is_text(path))


def _sheet(path: Path, body: Body) -> Sheet:
    check_header(str(path), [column.name for column in body.columns])
    named = (
        replace(c, name=c.name or f"column {k}") for k, c in enumerate(body.columns, 1) if c.name or c.says_anything
    )
    sheet = Sheet(path, list(named), body.texts, body.row_numbers)
    filled = np.zeros(len(sheet), bool)
    for column in sheet.columns:
        if not filled.all():
            filled |= sheet.cells(column) > 0
    if not filled.any():
        raise CatsimError(f"{path}: there are no rows under the header")
    sheet = sheet.without(~filled, "empty")
    return sheet.without(summary_rows(sheet), "totals or means of the rows above")


def _body(path: Path, header: list[str], rows: Rows, read: int, numbers: list[int] | None) -> Body:
    """Row by row, which suits wide and sparse tables, and can name a ragged row."""
    width, coder, kept = len(header), _Coder(), 0
    parts: list[list[tuple[Ints, Ints]]] = [[] for _ in header]
    usual, row_numbers = list[int](), list[Ints]()
    while chunk := list(islice(rows, max(_CHUNK_CELLS // width, 100))):
        lines = np.array(numbers[read : read + len(chunk)]) if numbers else read + 1 + np.arange(len(chunk))
        if set(map(len, chunk)) != {width}:
            chunk = [_evened(path, line, row, width) for line, row in zip(lines.tolist(), chunk, strict=True)]
        codes = np.fromiter(map(coder.__getitem__, chain.from_iterable(chunk)), np.int32, len(chunk) * width)
        by_column = codes.reshape(-1, width).T.copy()
        usual = usual or [Counter(column[:SAMPLE].tolist()).most_common(1)[0][0] for column in by_column]
        for part, column, code in zip(parts, by_column, usual, strict=True):
            differs = np.flatnonzero(column != code)
            part.append(((kept + differs).astype(np.int32), column[differs]))
        row_numbers.append(lines.astype(np.int32))
        read, kept = read + len(chunk), kept + len(chunk)
    columns = []
    for name, code, part in zip(header, usual, parts, strict=False):
        columns.append(Column(name, code, *map(np.concatenate, zip(*part, strict=True))))
        part.clear()
    return Body(columns, coder.texts, np.concatenate(row_numbers or [np.zeros(0, np.int32)]))


class _Coder(dict[str, int]):
    """Gives each different text a number. Each way of writing it is tidied only once."""

    def __init__(self) -> None:
        super().__init__({"": 0})
        self.texts = [""]

    def __missing__(self, text: str) -> int:
        if (tidy := tidied(text)) != text:
            code = self[tidy]
        else:
            code = len(self.texts)
            self.texts.append(text)
        self[text] = code
        return code


def _evened(path: Path, row_number: int, row: Sequence[str], width: int) -> Sequence[str]:
    """An empty row, or one with spare empty cells at its end, is harmless. Any other width is ragged."""
    if not "".join(row).strip(" \t\x1a"):
        return [""] * width
    if len(row) < width or "".join(row[width:]).strip():
        raise CatsimError(f"{path}, row {row_number}: it has {len(row)} cells, but the header has {width}")
    return row[:width]
