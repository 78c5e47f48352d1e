"""The chance that a number of examinees gives every item its valid cases."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr, ndtri

from calibration.arrays import Floats, Ints

_NODES, _WEIGHTS = hermegauss(48)
_WEIGHTS /= _WEIGHTS.sum()


@dataclass(frozen=True)
class Design:
    """`items` items, each given to the share `rate` of examinees, of whom the share `invalid` do not count."""

    items: int
    rate: float
    invalid: float
    balanced: bool

    def assurance(self, examinees: ArrayLike, cases: ArrayLike) -> Floats:
        """The chance that every item has this many valid cases.

        One item's count is binomial. The counts are joined by a normal copula with their common correlation ρ:
        P = ∫ Φ((h − z√ρ) / √(1 − ρ))^items φ(z) dz, where Φ(h) is one item's chance. It holds for ρ < 0 too.
        """
        each = self.one_item(examinees, cases)
        rho = self._correlation()
        if rho > 0.999:
            return each
        h = ndtri(np.clip(each, 1e-300, 1 - 1e-16))[..., None]
        with np.errstate(all="ignore"):
            joint = (ndtr((h - _NODES * np.emath.sqrt(rho)) / np.sqrt(1 - rho)) ** self.items).real @ _WEIGHTS
        independent = each**self.items
        low, high = (independent, each) if rho > 0 else (np.maximum(0, 1 - self.items * (1 - each)), independent)
        return np.asarray(np.clip(np.nan_to_num(joint), np.minimum(low, high), high))

    def one_item(self, examinees: ArrayLike, cases: ArrayLike) -> Floats:
        """The chance for one item; under balanced seeding, for one of the least seen."""
        if self.balanced:
            return _at_least(np.asarray(cases), np.floor(np.multiply(examinees, self.rate) + 1e-9), 1 - self.invalid)
        return _at_least(np.asarray(cases), np.asarray(examinees), self.rate * (1 - self.invalid))

    def examinees(self, cases: ArrayLike, assurance: float | Floats) -> Ints:
        """The fewest who reach this assurance."""
        return least(lambda examinees: self.assurance(examinees, cases) >= assurance)

    def cases(self, examinees: ArrayLike, assurance: float) -> Ints:
        """The most that every item has, with this assurance."""
        return least(lambda cases: self.assurance(examinees, cases) < assurance) - 1

    def _correlation(self) -> float:
        together = max(self.rate * self.items - 1, 0) / max(self.items - 1, 1)  # given one item, the chance of another
        counted = 0.0 if self.balanced else self.rate * (1 - self.invalid)
        return (together - counted) / (1 - counted) if counted < 1 and self.items > 1 else 1.0


def _at_least(successes: Floats, trials: Floats, chance: float) -> Floats:
    return np.where(trials >= successes, betainc(successes, np.maximum(trials - successes + 1, 1), chance), 0.0)


def least(enough: Callable[[Ints], ArrayLike]) -> Ints:
    """The least whole number from 1 that is `enough`, for an array of questions at once."""
    high = np.ones(np.shape(enough(np.array(1))), np.int64)
    while not (done := np.logical_or(enough(high), high > 2**50)).all():
        high = np.where(done, high, 2 * high)
    low = high // 2
    while (high - low > 1).any():
        middle = (low + high + 1) // 2
        done = np.asarray(enough(middle))
        low, high = np.where(done, low, middle), np.where(done, middle, high)
    return high
