"""Screens: which calibrated items a programme rejects, in a simulation and in real data alike."""

from typing import NamedTuple

import numpy as np

from calibration import Calibration, Responses
from calibration.arrays import Bools, Ints
from calibration.limits import Limits
from calibration.mantel_haenszel import mantel_haenszel
from calibration.models import RASCH
from calibration.rest_abilities import reliability, rest_abilities
from calibration.result import Dif
from catsim.tables.columns import Columns

_AT_OR_WORSE = {"B": ["B", "C"], "C": ["C"], "none": []}
_FEWEST_ITEMS, _FLATTEST = 5, 0.3  # abilities from ten items leave a median slope of about 0.4


class Failures(NamedTuple):
    """The items that fail each test. The first four make up the screen on fit."""

    slope: Bools
    discrimination: Bools
    mean_square: Bools
    curve: Bools
    point_measure: Bools
    difficulty: Bools  # as does an item without an estimate
    dif: Bools  # items × the groups that were compared


def matched_dif(rules: Limits, responses: Responses, result: Calibration, group: Ints) -> Dif | None:
    """Mantel-Haenszel's DIF of the new items, if the screens have a use for it."""
    if rules.dif_class == "none" or not result.dif or not len((new := responses.to_items(~result.held)).score):
        return None
    return mantel_haenszel(new, rest_abilities(new, result, group), group[None], reliability(new, result))[0]


def is_flat(result: Calibration, share: float, z: float) -> Bools:
    """Whether each item's slope is under this share of a sound item's, and short of that by this z.

    Error in abilities that were taken as true flattens all items alike. A sound item's slope is then the median one.
    """
    assert result.fit
    slope, sound = result.fit.slope, 1.0
    judged = slope[~result.held & ~result.flags["few cases"] & np.isfinite(slope)]
    if len(judged) >= _FEWEST_ITEMS and not result.abilities.variance.any():
        sound = float(np.clip(np.median(judged), _FLATTEST, 1))
    with np.errstate(all="ignore"):
        return np.asarray((slope < share * sound) & (result.fit.slope_z * (sound - slope) / (1 - slope) < z))


def failures(rules: Limits, result: Calibration, matched: Dif | None) -> Failures:
    """DIF goes by the `matched` groups, since the model takes a steep item for easier in the abler group.

    The model's class stands in where there is no finite odds ratio.
    """
    fit, items, classes = result.fit, result.items, np.empty((result.items.size, 0), object)
    assert fit
    if matched and result.dif:
        classes = np.where(np.isnan(matched.size), result.dif.ets, matched.ets)
    return Failures(
        slope=is_flat(result, rules.min_slope, rules.min_slope_z),
        discrimination=items.estimated[:, 0] & (items.a < rules.min_discrimination),
        mean_square=np.fmax(fit.infit, fit.outfit) > (rules.max_mean_square or np.inf),
        curve=result.flags["misfit"] & (items.model != RASCH),
        point_measure=fit.point_measure < rules.min_point_measure,
        difficulty=~((result.b >= rules.difficulty[0]) & (result.b <= rules.difficulty[1])),
        dif=np.isin(classes, _AT_OR_WORSE[rules.dif_class]),
    )


def screen(rules: Limits, result: Calibration, matched: Dif | None) -> Columns:
    """Columns of the item_fit table, with a row for each item."""
    fails, dif = failures(rules, result, matched), result.dif
    failed: Columns = {
        "failed_fit": fails.slope | fails.discrimination | fails.mean_square | fails.curve,
        "failed_point_measure": fails.point_measure,
        "failed_difficulty": fails.difficulty,
        "failed_dif": np.asarray(fails.dif.any(axis=1)),
    }
    size = dif.size[dif.surest] if dif else np.full(result.items.size, np.nan)
    return failed | {"dif_size": size, "rejected": np.any(list(failed.values()), axis=0)}
