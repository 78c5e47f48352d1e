"""Two facts about normal curves."""

from typing import TypeVar

import numpy as np

from calibration.arrays import Floats
from calibration.compiled import kernel

Z_95 = 1.959964  # SDs to either end of a 95% interval

Values = TypeVar("Values", float, Floats)


@kernel
def without_prior(
    mean: Values, variance: Values, prior_mean: Values | float, prior_sd: Values | float
) -> tuple[Values, Values]:
    """The centre and SD of the normal likelihood that would turn this prior into a posterior with these moments."""
    precision = np.maximum(1 / variance - 1 / prior_sd**2, 0.01)
    centre = mean + (mean - prior_mean) / prior_sd**2 / precision
    return np.minimum(np.maximum(centre, -50.0), 50.0), precision**-0.5
