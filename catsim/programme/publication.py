"""Publication policies: which items enter and leave the live field-test pool and the bank, and when."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from catsim.store.records import Results


class Release(NamedTuple):
    """Items are counted over the first bank and then the field-test pool, except in `live`."""

    live: Ints
    events: dict[str, Ints]
    bank: tuple[Floats, Bools] | None = None  # if it changes: every item's banked difficulty, and which are given


class Publication(Protocol):
    def dates(self, start: int) -> Iterator[int]:
        """When to ask for a release. The first is `start`."""

    def release(self) -> Release: ...

    def review(self, items: Ints, results: Results) -> dict[str, Ints]:
        """Take in a calibration of these field-test items. Returns the events that it amounts to."""


class WholePool:
    """Every item is live from start to finish."""

    def __init__(self, bank_size: int, size: int) -> None:
        self._first, self._size = bank_size, size

    def dates(self, start: int) -> Iterator[int]:
        yield start

    def release(self) -> Release:
        live = np.arange(self._size, dtype=np.int32)
        return Release(live, {"seeded": self._first + live})

    def review(self, items: Ints, results: Results) -> dict[str, Ints]:
        return {}
