"""Finding the items or people of one file in another."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np

from calibration.arrays import Ints


def places_in(known: Sequence[str], names: Sequence[str]) -> Ints:
    """Each name's place in `known`, or −1. Letter case and the .0 of 7.0 are ignored, if that confuses no two names."""
    exact = _places(known, names, str)
    if (exact >= 0).all():
        return exact
    return np.where(
        exact >= 0, exact, _places(known, names, lambda name: re.sub(r"^(\d+)\.0$", r"\1", name.casefold()))
    )


def places_by_name(names: list[str], items: list[str]) -> Ints:
    """The same for items, which programs respell. Failing the whole name, its first word serves."""

    def as_in_r(name: str) -> str:
        """R turns `Item 1` into `Item.1`, and `7` into `X7`."""
        return re.sub(r"^(?=\d)", "X", re.sub(r"[^\w.]", ".", name))

    def unpadded(name: str) -> str:
        """`Q01` is `Q1`."""
        return re.sub(r"(?<![\d.])0+(?=\d)", "", name)

    def matched(form: Callable[[str], str]) -> Ints:
        return places_in(list(map(form, names)), list(map(form, items)))

    places = places_in(names, items)
    for respelt in map(matched, (as_in_r, unpadded)):
        places = np.where((places < 0) & ~np.isin(respelt, places), respelt, places)
    if (places < 0).all():
        places = places_in(list(map(first_word, names)), items)
    return places if (places >= 0).any() else places_in(names, list(map(first_word, items)))


def places_by_number(known: Sequence[str], names: Sequence[str]) -> Ints:
    """The same for a file that knows items only by number, so that `ITEM07` is item 7."""
    return _places(known, names, lambda name: re.sub(r"^\D*0*(?=\d+$)", "", name))


def first_word(label: str) -> str:
    """A Winsteps label often goes on from a name to a description."""
    return label.replace("|", " ").partition(" ")[0]


def _places(known: Sequence[str], names: Sequence[str], form: Callable[[str], str]) -> Ints:
    """A name whose form is there twice, on either side, matches nothing."""
    known, names = list(map(form, known)), list(map(form, names))
    places = dict(zip(known, range(len(known)), strict=True))
    if len(places) < len(known):
        places |= {name: -1 for name, times in Counter(known).items() if times > 1}
    found = np.fromiter(map(places.get, names, repeat(-1)), int, len(names))
    return np.where(np.bincount(found + 1)[found + 1] > 1, -1, found)
