"""Text files, workbooks and the files of statistics packages as rows of text."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard, cast

from charset_normalizer import from_bytes

from catsim.errors import CatsimError
from catsim.readers.sheet import Data
from catsim.readers.winsteps import Numbered, reader_for

Rows = Iterator[Sequence[str]]

MAX_BYTES = 2 * 10**9
SAMPLE = 200  # rows that decide the separator and the header

_ENCODINGS = ["utf_8", "cp1252", "utf_16"]  # in order of preference: the library's own ranking garbles some UTF-8
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_BARE_FORMULA = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_PACKAGES = {".sav": "SPSS", ".zsav": "SPSS", ".por": "SPSS", ".sas7bdat": "SAS", ".xpt": "SAS", ".dta": "Stata"}
_UNREAD = {
    "JSON": (".json", ".jsonl", ".jsonlines", ".ndjson"),
    "R data": (".rds", ".rda", ".rdata"),
    "an archive": (".zip", ".gz", ".bz2", ".xz", ".7z", ".tar"),
    "an Arrow file": (".arrow", ".feather"),
    "a database": (".duckdb", ".db", ".sqlite", ".mdb", ".accdb"),
    "a document": (".pdf", ".doc", ".docx", ".rtf", ".html", ".xml"),
}
_files_read = ContextVar[list[Path]]("files_read")


class Source(NamedTuple):
    """`numbers` is for a format with a header of its own, first of the rows: it fills with each row's line."""

    rows: Rows
    numbers: list[int] | None = None
    separator: str | None = None  # of a delimited file that DuckDB may read instead
    lines: int = 0  # of that file, without the empty ones at its end


def read_rows(path: Path) -> Source:
    suffix = path.suffix.lower()
    for kind in (kind for kind, suffixes in _UNREAD.items() if suffix in suffixes):
        raise CatsimError(f"{path}: this is {kind}. Save the table as CSV, TSV, xlsx, Parquet, or for SPSS or SAS.")
    if not is_text(path):
        return Source(_workbook(path)) if suffix in _WORKBOOKS else numbered(enumerate(_package(path)))
    text = open_text(path)
    sample = list(islice(text, SAMPLE))
    text.seek(0)
    if reader := reader_for(sample):
        return numbered(reader(path, ((k, line.rstrip()) for k, line in enumerate(text, 1) if line.strip())))
    separator = separator_of(sample)
    if separator == " " or text.encoding == "utf_16" or not path.is_file():
        return Source(_delimited(path, text, separator))
    content = cast(io.BytesIO, text.buffer).getvalue()
    lines = content.count(b"\n", 0, -100) + content[-100:].rstrip(b"\r\n").count(b"\n") + 1
    return Source(_delimited(path, text, separator), None, separator, lines)


def separator_of(lines: list[str]) -> str:
    return max("\t;,| ", key=lambda mark: _regularity(lines, mark))


@contextmanager
def noting_files() -> Iterator[list[Path]]:
    """A list that fills with the files that are read, such as those that a control file names."""
    token = _files_read.set(files := list[Path]())
    try:
        yield files
    finally:
        _files_read.reset(token)


def numbered(rows: Numbered) -> Source:
    numbers: list[int] = []

    def noting() -> Rows:
        for number, row in rows:
            numbers.append(number)
            yield row

    return Source(noting(), numbers)


def is_text(path: Data) -> TypeGuard[Path]:
    return isinstance(path, Path) and path.suffix.lower() not in (*_WORKBOOKS, *_PACKAGES, ".parquet", ".pq")


def open_text(path: Path) -> io.TextIOWrapper:
    content = contents(path)
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100)
    text = min(readings, key=lambda reading: (not reading.bom, _ENCODINGS.index(reading.encoding)), default=None)
    if text is None:
        raise CatsimError(f"{path}: not a text file. Save it as CSV in UTF-8.")
    return io.TextIOWrapper(io.BytesIO(content), text.encoding.replace("utf_8", "utf_8_sig"), newline="")


def contents(path: Path, most: int = -1) -> bytes:
    _files_read.get([]).append(path.absolute())
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CatsimError(f"{path}: the limit on a file's size is 2 GB")
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise CatsimError(f"{path}: {error.strerror}") from None


def _delimited(path: Path, text: io.TextIOWrapper, separator: str) -> Rows:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise CatsimError(f"{path}, line {reader.line_num}: a quotation mark is out of place ({error})") from None


def _regularity(lines: list[str], separator: str) -> float:
    """How many lines this separator cuts into one same number of cells. Spaces count only if nothing else does."""
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0
    most = max((count for width, count in widths.items() if width > 1), default=0)
    return most if separator != " " else (most - 1) / 2


def _workbook(path: Path) -> Rows:
    from python_calamine import CalamineError, CellError, SheetVisibleEnum, load_workbook

    try:
        book = load_workbook(io.BytesIO(content := contents(path)))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for name in visible if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    except CalamineError as error:
        raise CatsimError(f"{path}: not a readable workbook ({error})") from None
    if len(sheets) > 1:
        names = ", ".join(sheet.name for sheet in sheets)
        raise CatsimError(f"{path}: several sheets hold data ({names}). Hide the others, or save one by itself.")
    _refuse_bare_formulas(path, content)
    rows: Iterable[Sequence[object]] = sheets[0].iter_rows(preserve_errors=True) if sheets else []
    for row_number, row in enumerate(rows, 1):
        for place, cell in enumerate(row) if CellError in map(type, row) else ():
            if isinstance(cell, CellError) and cell.value != "#N/A":
                address = f"{_letters((sheets[0].start or (0, 0))[1] + place)}{row_number}"
                raise CatsimError(f"{path}, cell {address}: it holds the error {cell.value}")
        yield ["" if isinstance(cell, CellError) else _shown(cell) for cell in row]


def _refuse_bare_formulas(path: Path, content: bytes) -> None:
    """A program that writes an xlsx file may store no value for a formula, which calamine would give as blank."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            if b"</f>" in (xml := archive.read(name)) and (match := _BARE_FORMULA.search(xml)):
                cause = "its formula has no stored value. Open the workbook in a spreadsheet program, and save it."
                raise CatsimError(f"{path}, cell {match[1].decode()}: {cause}")


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _shown(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _package(path: Path) -> Iterator[list[str]]:
    """Codes are read, not their labels. Those that the file declares missing are blank."""
    suffix = path.suffix.lower()
    try:
        import pyreadstat
    except ImportError:
        extra = 'pip install "catsim-fieldtest[readstat]"'
        raise CatsimError(f"{path}: to read {_PACKAGES[suffix]} files, first run {extra}") from None
    contents(path, 0)  # for its checks
    read = getattr(pyreadstat, "read_" + {".zsav": "sav", ".xpt": "xport"}.get(suffix, suffix[1:]))
    try:
        columns, _ = read(str(path), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise CatsimError(f"{path}: not a readable {_PACKAGES[suffix]} file ({error})") from None
    yield list(columns)
    yield from (list(map(_shown, row)) for row in zip(*columns.values(), strict=True))
