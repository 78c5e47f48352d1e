"""What passes between the event model and a store."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from calibration import Calibration, Items, Responses
from calibration.arrays import Bools, Floats, Ints
from catsim.exam.sitting import Sitting
from catsim.scenario.settings import Scenario
from catsim.tables.columns import Columns

INVALID_REASONS = ("not reached", "repeater", "out of time", "disengaged", "rapid", "other group")  # coded from 1


class Cases(NamedTuple):
    """Valid responses, and what the programme knows of each examinee who may have given them."""

    responses: Responses  # with the scored ones, if the method uses them
    group: Ints
    theta: Floats
    likelihood_centre: Floats  # as in `Scored`
    likelihood_sd: Floats

    def followed_by(self, other: "Cases") -> "Cases":
        first, second = self.responses, other.responses
        responses = Responses(
            person=np.append(first.person, second.person + np.int32(first.persons)),
            item=np.append(first.item, second.item),
            score=np.append(first.score, second.score),
            persons=first.persons + second.persons,
            items=first.items,
        )
        of_people: list[Any] = [np.append(*pair) for pair in zip(self[1:], other[1:], strict=True)]
        return Cases(responses, *of_people)


class Calibrated(NamedTuple):
    """A calibration, with what ties it to the programme."""

    result: Calibration
    items: Ints  # the item in each of its rows: those that came due, and then any of the bank's
    due: int  # how many came due
    screened: Columns  # what any screens made of each row

    @property
    def se(self) -> Floats:
        """Of the due items' locations."""
        return self.result.se[: self.due]

    @property
    def estimates(self) -> Items:
        return self.result.items.take(np.arange(self.due))

    @property
    def rejected(self) -> Bools:
        return self.screened.get("rejected", np.zeros(self.due, bool))[: self.due]


class CalibrationRecord(NamedTuple):
    analysis: int  # its place among the analyses that share the simulation
    scenario: Scenario
    time: int
    threshold: int | None
    examinees: int
    calibrated: Calibrated


class Store(Protocol):
    def add_sitting(self, sitting: Sitting, invalid: Ints) -> None: ...

    def add_events(self, time: int, events: Mapping[str, Ints | None]) -> None:
        """What happened to the programme (None), or to items."""

    def cases(self, items: Ints, since: int) -> Cases:
        """Every valid case of these items so far, from the examinees whose id is `since` or more."""

    def add_calibration(self, calibration: CalibrationRecord) -> None: ...
