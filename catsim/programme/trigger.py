"""Trigger policies: which items are due for calibration."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from calibration.arrays import Ints
from calibration.compiled import kernel


class Due(NamedTuple):
    items: Ints
    threshold: int | None  # None when the examinees ran out


class Trigger(Protocol):
    @property
    def progress(self) -> float:
        """From 0, to 1 when nothing more will come due."""

    def count(self, items: Ints, verdicts: Ints) -> Due | None:
        """Take in one sitting's field-test items, with the validity policy's verdict on each."""

    def close(self) -> Due | None:
        """What is due because no more examinees will come."""


class Thresholds:
    """The whole pool is due each time its last item reaches a threshold of valid cases."""

    def __init__(self, size: int, thresholds: Sequence[int]) -> None:
        self._cases = np.zeros(size, np.int64)
        self._ahead = list(thresholds)
        self._short = size  # items still under the next threshold
        self._just_fired = False

    @property
    def progress(self) -> float:
        return int(self._cases.min()) / self._ahead[-1] if self._ahead else 1.0

    def count(self, items: Ints, verdicts: Ints) -> Due | None:
        self._short -= _add_cases(self._cases, items, verdicts, self._ahead[0] if self._ahead else 0)
        self._just_fired = self._short == 0
        if not self._just_fired:
            return None
        threshold = self._ahead.pop(0)
        self._short = int((self._cases < self._ahead[0]).sum()) if self._ahead else len(self._cases)
        return Due(np.arange(len(self._cases)), threshold)

    def close(self) -> Due | None:
        return None if self._just_fired else Due(np.arange(len(self._cases)), None)


@kernel
def _add_cases(cases: Ints, items: Ints, verdicts: Ints, threshold: int) -> int:
    """Count the valid responses. Returns how many items they take to the threshold."""
    reached = 0
    for slot in range(len(items)):
        if verdicts[slot] == 0:
            cases[items[slot]] += 1
            reached += cases[items[slot]] == threshold
    return reached
