"""A run's table of position_bias. It needs the items' response curves, which SQL does not know."""

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from calibration.models import GGUM
from calibration.scoring.curves import ItemCurves, information
from catsim.exam.respondents import Truth
from catsim.tables.columns import Columns


class PositionBias:
    """At each position, one Fisher scoring step for a shift in difficulty: −Σ ∂log P / ∂theta over Σ information."""

    def __init__(self, truth: Truth, positions: int) -> None:
        self._curves, self._sound = ItemCurves.of(truth.items), (truth.flaw == 0) & (truth.items.model != GGUM)
        self._cases, self._gradient, self._information = np.zeros((3, positions + 1))

    def add(self, examinees: Columns, responses: Columns) -> None:
        seeded = np.flatnonzero(responses["is_field_test"])
        theta = examinees["theta"][np.searchsorted(np.flatnonzero(responses["position"] == 1), seeded, "right") - 1]
        counts = (responses["invalid"][seeded] == 0) & self._sound[responses["item_id"][seeded] - 1] & ~np.isnan(theta)
        if counts.any():
            item_id, score, position = (responses[name][seeded[counts]] for name in ("item_id", "score", "position"))
            gradient, information = _derivatives(self._curves, item_id - 1, score, theta[counts])
            self._cases += np.bincount(position, minlength=len(self._cases))
            self._gradient += np.bincount(position, gradient, len(self._cases))
            self._information += np.bincount(position, information, len(self._cases))

    def columns(self) -> Columns:
        (seen,) = self._information.nonzero()
        gradient, information = self._gradient[seen], self._information[seen]
        return {
            "position": seen,
            "valid_cases": self._cases[seen],
            "bias": -gradient / information,
            "se": information**-0.5,
        }


@kernel
def _derivatives(curves: ItemCurves, item: Ints, score: Ints, theta: Floats) -> tuple[Floats, Floats]:
    gradient, informations = np.empty(len(item)), np.empty(len(item))
    for r in range(len(item)):
        informations[r] = information(curves, curves.model, item[r], theta[r])
        gradient[r] = curves.by_theta[score[r]]
    return gradient, informations
