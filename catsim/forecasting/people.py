"""The population that the data show."""

from typing import NamedTuple

import numpy as np

from calibration import Settings
from calibration.arrays import Bools, Floats
from calibration.fixed_person.method import scored_on_bank
from catsim.real_data.result import FileCalibration
from catsim.scenario.sections.population import Population

_QUANTILES = 400
_LEAST_SD = 0.05  # of a likelihood; abilities that come without an SE are taken as this precise


class People(NamedTuple):
    """An entry a sitting, in logits. `mean` and `variance` are of its posterior."""

    counted: Bools  # it has an ability, and a valid case
    theta: Floats  # its own estimate, or NaN
    mean: Floats
    variance: Floats
    likelihoods: tuple[Floats, Floats] | None  # the centre and SD of each, from the scored test alone

    @classmethod
    def of(cls, found: FileCalibration, needs_likelihoods: bool) -> "People":
        result, responses, is_new = found.calibration, found.file.responses, found.inputs.bank_row < 0
        counted, given = responses.to_items(is_new).by_person > 0, result.given
        theta = given.theta if given else result.abilities.mean
        if given is None and needs_likelihoods:
            counted &= responses.to_items(~is_new).by_person > 0
            bank = result.items.unknown(is_new)
            given, _ = scored_on_bank(responses.of_persons(counted), bank, None, Settings(forms_by="responses"))
        if given is None:
            return cls(counted, theta, result.abilities.mean, result.abilities.variance, None)
        counted &= ~np.isnan(given.theta)
        centre, sd = given.normal_likelihoods(counted)
        sd = np.maximum(sd, _LEAST_SD)
        return cls(counted, theta, *_posteriors(centre, sd**2, counted), (centre, sd))

    @property
    def moments(self) -> tuple[float, float]:
        """The mean and SD of true abilities."""
        mean, variance = self.mean[self.counted], self.variance[self.counted]
        return float(mean.mean()), float(np.sqrt(mean.var() + variance.mean()))

    @property
    def error(self) -> float:
        """The SE of that mean."""
        means = self.mean[self.counted]
        return float(self.moments[1] ** 2 / max(means.std(), self.moments[1] / 3) / np.sqrt(len(means)))

    def population(self, rng: np.random.Generator, grown: float) -> Population:
        """Posterior means, spread out to the true SD so that any skew is kept, about a mean drawn within its error.

        It is that of the start, before they had `grown` by so much.
        """
        (mean, sd), levels = self.moments, (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        shape = np.quantile(self.mean[self.counted], levels)
        shape, mean = (shape - shape.mean()) / max(shape.std(), 1e-9), rng.normal(mean - grown, self.error)
        return Population(contents=tuple((mean + sd * shape).tolist()))


def _posteriors(centre: Floats, error_variance: Floats, counted: Bools) -> tuple[Floats, Floats]:
    """Means and variances, under the normal population that EM fits to the likelihoods that are `counted`."""
    mean, variance = float(np.median(centre[counted])), 1.0
    for _ in range(50):
        weight = variance / (variance + error_variance)
        means, variances = mean + weight * (centre - mean), weight * error_variance
        mean, variance = means[counted].mean(), means[counted].var() + variances[counted].mean()
    return means, variances
