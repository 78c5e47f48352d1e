"""Free and fixed-item calibration. They differ only in which items are held."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from calibration.cells import gather
from calibration.dif import displacement
from calibration.drift import drifted_anchors, has_settled
from calibration.items import Items
from calibration.marginal.fitting import estimate
from calibration.populations import Populations, estimate_within, find_populations
from calibration.responses import DataError, Responses
from calibration.result import Calibration, Displacement
from calibration.rough import rough_abilities
from calibration.settings import Settings


def free(responses: Responses, items: Items, group: ArrayLike | None, settings: Settings) -> Calibration:
    """Every item is estimated. Group 0 has a mean of 0 and, unless some item's slope is held, an SD of 1."""
    found, unknown = populations_for(responses, items, group, settings), items.unknown()
    return estimate_within(
        found, lambda way: estimate(responses, unknown, group, way, settings, recalibrated=items.known)
    )


def fixed_item(
    responses: Responses, items: Items, group: ArrayLike | None, settings: Settings, hold_drifted: bool = False
) -> Calibration:
    """The items with values are held, unless they have drifted."""
    to_bank = responses_to_bank(responses, items)

    def without_drift(found: Populations) -> Calibration:
        tried, near = [np.zeros(items.size, bool)], None
        while True:
            drifted = tried[-1]
            fit = estimate(responses, items.unknown(drifted), group, found, settings, near=near)
            near = fit.items.unknown(fit.held)
            size, se, to_test = displacement(gather(to_bank, fit.items, fit.abilities), items)
            tried.append(drifted if hold_drifted else drifted_anchors(np.where(fit.extreme, np.nan, size), to_test))
            if has_settled(tried, items.known):
                flags = fit.flags | {"drifted": drifted}
                return replace(fit, displacement=Displacement(size, se, drifted), flags=flags)

    return estimate_within(populations_for(responses, items, group, settings), without_drift)


def responses_to_bank(responses: Responses, items: Items) -> Responses:
    to_bank = responses.to_items(items.known)
    if not len(to_bank.score):
        raise DataError("nobody answered an item of the bank, so nothing links the data to it")
    return to_bank


def populations_for(responses: Responses, items: Items, group: ArrayLike | None, settings: Settings) -> Populations:
    """New items may have been routed by an ability from the bank's items."""
    ability = rough_abilities(responses, items, items.b) if items.known.any() else None
    return find_populations(responses, group, settings.forms_by, ~items.known, ability)
