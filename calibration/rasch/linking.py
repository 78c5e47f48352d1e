"""Common-item linking: a free calibration, shifted onto the bank's scale through the items that both hold."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from calibration.arrays import Floats
from calibration.choices import Link
from calibration.rasch.marginal import checked_bank, free
from calibration.rasch.results import LinkedDifficulties
from calibration.responses import DataError, Responses

# An item has drifted if it is displaced by more than this many logits, and by more than this many SEs.
DRIFT_LOGITS, DRIFT_SES = 0.3, 2.58
_ANCHOR_SE = 0.3  # items known less well than this stay out of the link, unless they are the better half


def common_item(
    responses: Responses, bank: ArrayLike, group: ArrayLike | None = None, *, link: Link = "stocking-lord"
) -> LinkedDifficulties:
    """`bank` has NaN for new items. Drifted anchors are found from the median shift, and then set aside."""
    if link not in get_args(Link):
        raise DataError(f"the link must be stocking-lord or mean, not {link!r}")
    banked, fit = checked_bank(responses, bank), free(responses, group)
    gap, own_se = banked - fit.b, np.sqrt(fit.se**2 - fit.scale_se**2)
    usable = ~np.isnan(gap) & ~fit.extreme
    if not usable.any():
        raise DataError("every item of the bank was answered all right or all wrong, so none can link to it")
    usable &= own_se <= max(_ANCHOR_SE, np.median(own_se[usable]))
    anchors, shift = usable, float(np.quantile(gap[usable], 0.5, method="lower"))
    for _ in range(20):
        steady = usable & (np.abs(gap - shift) <= np.maximum(DRIFT_LOGITS, DRIFT_SES * own_se))
        anchors, before = steady if steady.any() else anchors, shift
        shift = float(gap[anchors].mean()) if link == "mean" else _stocking_lord(fit.b[anchors], banked[anchors])
        if shift == before:
            break
    link_se = float(np.sqrt((own_se[anchors] ** 2).sum()) / anchors.sum())
    return LinkedDifficulties(
        b=fit.b + shift,
        se=np.hypot(own_se, link_se),
        valid_cases=fit.valid_cases,
        extreme=fit.extreme,
        abilities=fit.abilities._replace(mean=fit.abilities.mean + shift),
        mean=fit.mean + shift,
        sd=fit.sd,
        scale_se=link_se,
        converged=fit.converged,
        displacement=shift - gap,
        anchors=anchors,
        drifted=usable & ~anchors,
    )


def _stocking_lord(b: Floats, banked: Floats) -> float:
    """The shift with least squared distance between the two test characteristic curves, within ±4 of their centre."""
    from scipy.optimize import minimize_scalar  # slow to load, and only this needs it

    theta, gaps = banked.mean() + np.linspace(-4, 4, 41)[:, None], banked - b
    target = expit(theta - banked).sum(axis=1)

    def distance(shift: float) -> float:
        return float(((expit(theta - b - shift).sum(axis=1) - target) ** 2).sum())

    return float(minimize_scalar(distance, bounds=(gaps.min() - 1e-6, gaps.max() + 1e-6)).x)
