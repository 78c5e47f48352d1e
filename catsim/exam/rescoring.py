"""What abilities would have been, had the same responses been scored with true difficulties."""

import numpy as np

from calibration.arrays import Floats
from calibration.compiled import kernel
from calibration.rasch.abilities import EXACT, expand, solve
from catsim.exam.adaptive import Scored


@kernel
def rescore(scored: Scored, banked_b: Floats, true_b: Floats) -> Floats:
    """Each estimate moves as its ML would. An all-right or all-wrong one moves by the items' mean error."""
    theta, banked, true = scored.theta.copy(), np.exp(banked_b), np.exp(true_b)
    for row in range(len(theta)):
        items, start = scored.item[row, : scored.length[row]], theta[row]
        total = scored.score[row, : len(items)].sum()
        if 0 < total < len(items):
            theta[row] += _ml(true[items], total, start) - _ml(banked[items], total, start)
        else:
            theta[row] += (true_b[items] - banked_b[items]).mean()
    return theta


@kernel
def _ml(hardness: Floats, total: int, start: float) -> float:
    return solve(expand(hardness, start), hardness, total, start, False, EXACT)[1]
