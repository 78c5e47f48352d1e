"""Fit, DIF and flags for a calibration."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from calibration.arrays import Bools
from calibration.cells import gather
from calibration.dif import dif
from calibration.fit import item_fit
from calibration.items import Items
from calibration.models import RASCH
from calibration.responses import Responses
from calibration.result import Abilities, Calibration, Dif

_FEW_CASES = 30  # for each of an item's slope, guessing and location that is estimated

# A misfit is both sure and large. These were chosen so that under 1% of sound items are flagged at any sample size.
_SLOPE_Z, _SLOPE_OFF = 3, 0.5
_FIT_P, _DEPARTURE = 0.001, 0.1
_SURE_Z = 2

_ORDER = ("banked", "no cases", "few cases", "extreme", "unused category", "at bound", "misfit", "negative correlation")


def with_fit(result: Calibration, responses: Responses, group: ArrayLike | None) -> Calibration:
    fit = item_fit(gather(responses, result.items, result.abilities), result.items)
    return replace(result, fit=fit, dif=dif_by_variable(responses, result.items, result.abilities, group))


def dif_by_variable(responses: Responses, items: Items, abilities: Abilities, group: ArrayLike | None) -> Dif | None:
    """None unless some variable has two groups. Somebody whose group is below 0 is left out."""
    variables = [] if group is None else [variable for variable in np.atleast_2d(group) if variable.max(initial=0) > 0]
    found = [dif(gather(responses, items, abilities, variable), items, variable.max() + 1) for variable in variables]
    return Dif(*map(np.hstack, zip(*found, strict=True))) if found else None


def with_flags(result: Calibration) -> Calibration:
    """The method's own flags, and those that follow from the counts and the fit."""
    fit, cases, items = result.fit, result.valid_cases, result.items
    used = np.count_nonzero(result.category_counts, axis=1)
    flags: dict[str, Bools] = {
        "banked": result.held,
        "no cases": cases == 0,
        "few cases": (cases > 0) & (cases < _FEW_CASES * np.where(result.held, 1, items.traits)),
        "extreme": result.extreme,
        "unused category": ~result.held & (used > 1) & (used < items.categories),
    }
    if fit:
        off_curve = (fit.fit_p < _FIT_P) & (fit.departure > _DEPARTURE) & (items.model != RASCH) & ~flags["few cases"]
        flat, steep = (fit.slope_z < -_SLOPE_Z) & (fit.slope < 1 - _SLOPE_OFF), fit.slope_z > _SURE_Z
        flags["misfit"] = flat | (off_curve & ~steep)  # a steep item departs from its curve too, and is none the worse
        # An adaptive test gives a bank's item to people so alike that chance alone often makes this negative.
        backwards = fit.point_measure * np.sqrt(cases) < -_SURE_Z
        flags["negative correlation"] = backwards & ~(result.held & (fit.slope_z > -_SLOPE_Z))
    flags |= result.flags
    if result.dif:
        flags["DIF"] = (result.dif.ets == "C").any(axis=1)
    return replace(result, flags={name: flags[name] for name in _ORDER if name in flags} | flags)
