"""How much harder an item is in these data than its values say, and for one group than for another."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from calibration.arrays import Floats
from calibration.cells import Cells
from calibration.items import Items
from calibration.marginal.m_step import EXTREME_ADJUSTMENT
from calibration.result import Dif

DELTA_UNITS = 2.35  # on the ETS scale, to one of log odds


def displacement(cells: Cells, items: Items) -> tuple[Floats, Floats, Floats]:
    """How far each item's own responses would move it, with abilities held; and two SEs of that.

    The first is where the item stands, as in Winsteps. The second is the greater of that and the SE where it would go,
    which a test needs on the flat part of a curve.
    """
    shift, at_start, at_end = (figure[:, 0] for figure in _shifts(cells, items, 1))
    return shift, at_start**-0.5, np.minimum(at_start, at_end) ** -0.5


def dif(cells: Cells, items: Items, groups: int) -> Dif:
    """The difference between an item's difficulties in two groups, with abilities held, and its z test.

    The classes are of slope × size, which is a log odds ratio.
    """
    shift, _, information = _shifts(cells, items, groups)
    size, se = shift[:, 1:] - shift[:, :1], np.sqrt(1 / information[:, 1:] + 1 / information[:, :1])
    p, to_delta = 2 * ndtr(-np.abs(size) / se), DELTA_UNITS * np.abs(items.a[:, None])
    return Dif(size, se, p, ets_classes(to_delta * size, to_delta * se, p))


def ets_classes(delta: Floats, se: Floats, p: Floats) -> NDArray[np.object_]:
    """B is a significant |delta| of 1 or more. C is one of 1.5 or more that is significantly above 1. The rest is A.

    C also takes a p under 0.01. That binds only in a small group, where it keeps false ones under 1%.
    """
    large, ets = np.abs(delta), np.full(delta.shape, None)
    ets[large >= 0], ets[(large >= 1) & (p < 0.05)] = "A", "B"
    ets[(ets == "B") & (large >= 1.5) & (large - 1 > 1.645 * se) & (p < 0.01)] = "C"
    return ets


def _shifts(cells: Cells, items: Items, groups: int) -> tuple[Floats, Floats, Floats]:
    """Items × groups: the shift of greatest likelihood, by Fisher scoring, and its information at 0 and there."""
    size, slope = items.size * groups, np.repeat(items.a, groups)

    def total(part: Cells, values: Floats) -> Floats:
        return part.total(values, part.item * groups + part.group, size)

    all_lowest = total(cells, 1.0 * (cells.score > 0)) == 0
    all_highest = total(cells, 1.0 * (cells.score < items.categories[cells.item] - 1)) == 0
    adjustment = EXTREME_ADJUSTMENT * slope * (1.0 * all_lowest - all_highest)
    shift, information, at_start = np.zeros(size), np.full(size, np.nan), None
    for _ in range(12):
        chances, rates = cells.predict(items, cells.nodes - shift[cells.item * groups + cells.group, None])
        rate = rates.sum(axis=2)
        latest = total(cells, (rate**2 / chances).sum(axis=1)) + 1e-9
        information = np.where(np.isnan(latest), information, latest)
        at_start = information if at_start is None else at_start
        step = np.clip(-(total(cells, cells.of_score(rate / chances)) + adjustment) / latest, -1, 1)
        shift += np.nan_to_num(step)
        moving = (np.abs(step) > 0.05)[cells.item * groups + cells.group]  # a smaller step leaves under 0.002
        if not moving.any():
            break
        cells = Cells(*(column[moving] for column in cells))
    shift[np.isnan(information)] = np.nan
    return shift.reshape(-1, groups), np.reshape(at_start, (-1, groups)), information.reshape(-1, groups)  # type: ignore[arg-type]
