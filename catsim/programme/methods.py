"""Calibration methods as the programme uses them: cases from the store in, estimates for the store out."""

import numpy as np

from calibration.arrays import Floats
from calibration.rasch import fixed_person
from catsim.scenario.settings import Scenario, Test
from catsim.store.records import Cases, Estimates


def calibrate(scenario: Scenario, cases: Cases) -> Estimates:
    theta, se, correction = cases.theta, cases.se, scenario.calibration.correction
    if correction == "full" and scenario.test.estimator == "eap":
        theta, se = _without_prior(scenario.test, theta, se)
    fit = fixed_person(cases.responses, theta, se, correction)
    return Estimates(
        item=np.arange(cases.responses.items),
        parameter=np.full(cases.responses.items, "b", object),
        estimate=fit.b,
        se=fit.se,
        valid_cases=fit.valid_cases,
        flag=np.where(fit.valid_cases == 0, "no cases", np.where(fit.extreme, "extreme", None)),  # type: ignore[call-overload]
    )


def _without_prior(test: Test, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Divide the test's prior out of EAP abilities: the full correction brings a population of its own."""
    prior_precision = 1 / test.prior.sd**2
    precision = np.maximum(1 / sd**2 - prior_precision, 0.01)
    theta = mean + (mean - test.prior.mean) * prior_precision / precision
    return np.clip(theta, -50, 50), 1 / np.sqrt(precision)
