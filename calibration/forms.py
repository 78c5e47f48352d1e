"""Finding the forms of a test from who answered what.

People are split in two, again and again, for as long as one side has items of its own that nearly all of its
people got several of. That survives omitted answers and items seeded at random. An adaptive test gives no such
split, since some people always lie on the border between any two sides.

The constants were chosen on simulated forms, chains, booklets, multistage and adaptive tests.
"""

from typing import TYPE_CHECKING

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.choices import MAX_GROUPS
from calibration.responses import Responses

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FEWEST_PERSONS = 20  # fewer say too little about a population
SAMPLE = 3000  # persons who decide a split

_STRAY_RATE = 0.02  # an item is one side's own if the other side's rate is at most this share of that side's
_ON_THE_BORDER = 0.08  # the share of a side that may have hardly any of its own items


def answer_matrix(responses: Responses) -> "csr_array":
    """Persons × items, with −1 for a score of 0, +1 for any other, and nothing where there is no response."""
    from scipy.sparse import csr_array  # slow to load, and a simulation seldom needs it

    start, item, score = responses.in_order_of_person()
    signs = 2 * (score > 0).view(np.int8) - 1
    return csr_array((signs, item, start.astype(np.int32)), (responses.persons, responses.items))


def find_forms(answers: "csr_array", new: Bools | None = None) -> Ints:
    """Each person's form, counting from 0, from an `answer_matrix`.

    The `new` items are then searched by themselves, since an adaptive test can hide the blocks that are seeded in it.
    """
    form, rng = np.zeros(answers.shape[0], np.int32), np.random.default_rng(0)
    for items in [None] if new is None or new.all() or not new.any() else [None, new]:
        forms = int(form.max(initial=0)) + 1
        waiting = [np.flatnonzero(form == f) for f in range(forms)]
        while waiting and forms < MAX_GROUPS:
            members = waiting.pop(0)
            side = _split(answers, members, items, rng)
            if side is not None and min(side.sum(), (~side).sum()) >= FEWEST_PERSONS:
                form[members[side]] = forms
                forms += 1
                waiting += [members[side], members[~side]]
    return form


def sample_of(members: Ints, rng: np.random.Generator) -> Ints:
    return members if len(members) <= SAMPLE else np.sort(rng.choice(members, SAMPLE, replace=False))


def _split(answers: "csr_array", members: Ints, items: Bools | None, rng: np.random.Generator) -> Bools | None:
    """Which of these people are on one side of a clean split by their `items`, if there is one."""
    given = abs(answers[sample_of(members, rng)]).astype(np.float32)
    cases = given.sum(axis=0)
    kept = np.flatnonzero((cases >= 5) & (cases < given.shape[0]) & (True if items is None else items))
    if len(kept) < 2:
        return None
    given = given[:, kept]
    for item in _pivots(given, rng):
        side = given[:, [item]].toarray()[:, 0] > 0
        for turn in range(8):
            weights, cut = _classifier(given, side, None if turn else item)
            before, side = side, given @ weights > cut
            if side.all() or not side.any() or (turn and (side == before).all()):
                break
        if side.any() and not side.all() and (_has_own_items(given, side) or _has_own_items(given, ~side)):
            every_item = np.zeros(answers.shape[1], np.float32)
            every_item[kept], cut = _classifier(given, side, None)
            return np.asarray(abs(answers[members]) @ every_item > cut)
    return None


def _pivots(given: "csr_array", rng: np.random.Generator) -> list[int]:
    """The items at the two ends of the first principal component of who got what, by power iteration.

    There are none if its variance is about what chance gives, (1 + √(items / persons))².
    """
    (persons, items), by_item = given.shape, given.T
    rate = given.sum(axis=0) / persons
    sd, loading = np.sqrt(rate * (1 - rate)), rng.normal(size=items).astype(np.float32)
    for _ in range(10):
        scores = given @ (loading / sd) / (np.linalg.norm(loading) + 1e-30)
        loading = by_item @ (scores - scores.mean()) / sd
    if scores.var() < 1.2 * (1 + np.sqrt(items / persons)) ** 2:
        return []
    return [int(loading.argmax()), int(loading.argmin())]


def _rates(given: "csr_array", side: Bools) -> Floats:
    """The share of a side who got each item."""
    return np.asarray(side.astype(np.float32) @ given / side.sum())


def _classifier(given: "csr_array", side: Bools, ignored: int | None) -> tuple[Floats, float]:
    """Somebody is on `side` if their items' weights sum to more than the cut.

    It is Bayes' rule for items given independently at each side's rates. Lacking an item counts for little,
    since anybody may omit one.
    """
    ours, theirs = (0.9 * _rates(given, part) + 1e-4 for part in (side, ~side))
    if ignored is not None:
        ours[ignored] = theirs[ignored]
    lacking = np.log1p(-ours) - np.log1p(-theirs)
    return np.log(ours / theirs) - lacking, -float(lacking.sum())


def _has_own_items(given: "csr_array", side: Bools) -> bool:
    own = _rates(given, ~side) <= _STRAY_RATE * _rates(given, side)
    counts = (given @ own.astype(np.float32))[side]
    usual = np.median(counts)
    return bool(usual >= 2 and np.mean(counts <= max(1 if usual < 5 else 2, usual / 3)) <= _ON_THE_BORDER)
