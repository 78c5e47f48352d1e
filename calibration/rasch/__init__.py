"""Estimators for the Rasch model, P(right) = 1 / (1 + exp(b − theta))."""

from calibration.rasch.abilities import Ability, Estimator, ability
from calibration.rasch.difficulties import Correction, fixed_person
from calibration.rasch.fit import dif, item_fit
from calibration.rasch.linking import Link, common_item
from calibration.rasch.marginal import fixed_item, free
from calibration.rasch.results import Difficulties

__all__ = [
    "Ability",
    "Correction",
    "Difficulties",
    "Estimator",
    "Link",
    "ability",
    "common_item",
    "dif",
    "fixed_item",
    "fixed_person",
    "free",
    "item_fit",
]
