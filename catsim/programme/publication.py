"""Publication policies: which items enter and leave the live field-test pool, and when."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from calibration.arrays import Ints


class Release(NamedTuple):
    time: int
    live: Ints


class Publication(Protocol):
    def releases(self, start: int) -> Iterator[Release]:
        """The live pool from each publish date on. The first is at `start`."""


class WholePool:
    """Every item is live from start to finish."""

    def __init__(self, size: int) -> None:
        self._size = size

    def releases(self, start: int) -> Iterator[Release]:
        yield Release(start, np.arange(self._size, dtype=np.int32))
