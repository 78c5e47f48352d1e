"""What a response file's cells mean as scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from catsim.readers.cells import is_missing, number, score
from catsim.readers.layout import BLANK, Layout
from catsim.readers.sheet import Column, Sheet


class Tally(NamedTuple):
    """A column's different numbers, how often each occurs, and how many of its cells are words."""

    values: Floats
    times: Ints
    words: int

    @property
    def cells(self) -> int:
        return int(self.times.sum()) + self.words

    def share(self, values: Sequence[float] | Floats) -> float:
        """The share of the cells that have one of these values. An empty column contradicts nothing."""
        return float(self.times[np.isin(self.values, values)].sum() / self.cells) if self.cells else 1.0


class Scores(NamedTuple):
    """The arrays have an entry for each code of the sheet."""

    sheet: Sheet
    missing: Bools  # not administered, or omitted: no answer
    value: Floats  # NaN for a word
    highest: int
    omitted: Bools

    @classmethod
    def of(cls, sheet: Sheet, columns: Sequence[Column], layout: Layout, highest: int) -> "Scores":
        """Only the cells of these columns are given a meaning."""
        used, missing, omitted = np.zeros((3, len(sheet.texts)), bool)
        for column in columns:
            used[column.codes] = used[column.usual] = True
        texts, value = sheet.texts_of(np.flatnonzero(used)), np.full(len(used), np.nan)
        value[used] = list(map(score, texts))
        for marked, codes in (missing, layout.missing), (omitted, layout.omitted):
            words = {"" if code == BLANK else code.upper() for code in map(str, codes)}
            marked[used] = [text.upper() in words for text in texts]
            marked |= np.isin(value, list(map(number, words)))
        missing[used] |= np.array(list(map(is_missing, texts)), bool)
        return cls(sheet, missing | omitted, value, highest, omitted)

    @property
    def absent(self) -> Bools:
        """Not administered, or not reached."""
        return self.missing & ~self.omitted

    @property
    def allowed(self) -> Floats:
        return np.arange(self.highest + 1.0)

    @property
    def in_words(self) -> str:
        return "0 or 1" if self.highest == 1 else "a whole number from 0 up"

    def tally(self, column: Column) -> Tally:
        codes, times = np.unique(self.sheet.cells_except(column, self.missing)[1], return_counts=True)
        is_word = np.isnan(self.value[codes])
        values, place = np.unique(self.value[codes[~is_word]], return_inverse=True)
        return Tally(values, np.bincount(place, times[~is_word], len(values)), int(times[is_word].sum()))
