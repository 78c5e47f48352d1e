"""What a calibration returns, whatever the models and the method."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.arrays import Bools, Floats, Ints
from calibration.coordinates import Coordinates
from calibration.fixed_person.given_abilities import GivenAbilities
from calibration.items import Items
from calibration.models.family import Kind
from calibration.normal import Z_95
from calibration.populations import Populations


class Abilities(NamedTuple):
    """What a calibration takes each person's ability to be."""

    mean: Floats
    variance: Floats
    own: bool  # true if they are posteriors given the very responses that were calibrated
    shape: tuple[Floats, Floats] | None = None  # then their skewness and excess kurtosis

    def rescaled(self, stretch: float, shift: float) -> "Abilities":
        return self._replace(mean=stretch * self.mean + shift, variance=stretch**2 * self.variance)


class Estimates(NamedTuple):
    """One parameter, with an entry for each item or group. What was held has a value and nothing else."""

    value: Floats
    se: Floats
    lower: Floats  # the 95% interval
    upper: Floats
    rhat: Floats  # these two are NaN except under MCMC
    ess: Floats

    @classmethod
    def normal(cls, value: Floats, se: Floats | float = np.nan) -> "Estimates":
        unknown = np.full(len(value), np.nan)
        return cls(value, np.broadcast_to(se, len(value)), value - Z_95 * se, value + Z_95 * se, unknown, unknown)

    def rescaled(self, factor: float, shift: float) -> "Estimates":
        value, lower, upper = (factor * figure + shift for figure in (self.value, self.lower, self.upper))
        return self._replace(value=value, se=factor * self.se, lower=lower, upper=upper)


class Covariance(NamedTuple):
    """Of the `Coordinates` of the items that were estimated: `own` within each item, plus shared·sharedᵀ."""

    rows: Ints
    own: Floats  # rows × parameters × parameters
    shared: Floats  # rows × parameters × sources of error
    ends: tuple[Floats | float, Floats | float] = (-Z_95, Z_95)  # of the 95% intervals, in SDs

    @property
    def within_items(self) -> Floats:
        return self.own + self.shared @ self.shared.swapaxes(1, 2)

    def stretched(self, items: Items, stretch: float) -> "Covariance":
        factor = np.where(items.kinds[self.rows] == Kind.LOCATION, stretch, 1.0)[:, :, None]
        return self._replace(own=self.own * factor * factor.swapaxes(1, 2), shared=self.shared * factor)


class ItemFit(NamedTuple):
    """An entry an item. NaN where a figure does not apply."""

    p_correct: Floats  # the mean score, as a share of the highest
    infit: Floats
    infit_z: Floats
    outfit: Floats
    outfit_z: Floats
    point_measure: Floats
    slope: Floats  # a one-step estimate of discrimination, as a multiple of the item's own
    slope_z: Floats  # its score test
    fit_p: Floats  # small if mean scores depart from the item's curve
    departure: Floats  # by how much, in SDs of a score, beyond what chance gives


class Dif(NamedTuple):
    """Items × groups after the first, each against group 0. A positive size is harder for that group."""

    size: Floats
    se: Floats
    p: Floats
    ets: NDArray[np.object_]  # A, B or C; None where either group has no case

    @property
    def surest(self) -> tuple[Ints, Ints]:
        """An index that picks, for each item, the group with the least p."""
        return np.arange(len(self.p)), np.nan_to_num(self.p, nan=2).argmin(axis=1)


class Displacement(NamedTuple):
    """How much harder each of a bank's items is in these data. NaN for a new item."""

    size: Floats
    se: Floats
    is_large: Bools


@dataclass(frozen=True)
class Calibration:
    """Arrays have an entry an item, unless they are about people. An item that nobody answered has NaN."""

    items: Items  # the estimates, or the bank's values where those were held
    estimates: dict[str, Estimates]  # by parameter. With several steps, `b` is their mean.
    category_counts: Ints  # items × categories: the responses that counted
    held: Bools
    abilities: Abilities
    populations: Populations
    groups: dict[str, Estimates] = field(default_factory=dict)  # the mean and sd of each group of the first variable
    converged: bool = True
    flags: dict[str, Bools] = field(default_factory=dict)
    fit: ItemFit | None = None  # this and the next two are left out by the `rasch` functions
    dif: Dif | None = None  # the columns run through the groups of each variable in turn
    displacement: Displacement | None = None
    covariance: Covariance | None = None  # not under MCMC, which has `draws`
    draws: dict[str, Floats] = field(default_factory=dict)  # chains × draws × …, for `arviz.convert_to_dataset`
    given: GivenAbilities | None = None  # under fixed-person, the abilities that were held
    notes: tuple[str, ...] = ()  # what was applied

    @property
    def b(self) -> Floats:
        """Each item's place on the scale: b, delta, or the mean of its steps."""
        return self._location.value

    @property
    def se(self) -> Floats:
        """The standard error of `b`."""
        return self._location.se

    @property
    def valid_cases(self) -> Ints:
        return np.asarray(self.category_counts.sum(axis=1))

    @property
    def extreme(self) -> Bools:
        """The items on which everybody had one score."""
        return np.asarray(np.count_nonzero(self.category_counts, axis=1) == 1)

    @property
    def drifted(self) -> Bools:
        """The bank's items that stand apart from its scale."""
        return self.flags.get("drifted", np.zeros(self.items.size, bool))

    @property
    def _location(self) -> Estimates:
        return self.estimates["b" if "b" in self.estimates else "delta"]

    def rescaled(self, stretch: float, shift: float) -> "Calibration":
        """The items, groups and abilities on the scale stretch·theta + shift, taken as known without error."""
        kinds = {name: int(np.nanmax(kind)) for name, kind in self.items.by_name(1.0 * self.items.kinds).items()}
        kinds |= {"b": Kind.LOCATION, "mean": Kind.LOCATION, "sd": Kind.DISTANCE}

        def moved(estimates: dict[str, Estimates]) -> dict[str, Estimates]:
            return {name: e.rescaled(*Kind(kinds[name]).follows(stretch, shift)) for name, e in estimates.items()}

        return replace(
            self,
            items=self.items.rescaled(stretch, shift),
            estimates=moved(self.estimates),
            groups=moved(self.groups),
            abilities=self.abilities.rescaled(stretch, shift),
            covariance=None,
        )


def summarise(items: Items, covariance: Covariance) -> dict[str, Estimates]:
    """Intervals are normal in the coordinates, so those of `a` and `c` keep within their ranges."""
    rows, own = covariance.rows, items.take(covariance.rows)
    coordinates, within = Coordinates(own), covariance.within_items
    x = coordinates.of(own)
    sd = np.where(coordinates.estimated & np.isfinite(x), np.sqrt(np.einsum("jpp->jp", within)), np.nan)
    figures = np.full((3, *items.values.shape), np.nan)
    ends = (np.where(np.isnan(sd), np.nan, coordinates.values(x + z * sd)) for z in covariance.ends)
    figures[:, rows] = sd * coordinates.rates(x), *ends
    se, lower, upper = map(items.by_name, figures)
    estimates = {
        name: Estimates.normal(value)._replace(se=se[name], lower=lower[name], upper=upper[name])
        for name, value in items.by_name().items()
    }
    share = own.location_weights
    location_se = np.full(items.size, np.nan)
    location_se[rows] = np.where(own.known, np.sqrt(np.einsum("jp,jpq,jq->j", share, within, share)), np.nan)
    location = Estimates.normal(items.b, location_se)
    if "b" in estimates:
        location = Estimates(*np.where(np.isnan(estimates["b"].value), location, estimates["b"]))
    return dict(sorted((estimates | {"b": location}).items()))
