"""Who chose each option of an item, and whether some option would make a better key."""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints

# One-sided z tests of a correlation. To outdo the key takes less proof than to stand beside it.
_BETTER_Z = 2.33
_RIVAL_Z, _RIVAL_CORRELATION = 3.1, 0.1
_FEWEST = 3  # people, since the z of a rarer option means little


class Distractors(NamedTuple):
    """An entry for each option of each item."""

    cases: Ints
    share: Floats  # of the item's cases
    mean_ability: Floats
    correlation: Floats  # of choosing it with ability
    is_better_key: Bools  # it earns nothing, and correlates surely, and more than any other option and than the score
    is_rival: Bools  # it earns nothing, and correlates surely, though less than that


def distractors(item: Ints, score: Ints, is_answer: Bools, chosen: Ints, ability: Floats) -> Distractors:
    """The first three describe the options, and the last two have an entry a response. An omission is no answer."""

    def of_item(values: Floats | Ints) -> Floats:
        return np.asarray(np.bincount(item, values)[item], float)

    cases, total, squares = (np.bincount(chosen, weights, len(item)) for weights in (None, ability, ability**2))
    with np.errstate(all="ignore"):
        n = of_item(cases)
        share, mean, item_mean = cases / n, total / cases, of_item(total) / n
        sd = np.sqrt(of_item(squares) / n - item_mean**2)
        covariance = np.nan_to_num(share * (mean - item_mean))
        correlation = covariance / np.sqrt(share * (1 - share)) / sd
        score_sd = np.sqrt(of_item(share * score * score) - of_item(share * score) ** 2)
        of_score = np.nan_to_num(of_item(covariance * score) / score_sd / sd, posinf=0, neginf=0)
    correlation[~np.isfinite(correlation) | ~(sd > 1e-6)] = np.nan
    contender = np.where(is_answer & (cases >= _FEWEST), np.nan_to_num(correlation), 0)
    best = np.zeros(item.max(initial=0) + 1)
    np.maximum.at(best, item, contender)
    z = contender * np.sqrt(n) * (score == 0)
    is_better = (z > _BETTER_Z) & (contender == best[item]) & (contender > of_score)
    is_rival = (z > _RIVAL_Z) & (contender > _RIVAL_CORRELATION) & ~is_better
    return Distractors(cases, share, mean, correlation, is_better, is_rival)
