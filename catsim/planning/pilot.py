"""The two figures that no formula gives. Each seats a few thousand examinees, and only when a plan needs it."""

from typing import TYPE_CHECKING

import numpy as np

from catsim.scenario.settings import Scenario

if TYPE_CHECKING:
    from catsim.exam.sitting import Block, Exam

_EXAMINEES = 5000


def mean_items(scenario: Scenario) -> float:
    return float(_block(scenario)[1].scored.length.mean()) + scenario.field_test.per_examinee


def invalid_share(scenario: Scenario | None) -> float:
    """Of first-time examinees' field-test responses."""
    if scenario is None or scenario.every_response_counts:
        return 0.0
    from catsim.exam.sitting import Examinee
    from catsim.programme.validity import validity_policy

    exam, block = _block(scenario)
    items, judge = np.arange(scenario.field_test.per_examinee, dtype=np.int32), validity_policy(scenario).judge
    sittings = (exam.sit(Examinee(row + 1, row + 1, 0, 0, block, row), items, 0) for row in range(_EXAMINEES))
    return float(np.mean(np.array(list(map(judge, sittings))) > 0))


def _block(scenario: Scenario) -> "tuple[Exam, Block]":
    from catsim.exam.pools import build_pools
    from catsim.exam.sitting import Exam
    from catsim.exam.streams import Streams

    exam = Exam(scenario, build_pools(scenario), Streams(scenario.seed))
    return exam, exam.sit_block(np.arange(1, _EXAMINEES + 1))
