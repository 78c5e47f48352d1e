"""Selection by maximum information, under any mix of models.

The ability scale is cut into cells. Each cell lists a strand's items, best first, with the log of their information at
its two edges. Between the edges a straight line gives that log to within a known margin, which nearly always settles
which item to give. Where it does not, the information is worked out exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import compiled_methods
from calibration.items import Items
from calibration.scoring.curves import ItemCurves, information, information_table
from catsim.exam.selection.selector import Randomesque
from catsim.exam.streams import stream, uniform

_CELLS = 512  # more take longer to list, and fewer leave more to work out; no result depends on it
_AT_ONCE = 2_000_000  # entries of a table of information
_LEAST = 1e-300  # information, so that its log is finite


class Lists(NamedTuple):
    """The cells' lists, end to end. `left` and `right` are log information, and the greater of the two descends."""

    item: Ints
    left: Floats
    right: Floats


@compiled_methods
class MostInformative(NamedTuple):
    """A `Selector`. Beyond the cells, at each end, is one more that lists all the strand's items as equals."""

    rule: Randomesque
    curves: ItemCurves
    low: float  # where the cells begin
    width: float  # of a cell
    margin: float
    lists: Lists
    first: Ints  # where each list begins, by strand and then cell; then their whole length
    used: Bools
    shortlist: Ints  # working space: the items that could be the one to give
    value: Floats  # and the log of their information

    @staticmethod
    def of(
        rule: Randomesque, banked: Items, strands: list[Ints], low: float, high: float, passed_over: int = 0
    ) -> "MostInformative":
        """`strands` holds each strand's items. Selection is quickest for abilities from `low` to `high`.

        A sitting may take `passed_over` items besides those that it gives.

        The log of an item's information has a second derivative within ±2s², for s its slope times its top score.
        So in a cell of width h, it strays from the line by (s·h)²/4 at most.
        """
        curves, edges, most = ItemCurves.of(banked), np.linspace(low, high, _CELLS + 1), int(rule.choices.max())
        width = (high - low) / _CELLS
        margin = ((banked.a * (banked.categories - 1))[np.concatenate(strands)].max() * width) ** 2 / 4 + 1e-8
        parts = []
        for strand, items in enumerate(strands):
            depth, step = (
                min((rule.strand == strand).sum() + most + passed_over, len(items)),
                _AT_ONCE // (len(items) + 1),
            )
            beyond = np.array([len(items)]), items, *np.zeros((2, len(items)))
            within = [_lists(curves, items, edges[k : k + step + 1], depth, margin) for k in range(0, _CELLS, step)]
            parts += [beyond, *within, beyond]
        lengths, item, left, right = map(np.concatenate, zip(*parts, strict=True))
        lists = Lists(item.astype(np.uint32), left, right)
        space = np.zeros(banked.size, bool), np.empty(banked.size + 1, int), np.empty(banked.size + 1)
        return MostInformative(rule, curves, low, width, margin, lists, np.cumsum([0, *lengths]), *space)

    def select(self, examinee: int, position: int, theta: float) -> int:
        place = min(max((theta - self.low) / self.width + 1, 0.0), _CELLS + 1.0)
        number, across = self.rule.strand[position] * (_CELLS + 2) + int(place), place - int(place)
        rank = self.rule.draw_rank(examinee, position)
        count = self.make_shortlist(self.first[number], self.first[number + 1], across, rank)
        item = self.shortlist[self.of_rank(count, rank, examinee, theta)]
        self.used[item] = True
        return item  # type: ignore[no-any-return]

    def make_shortlist(self, start: int, end: int, across: float, rank: int) -> int:
        """List the unused items that could be among the `rank` + 1 best, with their lines' values. Returns how many.

        A used item is overwritten by the next, because a processor could not foresee a test for it.
        """
        (item, left, right), entry, count, least = self.lists, np.uint64(start), np.uint64(0), math.inf
        while count <= rank:
            self.shortlist[count] = item[entry]
            self.value[count] = left[entry] + across * (right[entry] - left[entry])
            entry, count = entry + np.uint64(1), count + np.uint64(not self.used[item[entry]])
        for k in range(count):
            least = min(least, self.value[k])
        while entry < end and max(left[entry], right[entry]) + 2 * self.margin >= least:
            self.shortlist[count] = item[entry]
            self.value[count] = left[entry] + across * (right[entry] - left[entry])
            entry, count = entry + np.uint64(1), count + np.uint64(not self.used[item[entry]])
        return np.int64(count)  # type: ignore[return-value]

    def of_rank(self, count: int, rank: int, examinee: int, theta: float) -> int:
        """The place in the shortlist of the item that `rank` others beat. It is usually at or near `rank`."""
        value, tried, doubt = self.value, rank, 2 * self.margin
        while True:
            above = near = 0
            for k in range(count):
                above += value[k] > value[tried] + doubt
                near += abs(value[k] - value[tried]) <= doubt
            if not above <= rank < above + near:
                tried = self.next_in_value(count, value[tried], 1.0 if above > rank else -1.0)
            elif near == 1:
                return tried
            else:
                return self.of_exact_rank(count, rank, value[tried], examinee, theta)

    def next_in_value(self, count: int, value: float, direction: float) -> int:
        nearest, found = math.inf, 0
        for k in range(count):
            if 0 < direction * (self.value[k] - value) < nearest:
                nearest, found = direction * (self.value[k] - value), k
        return found

    def of_exact_rank(self, count: int, rank: int, about: float, examinee: int, theta: float) -> int:
        """By sorting the best to the top, with exact values for those that may lie either side of the one sought.

        Its line is within two margins of `about`. A hair of chance has equal items used equally.
        """
        shortlist, values = self.shortlist, self.value
        for k in range(count):
            item, value, place = shortlist[k], values[k], min(k, rank + 1)
            if abs(value - about) <= 4 * self.margin:
                value = math.log(information(self.curves, self.curves.model, item, theta) + _LEAST)
                value -= 1e-12 * uniform(stream(self.rule.tie_key, examinee), item)
            while place and value > values[place - 1]:
                values[place], shortlist[place] = values[place - 1], shortlist[place - 1]
                place -= 1
            values[place], shortlist[place] = value, item
        return rank

    def is_complete(self) -> bool:
        return True

    def put_back(self, items: Ints) -> None:
        for item in items:
            self.used[item] = False


def _lists(
    curves: ItemCurves, items: Ints, edges: Floats, depth: int, margin: float
) -> tuple[Ints, Ints, Floats, Floats]:
    """The lengths and `Lists` of these cells. Each holds every item that could be among the `depth` best in it."""
    table = np.log(information_table(curves, items, edges) + _LEAST)
    left, right = table[:-1], table[1:]
    greater, least = (
        np.maximum(left, right),
        np.partition(np.minimum(left, right), -depth)[:, -depth, None] if depth else 0,
    )
    listed = greater + 2 * margin >= least
    cell, column = np.nonzero(listed)
    order = np.lexsort((-greater[listed], cell))
    return listed.sum(axis=1), items[column[order]], left[listed][order], right[listed][order]
