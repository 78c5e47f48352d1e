"""The two figures that no formula gives. Each seats a few thousand examinees, and only when a plan needs it."""

from typing import TYPE_CHECKING

import numpy as np

from catsim.scenario.living import Validity
from catsim.scenario.settings import Scenario

if TYPE_CHECKING:
    from catsim.exam.sitting import Sitting


def mean_items(scenario: Scenario) -> float:
    return float(_sittings(scenario, 1)[0].examinee.block.scored.length.mean()) + scenario.field_test.per_examinee


def invalid_share(scenario: Scenario | None) -> float:
    """Of first-time examinees' field-test responses."""
    if scenario is None or (scenario.validity == Validity() and not scenario.behaviour.time_limit_minutes):
        return 0.0
    from catsim.programme.validity import validity_policy

    return float(np.mean(np.array(list(map(validity_policy(scenario).judge, _sittings(scenario, 5000)))) > 0))


def _sittings(scenario: Scenario, count: int) -> "list[Sitting]":
    from catsim.exam.pools import build_pools
    from catsim.exam.sitting import Exam, Examinee
    from catsim.exam.streams import Streams

    exam = Exam(scenario, build_pools(scenario), Streams(scenario.seed))
    block = exam.sit_block(np.arange(1, 5001))
    items = np.arange(scenario.field_test.per_examinee, dtype=np.int32)
    return [exam.sit(Examinee(row + 1, row + 1, 0, 0, block, row), items, 0) for row in range(count)]
