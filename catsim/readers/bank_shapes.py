"""Banks that do not come with a row for each item: GGUM2004's item file, and R mirt's lists of coefficients."""

import re
from pathlib import Path

from calibration.choices import MAX_CATEGORIES
from catsim.errors import CatsimError
from catsim.readers.reading import read_sheet
from catsim.readers.rows import is_text, numbered, open_text
from catsim.readers.sheet import Data, Sheet
from catsim.readers.winsteps import Numbered

_TAUS = [f"tau_{k}" for k in range(1, MAX_CATEGORIES)]
COEFFICIENT = re.compile(r"(.+)\.((?:ak|[abcdgtu])\d*|logit.[gu].)")


def read_bank_sheet(path: Data) -> Sheet:
    if is_text(path) and is_ggum2004(text := open_text(path).read()):
        return read_sheet(path, numbered(_ggum2004_rows(path, text)))
    sheet = read_sheet(path)
    rows = _mirt_rows(sheet)
    return read_sheet(sheet.path, numbered(iter(rows))) if rows else sheet


def is_ggum2004(text: str) -> bool:
    return "ITEM#" in text and "DELTA=" in text


def is_mirt_list(sheet: Sheet) -> bool:
    return bool(_mirt_rows(sheet))


def _ggum2004_rows(path: Path, text: str) -> Numbered:
    """Each item's first threshold is the fixed zero."""
    rows = [(0, ["item", "alpha", "delta", *_TAUS])]
    for number, line in enumerate(text.splitlines(), 1):
        fields, item = dict(re.findall(r"(\w+)[#=]\s*([-+.\dE]+)", line)), rows[-1][1]
        if "ITEM" in fields:
            rows.append((number, [fields.get(name, "?") for name in ("ITEM", "ALPHA", "DELTA")] + [""] * len(_TAUS)))
        elif fields.get("THRESHOLD", "1") != "1":
            if "" not in item or fields["THRESHOLD"] != str(item.index("") - 1):
                raise CatsimError(f"{path}, row {number}: this threshold is out of order, or one too many")
            item[item.index("")] = fields.get("TAU", "?")
    return iter(rows)


def _mirt_rows(sheet: Sheet) -> list[tuple[int, list[str]]]:
    """Without `simplify`, R writes ITEM.PARAMETER as the headings, or with `as.data.frame` as the rows' names."""
    names = [column.name for column in sheet.columns]
    if "GroupPars.MEAN_1" in names:
        cells = [(sheet.row_numbers[0], column.name, sheet.cells(column)[0]) for column in sheet.columns]
    elif "GroupPars.MEAN_1" in sheet.texts and "par" in names:
        labels = sheet.strings(sheet.columns[0])
        cells = list(zip(sheet.row_numbers, labels, sheet.cells(sheet.named("par")), strict=True))
    else:
        return []
    items: dict[str, tuple[int, dict[str, str]]] = {}
    for row, label, code in cells:
        if match := COEFFICIENT.fullmatch(label):
            items.setdefault(match[1], (int(row), {}))[1][match[2]] = sheet.texts[code]
        elif "." in label and not label.startswith("GroupPars."):
            raise sheet.error(f"{label} belongs to a model that is not read")
    header = list(dict.fromkeys(name for _, values in items.values() for name in values))
    rows = [(row, [item, *(values.get(name, "") for name in header)]) for item, (row, values) in items.items()]
    return [(0, ["item", *header]), *rows]
