"""A Winsteps SFILE or SAFILE. Step k of an item is its measure plus the Andrich threshold of its category k."""

import re
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np

from calibration.choices import MAX_CATEGORIES
from catsim.errors import CatsimError
from catsim.readers.reading import read_sheet
from catsim.readers.roles import headed
from catsim.readers.rows import numbered, open_text
from catsim.readers.sheet import Sheet
from catsim.readers.winsteps import STATUS_HEADINGS, status_meaning

_ROW = re.compile(r"(?:(?P<entry>\d{1,9})[\s,]+)?(?P<category>\d{1,3})[\s,]+(?P<threshold>[-+]?\d*\.?\d+)")
EVERY = 0  # stands for the entry in a file of one rating scale


def with_steps(items: Sheet, path: Path) -> Sheet:
    """An IFILE or IAFILE with columns step_1 …. Items of one grouping share the thresholds of any that is listed."""
    if len(columns := headed(items, ("entry", "measure"))) != 2:
        raise items.error("a second --bank is an SFILE, so the first must be its IFILE or IAFILE")
    entries, measures = (items.values(column, optional=True).tolist() for column in columns)
    groupings = next((items.strings(column) for column in headed(items, ("g", "grouping"))), ["0"] * len(items))
    listed = read_thresholds(path)
    shared = {group: listed[entry] for entry, group in zip(entries, groupings, strict=True) if entry in listed}
    shared.pop("0", None)  # the grouping of items that have their own
    steps = np.full((len(items), max(map(len, listed.values()))), np.nan)
    status = next(map(items.values, headed(items, STATUS_HEADINGS)), np.ones(len(items)))
    is_unusable = status_meaning(status).unusable
    for row, (entry, group) in enumerate(zip(entries, groupings, strict=True)):
        thresholds = listed.get(entry) or listed.get(EVERY) or shared.get(group) or []
        if not thresholds and not is_unusable[row]:
            raise items.error(f"{path} has no thresholds for entry {entry:g}", row)
        steps[row, : len(thresholds)] = measures[row] + np.array(thresholds)
    header = [*(column.name for column in items.columns), *(f"step_{k + 1}" for k in range(steps.shape[1]))]
    cells = zip(*map(items.strings, items.columns), *steps.T.astype(str).tolist(), strict=True)
    rows = zip(items.row_numbers.tolist(), map(list, cells), strict=True)
    return read_sheet(items.path, numbered(chain([(0, header)], rows)))


def read_thresholds(path: Path) -> dict[float, list[float]]:
    """By entry. The bottom category has a dummy threshold of 0, which is dropped."""
    found, last = defaultdict[float, list[float]](list), dict[float, int]()
    for line_number, line in enumerate(open_text(path), 1):
        text = line.partition(";")[0].replace('"', "").strip(" \t\r\n,")
        if not text or (not found and text[0].isalpha()):
            continue
        if not (match := _ROW.fullmatch(text)):
            raise CatsimError(f"{path}, row {line_number}: expected perhaps an entry, then a category and a threshold")
        entry, category, threshold = int(match["entry"] or EVERY), int(match["category"]), float(match["threshold"])
        if (category != last[entry] + 1 if entry in last else threshold != 0) or len(found[entry]) == MAX_CATEGORIES:
            raise CatsimError(
                f"{path}, row {line_number}: categories must rise by one from the bottom one, whose threshold is 0, "
                f"and the limit is {MAX_CATEGORIES}"
            )
        last[entry] = category
        found[entry].append(threshold)
    if not any(len(thresholds) > 1 for thresholds in found.values()) or (EVERY in found and len(found) > 1):
        raise CatsimError(f"{path}: an SFILE holds thresholds for one rating scale, or else for entries")
    return {entry: thresholds[1:] for entry, thresholds in found.items()}
