"""Selection among Rasch items, of which the nearer in difficulty to theta is the more informative.

Each strand's unused items lie in order of difficulty around a gap that follows theta. The candidates
are then the items at the gap's two edges, and giving one widens the gap: there is nothing to search or skip.
Items of equal difficulty lie side by side, on one side of the gap.
"""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import compiled_methods, lean_kernel
from catsim.exam.selection.selector import Randomesque
from catsim.exam.streams import pick, stream, uniform


class SortedBank(NamedTuple):
    """The items by strand, then by banked difficulty. Each strand lies between a −∞ and a +∞."""

    b: Floats
    item: Ints
    # For each strand, the places just below and just above its gap, and the farthest that a sitting has disturbed.
    below: Ints
    above: Ints
    lowest: Ints
    highest: Ints


@compiled_methods
class Nearest(NamedTuple):
    """A `Selector`."""

    rule: Randomesque
    banked_b: Floats
    unused: SortedBank
    whole: SortedBank
    first: Ints  # for each strand, the place of its −∞; then the number of places
    has_ties: bool

    @staticmethod
    def of(rule: Randomesque, banked_b: Floats, strands: list[Ints], start: float) -> "Nearest":
        """`strands` holds each strand's items. The gaps begin closed, at the starting ability."""
        by_b = [items[np.argsort(banked_b[items], kind="stable")] for items in strands]
        b = np.concatenate([[-np.inf, *banked_b[items], np.inf] for items in by_b])
        item = np.concatenate([[-1, *items, -1] for items in by_b], dtype=np.int32)
        first = np.cumsum([0, *(len(items) + 2 for items in strands)])
        below = first[:-1] + [(banked_b[items] < start).sum() for items in strands]
        whole = SortedBank(b, item, below, below + 1, below.copy(), below + 1)
        return Nearest(rule, banked_b, deepcopy(whole), whole, first, bool((b[1:] == b[:-1]).any()))

    def select(self, examinee: int, position: int, theta: float) -> int:
        strand, ties = self.rule.strand[position], stream(self.rule.tie_key, examinee)
        nudge = 1e-9 * (uniform(ties, len(self.rule.strand)) - 0.5)  # decides between items equally far above and below
        item = _take(self.unused, strand, theta + nudge, self.rule.draw_rank(examinee, position))
        if self.has_ties:
            return _break_tie(self.unused, self.first, strand, item, self.banked_b[item], ties, position)
        return item

    def is_complete(self) -> bool:
        return True

    def put_back(self, items: Ints) -> None:
        """Copy back only the stretch of each strand that was disturbed."""
        unused, whole = self.unused, self.whole
        for strand in range(len(whole.below)):
            for place in range(unused.lowest[strand], unused.highest[strand] + 1):
                unused.b[place], unused.item[place] = whole.b[place], whole.item[place]
            unused.below[strand] = unused.lowest[strand] = whole.below[strand]
            unused.above[strand] = unused.highest[strand] = whole.above[strand]


@lean_kernel
def _take(unused: SortedBank, strand: int, theta: float, rank: int) -> int:
    """Remove and return the strand's item that is `rank`th nearest to theta, counting from 0."""
    b, item = unused.b, unused.item
    below, above = unused.below[strand], unused.above[strand]
    while b[above] < theta:
        below += 1
        b[below], item[below] = b[above], item[above]
        above += 1
    while b[below] > theta:
        above -= 1
        b[above], item[above] = b[below], item[below]
        below -= 1
    left, right = below, above
    for _ in range(rank):
        left_is_nearer = theta - b[left] <= b[right] - theta
        left -= left_is_nearer
        right += 1 - left_is_nearer
    left_is_nearer = theta - b[left] <= b[right] - theta
    place, edge, towards_gap = (left, below, 1) if left_is_nearer else (right, above, -1)
    chosen = item[place]
    while place != edge:
        b[place], item[place] = b[place + towards_gap], item[place + towards_gap]
        place += towards_gap
    unused.below[strand], unused.above[strand] = below - left_is_nearer, above + 1 - left_is_nearer
    unused.lowest[strand], unused.highest[strand] = min(unused.lowest[strand], left), max(unused.highest[strand], right)
    return chosen  # type: ignore[no-any-return]


@lean_kernel
def _break_tie(unused: SortedBank, first: Ints, strand: int, taken: int, b: float, source: int, draw: int) -> int:
    """The item just `taken`, of difficulty `b`, or in exchange for it any unused one of its strand and difficulty."""
    below, above = unused.below[strand], unused.above[strand]
    start, end = (first[strand], below + 1) if b <= unused.b[below] else (above, first[strand + 1])
    low, high = start + _count_under(unused.b[start:end], b, False), start + _count_under(unused.b[start:end], b, True)
    place = low + pick(source, draw, high - low + 1)
    if place < high:
        taken, unused.item[place] = unused.item[place], taken
        unused.lowest[strand] = min(unused.lowest[strand], place)
        unused.highest[strand] = max(unused.highest[strand], place)
    return taken


@lean_kernel
def _count_under(ascending: Floats, value: float, or_equal: bool) -> int:
    """By bisection. numba takes most of a second to compile `np.searchsorted`."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        is_under = ascending[middle] < value or (or_equal and ascending[middle] == value)
        low, high = (middle + 1, high) if is_under else (low, middle)
    return low
