"""Seeding policies: which field-test items an examinee gets. They see only what a programme can know."""

from typing import Protocol

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import kernel
from catsim.exam.streams import pick, stream


class Seeding(Protocol):
    def publish(self, live: Ints) -> None:
        """From now on, choose among these items."""

    def choose(self, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        """A different item for each slot, given the ability estimate at each and its position."""


class RandomSeeding:
    """Every set of items is equally likely."""

    def __init__(self, key: int) -> None:
        self._key = key

    def publish(self, live: Ints) -> None:
        self._live, self._taken = live, np.zeros(len(live), bool)

    def choose(self, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        return _sample(self._live, self._taken, len(provisional), self._key, examinee)


class BalancedSeeding:
    """The least seen items come first, ties at random: the pool is dealt out like a deck, again and again.

    If items have been `given` unevenly before, the dealing starts once they are level.
    """

    def __init__(self, key: int, given: Ints | None = None) -> None:
        self._key, self._given = key, given

    def publish(self, live: Ints) -> None:
        self._deck, self._dealt = live.copy(), 0

    def choose(self, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        if self._given is not None:
            given = self._given[self._deck]
            if np.ptp(given) > 1:
                ties = np.random.default_rng([self._key, examinee]).random(len(given))
                least = self._deck[np.argpartition(given + ties, len(slots) - 1)[: len(slots)]]
                self._given[least] += 1
                return least
            self._deck, self._given = self._deck[np.argsort(-given, kind="stable")], None
            self._dealt = int((given > given.min()).sum())
        items = _deal(self._deck, self._dealt, len(provisional), self._key, examinee)
        self._dealt = (self._dealt + len(items)) % len(self._deck)
        return items


class FormSeeding:
    """Each group gets its own form, in a random order."""

    def __init__(self, key: int, by_group: list[Ints]) -> None:
        self._forms = [(RandomSeeding(key), form) for form in by_group]

    def publish(self, live: Ints) -> None:
        for shuffler, form in self._forms:
            shuffler.publish(form)

    def choose(self, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        return self._forms[group][0].choose(examinee, group, provisional, slots)


@kernel
def _sample(live: Ints, taken: Bools, count: int, key: int, examinee: int) -> Ints:
    """Draw until `count` different items have come up. `taken` is scratch space, left all false."""
    source, draws = stream(key, examinee), 0
    items = np.empty(count, np.int32)
    for slot in range(count):
        while True:
            items[slot] = pick(source, draws, len(live))
            draws += 1
            if not taken[items[slot]]:
                break
        taken[items[slot]] = True
    for slot in range(count):
        taken[items[slot]] = False
        items[slot] = live[items[slot]]
    return items


@kernel
def _deal(deck: Ints, dealt: int, count: int, key: int, examinee: int) -> Ints:
    """Continue a Fisher–Yates shuffle of `deck` from position `dealt`, starting again when it runs out."""
    source, end = stream(key, examinee), len(deck)
    items = np.empty(count, np.int32)
    for slot in range(count):
        if dealt == len(deck):
            dealt, end = 0, len(deck) - slot  # this examinee holds the items at the deck's end
        other = dealt + pick(source, slot, end - dealt)
        deck[dealt], deck[other] = deck[other], deck[dealt]
        items[slot] = deck[dealt]
        dealt += 1
    return items
