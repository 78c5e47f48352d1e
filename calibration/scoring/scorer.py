"""What every scorer does. It takes in one response at a time, so an adaptive test pays little for each new item.

A scorer is a named tuple of tables and working space, whose methods kernels can call. It serves one person at a time.
"""

import math
from typing import NamedTuple, Protocol, TypeVar

from calibration.arrays import Floats, Ints
from calibration.compiled import lean_kernel


class Ability(NamedTuple):
    theta: float
    se: float


class RunningEstimate(Protocol):
    """What a scorer carries from one response to the next. Each scorer adds what it needs."""

    @property
    def theta(self) -> float: ...

    @property
    def se(self) -> float: ...

    @property
    def provisional(self) -> float:
        """The ability by which to select the next item."""


Carried = TypeVar("Carried", bound=RunningEstimate)


class Scorer(Protocol[Carried]):
    """`items` and `scores` are all of the person's so far, in order."""

    def begin(self) -> Carried:
        """Turn to a new person."""

    def update(self, estimate: Carried, item: int, score: int, may_stop: bool) -> Carried:
        """Take in a response. If the test `may_stop` here, theta and its SE are the estimator's, to about 1e-4."""

    def refine(self, estimate: Carried, items: Ints, scores: Ints) -> Carried:
        """The same estimate, to rounding error."""

    def likelihood(self, estimate: Carried, items: Ints, scores: Ints) -> tuple[float, float]:
        """The centre and SD of a normal curve that stands in for the likelihood, which calibration uses."""


class Priors(NamedTuple):
    """Two normal priors about one mean, at which a test starts."""

    mean: float
    sd: float  # for EAP and MAP
    wide_sd: float  # at least that, and wide enough to see the whole of anybody's likelihood through


@lean_kernel
def mean_and_sd(weights: Floats, mass: float, first: float, second: float) -> tuple[float, float]:
    """Of a posterior, from the sums of w, w·theta and w·theta². The `weights` are scaled up before they can vanish."""
    if mass < 1e-20:
        for q in range(len(weights)):
            weights[q] /= mass
    mean = first / mass
    return mean, math.sqrt(max(second / mass - mean**2, 1e-12))
