"""For each response, the person's ability as it is known from everything else: the counterpart of a rest score.

An item's own score would make its key look good, even a wrong key. And since each ability is a posterior mean in the
person's own population, people of two groups who match on it match on true ability too, however short the test.
"""

from contextlib import suppress

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander
from numpy.typing import ArrayLike

from calibration.arrays import Floats
from calibration.fixed_person.checks import common_slope
from calibration.fixed_person.method import rest_on_these
from calibration.items import Items
from calibration.marginal.methods import fixed_item
from calibration.responses import DataError, Responses
from calibration.result import Abilities, Calibration
from calibration.settings import Settings

_LEAST_RELIABILITY = 0.5
_POINTS = 5  # of each posterior
_NODES, _MAX_NUMBERS = 1000, 1e7  # of the table of probabilities, in which each point takes the nearest node


def rest_abilities(responses: Responses, result: Calibration, group: ArrayLike | None = None) -> Floats:
    """An entry a response; NaN for a person without an ability. Given abilities may rest on these responses too."""
    items, given = result.items, result.given
    if given is None:
        return _without_each(responses, items, result.abilities)
    rest, usable = np.full(len(responses.score), np.nan), ~np.isnan(given.theta)[responses.person]
    for are_held in (False, True):
        if not (part := usable & (result.held == are_held)[responses.item]).any():
            continue
        some, abilities = responses.where(part), result.abilities
        if are_held:  # a calibration's posteriors take in only the new items
            abilities = abilities._replace(own=False)
        judged = items if are_held else items.unknown(~result.held)
        if are_held if given.likelihoods else rest_on_these(some, judged, np.nan_to_num(given.theta)):
            with suppress(DataError):
                abilities = fixed_item(some, items, group, Settings(forms_by="groups"), hold_drifted=True).abilities
        rest[part] = _without_each(some, items, abilities)
    return rest


def reliability(responses: Responses, result: Calibration) -> Floats:
    """Of the abilities for each item's responses. Posterior means need no allowance, so it is 1 for those.

    Of abilities that were taken as true, it is judged by how much they flatten the new items, if that is sure.
    """
    if result.abilities.variance.any() or not len((new := responses.to_items(~result.held)).score):
        return np.ones(result.items.size)
    slope = common_slope(new, result)
    return np.where(result.held | (slope.value > 1 - 2 * slope.se), 1, max(slope.value, _LEAST_RELIABILITY))


def _without_each(responses: Responses, items: Items, abilities: Abilities) -> Floats:
    """The mean of posterior(θ) / P(score | θ), by quadrature over Gram and Charlier's series for the posterior."""
    if not abilities.own:
        return abilities.mean[responses.person]
    points, chances = hermegauss(_POINTS)
    theta = abilities.mean + np.sqrt(abilities.variance) * points[:, None]
    weights = np.broadcast_to(chances[:, None], theta.shape)
    if abilities.shape:
        weights = weights * np.maximum(1 + hermevander(points, 4)[:, 3:] / [6, 24] @ abilities.shape, 0.01)
    categories = int(items.categories.max())
    count = int(np.clip(_MAX_NUMBERS / items.size / categories, 100, _NODES))
    nodes, spacing = np.linspace(theta.min(), theta.max() + 1e-6, count, retstep=True)
    inverse = 1 / (np.nan_to_num(items.probabilities(nodes), nan=1).ravel() + 1e-12)
    row = (responses.item * np.int64(categories) + responses.score) * count
    total, moment = np.zeros((2, len(row)))
    for at, weight in zip(theta, weights, strict=True):
        share = inverse[row + np.rint((at - nodes[0]) / spacing).astype(np.int32)[responses.person]]
        share *= weight[responses.person]
        total += share
        moment += share * at[responses.person]
    return np.asarray(moment / total)
