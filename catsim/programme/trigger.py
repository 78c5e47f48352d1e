"""Trigger policies: which items are due for calibration."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.sitting import Sitting
from catsim.programme.interim import Interim


class Due(NamedTuple):
    items: list[int]
    threshold: int | None  # None when the examinees ran out
    time: int


class Trigger(Protocol):
    @property
    def progress(self) -> float:
        """From 0, to 1 when nothing more will come due."""

    def lacking(self) -> Floats:
        """The valid cases that each item is still expected to need, for the last goal. Weights are set by them."""
        return np.empty(0)

    def count(self, sitting: Sitting, invalid: Ints, now: int) -> Due | None:
        """Take in a finished sitting, and for each slot why the validity policy rejects it, or else 0."""

    def confirm(self, items: Ints, se: Floats) -> Ints:
        """The `items` that are still due, given their calibrated SEs. Any others go on collecting cases."""
        return items

    def close(self, now: int) -> Due | None:
        """What is due because no more examinees will come."""


class Thresholds(Trigger):
    """The whole pool is due each time its last item reaches a threshold of valid cases."""

    def __init__(self, pool: Ints, valid_cases: Ints, thresholds: Sequence[int]) -> None:
        """`valid_cases` has the count so far of every item."""
        self._pool, self._cases, self._ahead = pool, valid_cases, list(thresholds)
        self._short = self._count_short()
        self._just_fired = False

    @property
    def progress(self) -> float:
        return int(self._cases[self._pool].min()) / self._ahead[-1] if self._ahead else 1.0

    def lacking(self) -> Floats:
        return np.asarray(max(self._ahead, default=0.0) - self._cases)

    def count(self, sitting: Sitting, invalid: Ints, now: int) -> Due | None:
        self._short -= _add_cases(self._cases, sitting.items, invalid, self._ahead[0] if self._ahead else 0)
        self._just_fired = self._short == 0
        if not self._just_fired:
            return None
        threshold = self._ahead.pop(0)
        self._short = self._count_short()
        return Due(self._pool.tolist(), threshold, now)

    def close(self, now: int) -> Due | None:
        return None if self._just_fired else Due(self._pool.tolist(), None, now)

    def _count_short(self) -> int:
        """The items that are still under the next threshold."""
        return int((self._cases[self._pool] < (self._ahead[0] if self._ahead else np.inf)).sum())


class TargetPrecision(Trigger):
    """The whole pool is due once: when every item has met its `Goal`.

    Running estimates say when to calibrate, and the calibration's own SEs whether that was too soon.
    """

    def __init__(self, interim: Interim, threshold: int | None) -> None:
        self.interim = interim
        self._threshold = threshold
        self._pool = interim.pool.tolist()
        self._fired = self._just_fired = False

    @property
    def progress(self) -> float:
        items = self.interim.items[self._pool]
        return 1.0 if self._fired else float((items["cases"] / (items["cases"] + items["needed"].clip(0))).min())

    def lacking(self) -> Floats:
        return np.asarray(self.interim.items["needed"])

    def count(self, sitting: Sitting, invalid: Ints, now: int) -> Due | None:
        self.interim.add(sitting, invalid)
        self._just_fired = not (self.interim.unfinished or self._fired)
        self._fired |= self._just_fired
        return Due(self._pool, self._threshold, now) if self._just_fired else None

    def confirm(self, items: Ints, se: Floats) -> Ints:
        if self._just_fired and len(self.interim.reopen(items, se)):
            self._fired = self._just_fired = False
            return items[:0]
        return items

    def close(self, now: int) -> Due | None:
        return None if self._just_fired else Due(self._pool, None, now)


@kernel
def _add_cases(cases: Ints, items: Ints, invalid: Ints, threshold: int) -> int:
    """Count the valid responses. Returns how many items they take to the threshold."""
    reached = 0
    for slot in range(len(items)):
        if invalid[slot] == 0:
            cases[items[slot]] += 1
            reached += cases[items[slot]] == threshold
    return reached
