"""Calibration methods as the programme uses them: cases from the store in, estimates for the store out."""

import numpy as np

from calibration.rasch import fixed_person
from catsim.scenario.settings import Scenario
from catsim.store.records import Cases, Estimates


def calibrate(scenario: Scenario, cases: Cases) -> Estimates:
    correction = scenario.calibration.correction
    theta = cases.link_theta if correction == "full" else cases.theta
    fit = fixed_person(cases.responses, theta, cases.link_se, correction)
    return Estimates(
        item=np.arange(cases.responses.items),
        parameter=np.full(cases.responses.items, "b", object),
        estimate=fit.b,
        se=fit.se,
        valid_cases=fit.valid_cases,
        flag=np.where(fit.valid_cases == 0, "no cases", np.where(fit.extreme, "extreme", None)),  # type: ignore[call-overload]
    )
