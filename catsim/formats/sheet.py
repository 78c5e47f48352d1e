"""A table with a header, its cells still text. Memory follows the cells that say something."""

import gc
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from catsim.errors import CatsimError, suggestion
from catsim.formats.rows import SAMPLE, Source, read_rows

MAX_COLUMNS = 100_000

_CHUNK_CELLS = 15_000  # few enough to stay in the processor's cache
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b")
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "sd"}
_GUARDED = re.compile(r"""^'(?=[-=+@])|^="(.*)"$""")  # how spreadsheets are told that a cell is text


def key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def number(text: str) -> float:
    """The number that a cell holds, with a decimal point or comma, or else NaN."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in text else math.nan


class Column(NamedTuple):
    """Cells are codes into the sheet's `texts`. Only the `rows` that differ from `usual` are listed."""

    name: str
    usual: int
    rows: Ints
    codes: Ints


@dataclass(frozen=True)
class Sheet:
    path: Path
    columns: list[Column]
    texts: list[str]  # every different cell; code 0 is the blank one
    row_numbers: Ints  # as a spreadsheet shows them
    skipped_rows: int  # empty ones, and those headed Total, Mean or the like

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def numbers(self) -> Floats:
        """For each code, its number or NaN."""
        return np.array([number(text) for text in self.texts])

    def find(self, role: str, usual_names: Iterable[str], chosen: Mapping[str, str] = {}) -> Column | None:
        """The column that the user chose for a role, or else the first to have one of its usual names."""
        if role in chosen:
            return self.named(chosen[role])
        for name in usual_names:
            if len(found := [column for column in self.columns if key(column.name) == name]) > 1:
                raise self.error(f"two columns could be the {role}: {found[0].name} and {found[1].name}")
            if found:
                return found[0]
        return None

    def require(self, role: str, usual_names: Sequence[str], chosen: Mapping[str, str] = {}) -> Column:
        if (column := self.find(role, usual_names, chosen)) is None:
            names = ", ".join(column.name for column in self.columns[:12])
            raise self.error(f"no column is named {usual_names[0]}; there are {names}. Use --column {role}=NAME.")
        return column

    def named(self, name: str) -> Column:
        exact = [column for column in self.columns if column.name == name]
        for column in exact or [column for column in self.columns if key(column.name) == key(name)]:
            return column
        raise self.error(f"no column is named {name}. {suggestion(name, (c.name for c in self.columns[:50]))}")

    def id_column(self, columns: Iterable[Column]) -> Column | None:
        """The first whose cells are all different words or whole numbers. Unheaded row names are the last resort."""
        for column in sorted(columns, key=lambda column: column.name == "column 1"):
            if len(column.codes) + 1 >= len(self) and len(codes := np.unique(self.cells(column))) == len(self):
                numbers = self.numbers[codes]
                if codes[0] and not ((numbers % 1 > 0) | (numbers < 0)).any() and not _DATE.match(self.texts[codes[0]]):
                    return column
        return None

    def with_rows(self, rows: Ints) -> "Sheet":
        """The same headings, for naming only these rows in messages."""
        return replace(self, row_numbers=self.row_numbers[rows])

    def cells(self, column: Column) -> Ints:
        codes = np.full(len(self), column.usual, np.int32)
        codes[column.rows] = column.codes
        return codes

    def cells_except(self, column: Column, skipped: Bools) -> tuple[Ints, Ints]:
        """The rows and codes of the cells whose code is not `skipped`."""
        rows, codes = (
            (column.rows, column.codes)
            if skipped[column.usual]
            else (np.arange(len(self), dtype=np.int32), self.cells(column))
        )
        kept = ~skipped[codes]
        return rows[kept], codes[kept]

    def labels(self, column: Column) -> tuple[list[str], Ints]:
        """A column's different texts in order of appearance, and each row's place among them. None may be blank."""
        codes = self.cells(column)
        self.refuse(codes == 0, lambda row: f"{column.name} is blank")
        present = np.zeros(len(self.texts), bool)
        present[codes] = True
        first = np.zeros(len(self.texts), np.int32)
        first[codes[::-1]] = np.arange(len(codes), dtype=np.int32)[::-1]
        different = np.flatnonzero(present)
        different = different[np.argsort(first[different])]
        first[different] = np.arange(len(different))
        return [self.texts[code] for code in different.tolist()], first[codes]

    def names(self, column: Column) -> list[str]:
        """A column whose every cell is a different name."""
        names, place = self.labels(column)
        self.refuse(place != np.arange(len(self)), lambda row: f"{column.name} {names[place[row]]} is there twice")
        return names

    def values(self, column: Column, optional: bool = False) -> Floats:
        """A column of numbers. If `optional`, a blank, NA or . is NaN."""
        codes = self.cells(column)
        different, place = np.unique(codes, return_inverse=True)
        texts = [self.texts[code] for code in different.tolist()]
        values = np.array([number(text) for text in texts])
        bad = np.isnan(values)
        bad[bad] = [not (optional and is_missing(text)) for text in compress(texts, bad)]
        self.refuse(bad[place], lambda row: f"{column.name} is {self.texts[codes[row]] or 'blank'}, not a number")
        return values[place]

    def refuse(self, wrong: Bools, cause: Callable[[int], str]) -> None:
        """Raise an error about the first row that is `wrong`, if any is."""
        if wrong.any():
            raise self.error(cause(int(wrong.argmax())), int(wrong.argmax()))

    def error(self, cause: str, row: int | None = None) -> CatsimError:
        return CatsimError(f"{self.path}{'' if row is None else f', row {self.row_numbers[row]}'}: {cause}")


def is_missing(text: str) -> bool:
    return len(text) < 5 and text.upper() in ("", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", ".", "-", "–", "—")


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Millions of short-lived rows hold no cycles, and looking for some would double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_garbage_collection()
def read_sheet(path: Path, source: Source | None = None) -> Sheet:
    """The table in a file, from its header on."""
    rows, numbers = source or read_rows(path)
    sample = list(islice(rows, SAMPLE))
    at, header = _find_header(path, sample) if numbers is None else (0, list(sample[0]))
    rows, width, coder = chain(sample[at + 1 :], rows), len(header), _Coder()
    parts: list[list[tuple[Ints, Ints]]] = [[] for _ in header]
    usual, row_numbers, read, kept = list[int](), [], at + 1, 0
    while chunk := list(islice(rows, max(_CHUNK_CELLS // width, 100))):
        lines = np.array(numbers[read : read + len(chunk)]) if numbers else read + 1 + np.arange(len(chunk))
        if set(map(len, chunk)) != {width}:
            chunk = [_evened(path, line, row, width) for line, row in zip(lines.tolist(), chunk, strict=True)]
        codes = coder.encode(chunk, width)
        filled = np.flatnonzero(codes.any(axis=1) & ~np.isin(codes[:, 0], coder.summaries))
        by_column = codes[filled].T.copy()
        usual = usual or [Counter(column[:SAMPLE].tolist() or [0]).most_common(1)[0][0] for column in by_column]
        for part, column, code in zip(parts, by_column, usual, strict=True):
            differs = np.flatnonzero(column != code)
            part.append(((kept + differs).astype(np.int32), column[differs]))
        row_numbers.append(lines[filled].astype(np.int32))
        read, kept = read + len(chunk), kept + len(filled)
    if not kept:
        raise CatsimError(f"{path}: there are no rows under the header")
    columns = []
    for place, (name, code, part) in enumerate(zip(header, usual, parts, strict=True), 1):
        differs, codes = (np.concatenate(arrays) for arrays in zip(*part, strict=True))
        part.clear()
        if name or code or len(codes):
            columns.append(Column(name or f"column {place}", code, differs, codes))
    return Sheet(path, columns, coder.texts, np.concatenate(row_numbers), read - at - 1 - kept)


class _Coder(dict[str, int]):
    """Gives each different text a number. Each way of writing it is tidied only once."""

    def __init__(self) -> None:
        super().__init__({"": 0})
        self.texts = [""]
        self.summaries: list[int] = []

    def __missing__(self, text: str) -> int:
        if (tidy := _tidy(text)) != text:
            code = self[tidy]
        else:
            code = len(self.texts)
            self.texts.append(text)
            if text.lower().rstrip(":") in _SUMMARIES:
                self.summaries.append(code)
        self[text] = code
        return code

    def encode(self, rows: list[Sequence[str]], width: int) -> Ints:
        codes = np.fromiter(map(self.__getitem__, chain.from_iterable(rows)), np.int32, len(rows) * width)
        return codes.reshape(-1, width)


def _tidy(text: str) -> str:
    text = text.strip()
    if text.isascii() and not text.startswith(("'", "=")):
        return text
    return _GUARDED.sub(r"\1", unicodedata.normalize("NFC", text).replace("\xa0", " ").strip(" \ufeff\u200b"))


def _find_header(path: Path, sample: list[Sequence[str]]) -> tuple[int, list[str]]:
    """The first row that fills most columns, unless a fuller row of words follows it: then it is a title."""
    rows = [(at, cells) for at, row in enumerate(sample) if any(cells := [_tidy(cell) for cell in row])]
    if not rows:
        raise CatsimError(f"{path}: the file is empty")
    used = len({place for _, row in rows for place, cell in enumerate(row) if cell})
    filled = [sum(map(bool, row)) for _, row in rows]
    k = next((k for k, cells in enumerate(filled) if 2 * cells > used), 0)
    while k + 1 < len(rows) and filled[k + 1] > filled[k] and all(math.isnan(number(c)) for c in rows[k + 1][1]):
        k += 1
    at, header = rows[k]
    while not header[-1] and all(len(row) < len(header) for _, row in rows[k + 1 :]):
        header.pop()
    if len(rows) > k + 2 and all(len(row) == len(header) + 1 and row[-1] for _, row in rows[k + 1 :]):
        header.insert(0, "")  # R writes row names without a heading
    if len(header) > MAX_COLUMNS:
        raise CatsimError(f"{path}: there are {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    for name, times in Counter(filter(None, header)).most_common(1):
        if times > 1:
            raise CatsimError(f"{path}, row {at + 1}: two columns are headed {name}. Is the row of headings missing?")
    return at, header


def _evened(path: Path, row_number: int, row: Sequence[str], width: int) -> Sequence[str]:
    """An empty row, or one with spare empty cells at its end, is harmless. Any other width is ragged."""
    if not "".join(row).strip(" \t\x1a"):
        return [""] * width
    if len(row) < width or "".join(row[width:]).strip():
        raise CatsimError(f"{path}, row {row_number}: it has {len(row)} cells, but the header has {width}")
    return row[:width]
