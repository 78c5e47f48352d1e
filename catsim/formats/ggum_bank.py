"""Banks of GGUM items: a table such as `catsim calibrate ggum` writes, or a GGUM2004 item file."""

import re
from pathlib import Path

import numpy as np

from calibration.ggum.model import MAX_CATEGORIES, Items, is_usable
from catsim.errors import CatsimError
from catsim.formats.responses import ITEM
from catsim.formats.rows import Rows, is_text, open_text
from catsim.formats.sheet import read_sheet

_TAUS = range(1, MAX_CATEGORIES)


def read_ggum_bank(path: Path) -> tuple[list[str], Items]:
    """The items' names and values. R mirt's `a1, b1, t1 …` also serve: its `t` is −tau."""
    text = open_text(path).read() if is_text(path) else ""
    sheet = read_sheet(path, _ggum2004_rows(path, text) if "ITEM#" in text and "DELTA=" in text else None)
    names = sheet.names(sheet.find("item", (*ITEM, "name", "id")) or sheet.columns[0])
    stem = "t" if sheet.find("tau", ["t1"]) else "tau"
    alpha, delta = sheet.find("alpha", ("alpha", "a", "a1")), sheet.find("delta", ("delta", "b", "b1"))
    taus = [
        column for k in _TAUS if (column := sheet.find(f"tau {k}", [f"{stem}{k}", stem * (k == 1) or "?"]))
    ]
    if not (alpha and delta and taus):
        raise sheet.error("a GGUM bank needs the columns item, alpha, delta and tau_1, tau_2 …")
    tau = np.column_stack([sheet.values(column, optional=True) for column in taus]) * (
        -1 if stem == "t" else 1
    )
    if tau.shape[1] > 1 and not tau[:, 0].any():  # the fixed zero, as GGUM2004 numbers them
        tau = tau[:, 1:]
    items = Items(sheet.values(alpha, optional=True), sheet.values(delta, optional=True), tau)
    values, calibrated = np.column_stack(items), ~np.isnan(items.alpha)
    usable = [
        count > 1 and is_usable(row[: count + 1]) for row, count in zip(values, items.categories, strict=True)
    ]
    sheet.refuse(
        calibrated & ~np.array(usable),
        lambda row: f"{names[row]} needs alpha > 0, a delta, and taus from 1 on",
    )
    return [name for name, known in zip(names, calibrated, strict=True) if known], Items(
        *(v[calibrated] for v in items)
    )


def _ggum2004_rows(path: Path, text: str) -> Rows:
    """A row for each line, so that messages give line numbers. Each item's first threshold is the fixed zero."""
    rows = [["item", "alpha", "delta", *(f"tau_{k}" for k in _TAUS)]]
    item: list[str] = []
    for line_number, line in enumerate(text.splitlines(), 1):
        fields = dict(re.findall(r"(\w+)[#=]\s*([-+.\dE]+)", line))
        rows += [[]] * (line_number - len(rows))
        if line.lstrip().startswith("ITEM#"):
            item = [fields.get(name, "?") for name in ("ITEM", "ALPHA", "DELTA")] + [""] * len(_TAUS)
            rows[line_number - 1 : line_number] = [item] if line_number > 1 else [rows[0], item]
        elif line.lstrip().startswith("THRESHOLD#") and fields.get("THRESHOLD") != "1":
            if not item or "" not in item or fields.get("THRESHOLD") != str(item.index("") - 1):
                raise CatsimError(
                    f"{path}, line {line_number}: this threshold is out of order, or one too many"
                )
            item[item.index("")] = fields.get("TAU", "?")
    return iter(rows)
