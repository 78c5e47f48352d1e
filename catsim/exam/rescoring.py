"""What abilities would have been, had the same responses been scored with the items' true values."""

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from calibration.scoring.abilities import choose_scorer, score_patterns
from catsim.exam.adaptive import Scored
from catsim.exam.respondents import Flaw, Truth
from catsim.exam.scored_tests import ability_priors, groups_by_test
from catsim.scenario.settings import Scenario


class Rescorer:
    """The test's own estimator. A miskeyed item is keyed right, and one with DIF is as hard as the group found it.

    Flat and guessable items are left out. Somebody who had no others keeps their estimate.
    """

    def __init__(self, scenario: Scenario, truth: Truth, operational: Bools) -> None:
        self._flaw, self._top = truth.flaw, truth.items.categories - 1
        true, has_dif = truth.items.unknown(~operational), truth.flaw == Flaw.DIF
        self._harder_twin = np.where(has_dif, true.size + np.cumsum(has_dif) - 1, np.arange(true.size)).astype(np.int32)
        with_twins = Items.joined(true, true.take(has_dif).rescaled(1, truth.dif_size))
        self._scorers = [
            (
                groups,
                choose_scorer(
                    with_twins, scenario.estimator, ability_priors(scenario, groups[0]), scenario.scored_items[1]
                ),
            )
            for groups in groups_by_test(scenario)
        ]

    def rescore(self, scored: Scored, group: Ints) -> Floats:
        items, scores, length = scored.item, scored.score, scored.length
        if self._flaw.any():
            given = np.arange(items.shape[1]) < length[:, None]
            items = np.where(given, items, 0)
            flaw = self._flaw[items]
            scores = np.where(flaw == Flaw.MISKEYED, self._top[items] - scores, scores)
            items = np.where(group[:, None] > 0, self._harder_twin[items], items)
            kept = given & (flaw != Flaw.FLAT) & (flaw != Flaw.GUESSABLE)
            length = kept.sum(axis=1, dtype=np.int32)
            front = np.arange(items.shape[1]) < length[:, None]
            items[front], scores[front] = items[kept], scores[kept]
        theta = scored.theta.copy()
        for groups, scorer in self._scorers:
            score_patterns(scorer, items, scores, length * np.isin(group, groups), theta, np.empty(len(theta)))
        return theta
