"""Screens: which calibrated items a programme rejects, in a simulation and in real data alike."""

from typing import NamedTuple

import numpy as np

from calibration import Calibration
from calibration.arrays import Bools
from calibration.models import RASCH
from catsim.scenario.sections.screening import Screens
from catsim.tables.columns import Columns

AT_OR_WORSE = {"B": ["B", "C"], "C": ["C"], "none": []}


class Failures(NamedTuple):
    """The items that fail each test. The first four make up the screen on fit."""

    slope: Bools
    discrimination: Bools
    mean_square: Bools
    curve: Bools
    point_measure: Bools
    difficulty: Bools  # as does an item without an estimate
    dif: Bools  # items × the groups that were compared


def failures(rules: Screens, result: Calibration) -> Failures:
    fit, dif, items = result.fit, result.dif, result.items
    assert fit
    classes = dif.ets if dif else np.empty((items.size, 0), object)
    return Failures(
        slope=(fit.slope_z < rules.min_slope_z) & (fit.slope < rules.min_slope),
        discrimination=items.estimated[:, 0] & (items.a < rules.min_discrimination),
        mean_square=np.fmax(fit.infit, fit.outfit) > (rules.max_mean_square or np.inf),
        curve=result.flags["misfit"] & (items.model != RASCH),
        point_measure=fit.point_measure < rules.min_point_measure,
        difficulty=~((result.b >= rules.difficulty[0]) & (result.b <= rules.difficulty[1])),
        dif=np.isin(classes, AT_OR_WORSE[rules.dif_class]),
    )


def screen(rules: Screens, result: Calibration) -> Columns:
    """Columns of the item_fit table, with a row for each item."""
    fails, dif = failures(rules, result), result.dif
    failed = {
        "failed_fit": fails.slope | fails.discrimination | fails.mean_square | fails.curve,
        "failed_point_measure": fails.point_measure,
        "failed_difficulty": fails.difficulty,
        "failed_dif": fails.dif.any(axis=1),
    }
    size = dif.size[dif.surest] if dif else np.full(result.items.size, np.nan)
    return failed | {"dif_size": size, "rejected": np.any(list(failed.values()), axis=0)}
