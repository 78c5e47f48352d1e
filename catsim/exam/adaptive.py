"""The scored part of a sitting: select an item, answer it, estimate the ability, and stop when sure.

The loop is compiled for each selector, scorer and respondent that it meets.
"""

from typing import Any, NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import lean_kernel
from calibration.scoring.scorer import Scorer
from catsim.exam.behaviour import NOT_REACHED
from catsim.exam.population import People
from catsim.exam.respondents import Respondent
from catsim.exam.selection.selector import Selector


class Scored(NamedTuple):
    """A row an examinee. The first `length` columns of the matrices hold their scored items in order."""

    item: Ints
    score: Ints
    provisional: Floats  # the ability by which each item was selected
    length: Ints
    theta: Floats
    se: Floats
    likelihood_centre: Floats  # of a normal curve that stands in for the likelihood
    likelihood_sd: Floats


def blank_scores(examinees: int, items: int) -> Scored:
    """Those of people who have answered nothing."""
    shape = (examinees, items)
    matrices = np.empty(shape, np.int32), np.empty(shape, np.int8), np.empty(shape, np.float32)
    return Scored(*matrices, np.zeros(examinees, np.int32), *np.full((4, examinees), np.nan))


class Stopping(NamedTuple):
    min_items: int
    max_items: int
    cut_score: float
    z: float  # infinite unless the confidence interval stops the test
    target_se: float  # 0 unless it stops the test


class AdaptiveTest(NamedTuple):
    selector: Selector
    scorer: Scorer[Any]
    stopping: Stopping

    def sit(self, respondent: Respondent, people: People, effort: Floats) -> Scored:
        """`effort` is people × positions, as in `Effort.scored`."""
        scored = blank_scores(len(people.keys), self.stopping.max_items)
        _sit(self.selector, self.scorer, respondent, self.stopping, people, effort, scored)
        return scored


@lean_kernel
def _sit(
    selector: Selector,
    scorer: Scorer[Any],
    respondent: Respondent,
    stopping: Stopping,
    people: People,
    efforts: Floats,
    scored: Scored,
) -> None:
    for row in range(len(people.keys)):
        examinee, true_theta, group = people.keys[row], people.true_theta[row], people.group[row]
        items, scores = scored.item[row], scored.score[row]
        estimate, n = scorer.begin(), 0
        while True:
            item = selector.select(examinee, n, estimate.provisional)
            score = respondent.answer(examinee, true_theta, group, item, efforts[row, n] if efforts.shape[1] else 0.0)
            items[n], scores[n], scored.provisional[row, n] = item, score, estimate.provisional
            n += 1
            must_stop = n == stopping.max_items or (efforts.shape[1] > 0 and efforts[row, n] == NOT_REACHED)
            may_stop = must_stop or (n >= stopping.min_items and selector.is_complete())
            estimate = scorer.update(estimate, item, score, may_stop)
            if must_stop or (may_stop and _is_decided(stopping, estimate.theta, estimate.se)):
                estimate = scorer.refine(estimate, items[:n], scores[:n])
                if must_stop or _is_decided(stopping, estimate.theta, estimate.se):
                    break
        scored.length[row], scored.theta[row], scored.se[row] = n, estimate.theta, estimate.se
        scored.likelihood_centre[row], scored.likelihood_sd[row] = scorer.likelihood(estimate, items[:n], scores[:n])
        selector.put_back(items[:n])


@lean_kernel
def _is_decided(stopping: Stopping, theta: float, se: float) -> bool:
    return se <= stopping.target_se or abs(theta - stopping.cut_score) > stopping.z * se
