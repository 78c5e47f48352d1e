"""The chance that a number of examinees gives every item its valid cases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr, ndtri

from calibration.arrays import Floats, Ints
from catsim.planning.prediction import CAUTION, Prediction

if TYPE_CHECKING:
    from catsim.exam.offer import Offer
    from catsim.planning.rehearsal import Run

_NODES, _WEIGHTS = hermegauss(48)
_WEIGHTS /= _WEIGHTS.sum()


class Valid(NamedTuple):
    """The `shares` of responses that count among the first so many `sittings`; beyond those, the last share.

    `correlation` is between two responses of one sitting: 1 if sittings count or not as a whole.
    """

    shares: ArrayLike
    sittings: ArrayLike = (1,)
    correlation: float = 1.0

    def share(self, examinees: ArrayLike) -> Floats:
        return np.asarray(np.interp(examinees, self.sittings, np.atleast_1d(self.shares)))  # type: ignore[arg-type]

    @classmethod
    def observed(cls, runs: "Sequence[Run]", scale: float, changing: bool) -> "Valid":
        """The share is `changing` if repeaters join in as time passes."""
        length, slots = min(len(run.valid) for run in runs), runs[0].valid.shape[1]
        each = np.array([run.valid_shares[:length] for run in runs])
        sittings = np.arange(1, length + 1)
        mean, square = (np.cumsum(moment.mean(axis=0)) / sittings for moment in (each, each**2))
        variance = np.maximum(square - mean**2, 0)
        error = variance / (len(runs) * sittings)
        if len(runs) > 1:  # repeaters come in waves, so runs can differ by more than a binomial allows for
            between = (each.cumsum(axis=1) / sittings).var(axis=0, ddof=1)
            error += np.maximum(between - variance / sittings, 0) / scale
        shares = np.maximum(mean - CAUTION * np.sqrt(error), mean / 2)
        whole = mean[-1] * (1 - mean[-1])
        correlation = (slots * variance[-1] / whole - 1) / (slots - 1) if whole and slots > 1 else 1.0
        kept = slice(0 if changing else -1, None)
        return cls(shares[kept], scale * sittings[kept], float(np.clip(correlation, 0, 1)))


class Design(ABC):
    """A way of giving items to examinees, who are counted as they finish."""

    @abstractmethod
    def assurance(self, examinees: ArrayLike, cases: ArrayLike) -> Floats:
        """The chance that every item has this many valid cases."""

    def examinees(self, cases: ArrayLike, assurance: float | Floats) -> Ints:
        """The fewest who reach this assurance."""
        return least(lambda examinees: self.assurance(examinees, cases) >= assurance)

    def cases(self, examinees: ArrayLike, assurance: float) -> Ints:
        """The most that every item has, with this assurance."""
        return least(lambda cases: self.assurance(examinees, cases) < assurance) - 1


@dataclass(frozen=True)
class Seeded(Design):
    """`items` items, each given to the share `rate` of examinees.

    Balanced seeding deals items out as people are seated, but they finish in another order. That is as if
    `overtaken` more had been seated, and as many were then lost at random.
    """

    items: int
    rate: float
    valid: Valid
    balanced: bool
    overtaken: float = 0.0

    def assurance(self, examinees: ArrayLike, cases: ArrayLike) -> Floats:
        """One item's count is binomial. The counts are joined by a normal copula with their common correlation ρ.

        P = ∫ Φ((h − z√ρ) / √(1 − ρ))^items φ(z) dz, where Φ(h) is one item's chance. It holds for ρ < 0 too.
        """
        each = self.one_item(examinees, cases)
        rho = np.minimum(self._correlation(examinees), 1 - 1e-9)
        h, r = ndtri(np.clip(each, 1e-300, 1 - 1e-16))[..., None], rho[..., None]
        with np.errstate(all="ignore"):
            joint = (ndtr((h - _NODES * np.emath.sqrt(r)) / np.sqrt(1 - r)) ** self.items).real @ _WEIGHTS
        independent = each**self.items
        low = np.where(rho > 0, independent, np.maximum(0, 1 - self.items * (1 - each)))
        high = np.where(rho > 0, each, independent)
        return np.where(rho > 0.999, each, np.clip(np.nan_to_num(joint), np.minimum(low, high), high))

    def one_item(self, examinees: ArrayLike, cases: ArrayLike) -> Floats:
        """The chance for one item; under balanced seeding, for one of the least seen."""
        examinees, valid = np.asarray(examinees), self.valid.share(examinees)
        if self.balanced:
            seated = examinees + self.overtaken
            finished = examinees / np.maximum(seated, 1)
            return at_least(np.asarray(cases), np.floor(seated * self.rate + 1e-9), valid * finished)
        return at_least(np.asarray(cases), examinees, self.rate * valid)

    def _correlation(self, examinees: ArrayLike) -> Floats:
        valid, alike = self.valid.share(examinees), self.valid.correlation
        if self.items == 1:
            return np.ones_like(valid)
        together = max(self.rate * self.items - 1, 0) / (self.items - 1)  # given one item, the chance of another
        if self.balanced:
            return np.full_like(valid, together * alike)
        counted = np.minimum(self.rate * valid, 1 - 1e-12)
        return np.asarray((together * (valid + alike * (1 - valid)) - counted) / (1 - counted))


@dataclass(frozen=True)
class Limited(Design):
    """A pool whose items go to some groups only, or in sets. Each of its `parts` is of units that are offered alike."""

    parts: tuple[Seeded, ...]

    @classmethod
    def observed(cls, pilot: "Run", offer: "Offer", bank_size: int, like: Seeded) -> "Limited":
        """Each part gains valid cases as it did in a `pilot`. Only units of one size are dealt out evenly."""
        members = offer.members(np.arange(bank_size, len(offer.unit)))
        kinds: dict[object, list[Ints]] = {}
        for unit, items in members.items():
            own = unit if any(item in offer.enemies for item in items.tolist()) else None
            kinds.setdefault((offer.eligible[:, unit].tobytes(), len(items), own), []).append(items - bank_size)
        is_even = len(set(map(len, members.values()))) == 1 and not offer.enemies
        parts = []
        for units in kinds.values():
            # The cases of each set's last item are the fewest, if time runs out.
            cases = (np.isin(pilot.items, [items[-1] for items in units]) & pilot.valid).sum(axis=1) / len(units)
            beyond_all = cases - cases.mean() * pilot.valid_shares / pilot.valid_shares.mean()  # `like` has that error
            rate = max(cases.mean() - CAUTION * beyond_all.std() / np.sqrt(len(cases)), 0.5 / len(cases) / len(units))
            rate = min(rate / pilot.valid_shares.mean(), 1.0)
            parts.append(replace(like, items=len(units), rate=rate, balanced=like.balanced and is_even))
        return cls(tuple(parts))

    def assurance(self, examinees: ArrayLike, cases: ArrayLike) -> Floats:
        return np.asarray(np.prod([part.assurance(examinees, cases) for part in self.parts], axis=0))


class Rehearsed(Design):
    """From the examinees that runs at 1/`scale` of the size took to reach each number of cases."""

    def __init__(self, runs: "Sequence[Run]", items: int, scale: float) -> None:
        self._reached, self._scale = [_reached(run, items) for run in runs], scale

    def assurance(self, examinees: ArrayLike, cases: ArrayLike) -> Floats:
        sought = np.divide(cases, self._scale)
        took = [  # past a run's end, in proportion
            np.interp(sought, np.arange(len(reached)), reached) * np.maximum(sought / (len(reached) - 1), 1)
            for reached in self._reached
        ]
        return Prediction(self._scale * np.array(took), self._scale).chance_at_most(examinees)


def _reached(run: "Run", items: int) -> Ints:
    """The sittings after which every item had 0, 1, 2 … valid cases. Without even 1, it is put at twice the run."""
    sitting, item = np.nonzero(run.valid)[0] + 1, run.items[run.valid]
    counts = np.bincount(item, minlength=items)
    by_item = sitting[np.argsort(item, kind="stable")]
    reached = by_item[(np.cumsum(counts) - counts)[:, None] + np.arange(counts.min())].max(axis=0)
    return np.append(0, reached if len(reached) else 2 * len(run.valid))


def at_least(successes: Floats, trials: Floats, chance: Floats) -> Floats:
    """The upper tail of a binomial distribution."""
    k, n, p = np.broadcast_arrays(successes, trials, chance)
    tail = np.array((k <= n * p) | (k < 1), float)
    in_doubt = (k >= 1) & (k <= n) & (np.abs(k - n * p) < 9 * np.sqrt(n * p * (1 - p)) + 20)
    tail[in_doubt] = betainc(k[in_doubt], (n - k + 1)[in_doubt], p[in_doubt])
    return tail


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
