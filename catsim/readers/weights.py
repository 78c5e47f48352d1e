"""Files of seeding weights: a row an item."""

from pathlib import Path

from catsim.readers.cells import key
from catsim.readers.layout import ITEM
from catsim.readers.reading import read_sheet

_MOST = 1e12


def read_weights(path: Path) -> list[tuple[str, float]]:
    """Each item's name and weight, from the columns `item` and `weight`."""
    sheet = read_sheet(path)
    named = [column for column in sheet.columns if key(column.name) in ITEM]
    names, weights = sheet.names(named[0] if named else sheet.named("item")), sheet.values(sheet.named("weight"))
    sheet.refuse((weights < 0) | (weights > _MOST), lambda row: f"a weight must be from 0 to {_MOST:g}")
    if not weights.any():
        raise sheet.error("no item has a weight above 0")
    return list(zip(names, weights.tolist(), strict=True))
