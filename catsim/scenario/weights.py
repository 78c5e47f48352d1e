"""The weights of `field_test.weights`, matched to a pool's items by name."""

from collections.abc import Sequence

import numpy as np

from calibration.arrays import Bools, Floats
from catsim.errors import CatsimError, listed
from catsim.readers.matching import places_in
from catsim.scenario.settings import Scenario


def weights_by_name(scenario: Scenario, names: Sequence[str]) -> tuple[Floats, Bools]:
    """A weight for each name, and which names the file lacks. Those get the mean of its weights above 0."""
    items, weights = map(np.array, zip(*scenario.field_test.weights_contents, strict=True))
    row = places_in(items.tolist(), names)
    if (row < 0).all():
        raise CatsimError(
            f"{scenario.field_test.weights}: it names none of the pool's items, such as {names[0]}. "
            "A pool takes its names from field_test.file."
        )
    return np.where(row < 0, weights[weights > 0].mean(), weights[row]), row < 0


def opening_weights(scenario: Scenario, names: Sequence[str]) -> Floats:
    """The same for a whole run. Only a rolling programme, which goes on writing items, may leave some unnamed."""
    field_test, (weights, unnamed) = scenario.field_test, weights_by_name(scenario, names)
    if unnamed.any() and not scenario.rolling:
        raise CatsimError(f"{field_test.weights}: it has no row for {listed(names, unnamed)}")
    if not (weights.all() or field_test.reweight_every_days or scenario.operations.is_bounded):
        raise CatsimError(
            f"{field_test.weights}: with a weight of 0, {listed(names, weights == 0)} would never reach the goal. "
            "Give field_test.reweight_every_days, operations.examinees or operations.end."
        )
    return weights
