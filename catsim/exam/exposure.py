"""Exposure control by item eligibility: each examinee is eligible for an item with a chance of the item's own.

The chances are tuned on pilot examinees and then held, so no sitting depends on another.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import compiled_methods
from catsim.exam.selection.selector import Selector
from catsim.exam.streams import stream, uniform

# Pilot examinees in each round. The early rounds find the items that are used, and the later ones settle their chances.
_ROUNDS = (150,) * 6 + (300,) * 4 + (600,) * 3 + (1000,) * 3
_MEMORY = 0.5  # the weight that a round's counts keep in the next
_SHORT_OF_CAP = 0.006  # about the error that the pilot leaves in a rate, so that the highest is not much over the cap
_LEAST = 1e-3


@compiled_methods
class Eligibility(NamedTuple):
    chance: Floats  # by item; empty if everybody is eligible for everything
    draw: Ints  # items of one set share a draw, so that somebody has its best items or none of them
    key: int

    @staticmethod
    def of(chance: Floats, item_set: Ints, key: int) -> "Eligibility":
        return Eligibility(chance, np.where(item_set < 0, np.arange(len(item_set)), -1 - item_set), key)

    def allows(self, examinee: int, item: int) -> bool:
        if not len(self.chance) or self.chance[item] >= 1:
            return True
        return uniform(stream(self.key, examinee), self.draw[item]) < self.chance[item]  # type: ignore[no-any-return]


@compiled_methods
class Capped(NamedTuple):
    """A `Selector` that passes over the items of another for which an examinee is not eligible, if enough are left."""

    selector: Selector
    eligibility: Eligibility
    strand: Ints  # at each position
    spare: Ints  # by strand
    passed: Ints  # by strand, and then in all: how many items this sitting has passed over
    passed_over: Ints  # and which

    @staticmethod
    def of(selector: Selector, eligibility: Eligibility, strand: Ints, usable: Ints) -> "Capped":
        """`usable` is how many of each strand's items a sitting could take."""
        spare = usable - np.bincount(strand, minlength=len(usable))
        space = np.zeros(len(usable) + 1, np.int64), np.empty(len(eligibility.draw), np.int32)
        return Capped(selector, eligibility, strand, spare, *space)

    def select(self, examinee: int, position: int, theta: float) -> int:
        strand, passed = self.strand[position], self.passed
        while True:
            item = self.selector.select(examinee, position, theta)
            if self.eligibility.allows(examinee, item) or passed[strand] >= self.spare[strand]:
                return item
            self.passed_over[passed[-1]] = item
            passed[strand] += 1
            passed[-1] += 1

    def is_complete(self) -> bool:
        return True

    def put_back(self, items: Ints) -> None:
        self.selector.put_back(items)
        self.selector.put_back(self.passed_over[: self.passed[-1]])
        for strand in range(len(self.passed)):
            self.passed[strand] = 0


def tuned(chance: Floats, rates: Callable[[Ints], Floats], cap: float, most: int, forced: Bools) -> Floats:
    """Set each item's `chance` of eligibility, in place. Returns the rates of exposure that the pilot then expects.

    `rates` gives those of some pilot examinees under the present chances. An item's rate is its chance times its
    appeal, the share of the eligible who get it. So the chance is set to cap / appeal. At `most` items go below 1,
    and none that is `forced` into every test.
    """
    given, eligible, seen, first = np.zeros(len(chance)), np.zeros(len(chance)), 0.0, 1
    for examinees in _ROUNDS:
        given = _MEMORY * given + examinees * rates(np.arange(first, first + examinees))
        eligible, seen, first = _MEMORY * eligible + examinees * chance, _MEMORY * seen + examinees, first + examinees
        chance[:] = np.clip((cap - min(_SHORT_OF_CAP, cap / 20)) * eligible / np.maximum(given, 1e-9), _LEAST, 1)
        chance[forced] = 1
        chance[np.argsort(chance, kind="stable")[most:]] = 1
    return np.where(chance < cap / 2, given / seen, chance * given / eligible)  # the first are given though ineligible
