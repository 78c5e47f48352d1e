"""First looks at the responses, before any model is fitted."""

import math

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import kernel
from calibration.items import Items
from calibration.responses import Responses

_BACKWARDS_R, _BACKWARDS_Z = 0.1, 3.5  # a judgement: beyond chance in a pool of thousands, and beyond a narrow range


def rough_abilities(responses: Responses, items: Items, b: Floats) -> Floats:
    """Each person's log odds of a point on the items that have a `b`, plus their mean b; NaN if they met none."""
    return _log_odds(responses.person, responses.item, responses.score, items.categories, b, responses.persons)


def runs_backwards(responses: Responses, asked: Bools, ability: Floats) -> Bools:
    """Those of the `asked` items whose scores surely fall as ability rises, provided that they are a minority."""
    if not asked.any():
        return asked
    sums = _moments(responses.person, responses.item, responses.score, ability, asked)
    cases = np.maximum(sums[:, 0], 1)
    _, mean_x, mean_y, xy, xx, yy = sums.T / cases
    r = (xy - mean_x * mean_y) / np.sqrt(np.maximum((xx - mean_x**2) * (yy - mean_y**2), 1e-12))
    backwards = r < -np.maximum(_BACKWARDS_R, _BACKWARDS_Z / np.sqrt(cases))
    return np.asarray(backwards & (2 * backwards.sum() < asked.sum()))


@kernel
def _moments(person: Ints, item: Ints, score: Ints, ability: Floats, asked: Bools) -> Floats:
    """For each `asked` item, with x a score and y an ability: the sums of 1, x, y, xy, x² and y²."""
    sums = np.zeros((len(asked), 6))
    for r in range(len(item)):
        x, y = 1.0 * score[r], ability[person[r]]
        if asked[item[r]] and math.isfinite(y):
            for k, term in enumerate((1.0, x, y, x * y, x * x, y * y)):
                sums[item[r], k] += term
    return sums


@kernel
def _log_odds(person: Ints, item: Ints, score: Ints, categories: Ints, b: Floats, persons: int) -> Floats:
    possible, gained, difficulty = np.zeros(persons), np.zeros(persons), np.zeros(persons)
    for r in range(len(item)):
        if not math.isnan(b[item[r]]):
            possible[person[r]] += categories[item[r]] - 1
            gained[person[r]] += score[r]
            difficulty[person[r]] += b[item[r]] * (categories[item[r]] - 1)
    return np.log((gained + 0.5) / (possible - gained + 0.5)) + difficulty / possible
