"""Estimators for the Rasch model, P(right) = 1 / (1 + exp(b − theta))."""

from calibration.rasch.abilities import Ability, Estimator, ability
from calibration.rasch.difficulties import Correction, Difficulties, fixed_person

__all__ = ["Ability", "Correction", "Difficulties", "Estimator", "ability", "fixed_person"]
