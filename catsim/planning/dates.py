"""When enough examinees will have finished."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import gammainc

from calibration.arrays import Floats, Ints
from catsim.exam.clock import DAY, SECOND
from catsim.planning.assurance import least
from catsim.planning.prediction import Prediction
from catsim.programme.calendar import Calendar
from catsim.scenario.sections.fields import MAX_YEARS
from catsim.scenario.settings import Scenario

if TYPE_CHECKING:
    from catsim.planning.rehearsal import Run

LEVELS = (np.arange(100) + 0.5) / 100
_DAYS = 366 * MAX_YEARS


class Schedule(ABC):
    """Its questions take `needed`, whose rows hold quantiles at `LEVELS` of the examinees that a goal takes."""

    seats_bind = False

    def __init__(self, scenario: Scenario) -> None:
        self._operations, self._calendar = scenario.operations, Calendar(scenario.operations)

    @abstractmethod
    def _finished(self, examinees: Ints, time: Ints) -> Floats:
        """The chance that this many have finished by then."""

    def dates(self, needed: Ints, level: float) -> list[date | None]:
        """The first day by whose end each goal is met with this chance. None is past the windows, or the limit."""
        start, windows = self._operations.start, self._operations.windows
        most = min((windows[-1][1] - start).days + 1, _DAYS) if windows else _DAYS
        days = least(lambda days: (self._within(needed, days).mean(axis=1) >= level) | (days > most))
        return [start + timedelta(n - 1) if n <= most else None for n in days.tolist()]

    def chance_by_end(self, needed: Ints) -> Floats:
        """That each goal is met within `operations.examinees`, and by `operations.end`."""
        operations = self._operations
        chances = 1.0 * (needed <= (operations.examinees or np.inf))
        if operations.end:
            last = min(operations.end, operations.windows[-1][1]) if operations.windows else operations.end
            chances *= self._within(needed, np.array((last - operations.start).days + 1))
        return np.asarray(chances.mean(axis=1))

    def _within(self, needed: Ints, days: Ints) -> Floats:
        return self._finished(needed, self._calendar.start + DAY * np.minimum(days, _DAYS)[..., None])


class Unhindered(Schedule):
    """Nobody waits or comes back. The nth Poisson arrival comes when the expected number is a Gamma(n) draw."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._duration = round(_sitting_hours(scenario)[1] * 3600 * SECOND)

    def _finished(self, examinees: Ints, time: Ints) -> Floats:
        return np.asarray(gammainc(examinees, self._calendar.expected_by(time - self._duration)))


class Queued(Schedule):
    """From how far runs at 1/`scale` of the size had come by each time.

    Where repeaters' sittings may not count, a run has come as far as the average run that has its valid cases.
    """

    def __init__(self, scenario: Scenario, runs: "Sequence[Run]", scale: float) -> None:
        super().__init__(scenario)
        length = min(len(run.valid) for run in runs)
        sittings = np.arange(length + 1)
        progress = np.tile(sittings, (len(runs), 1))
        if scenario.repeaters:
            cases = np.array([np.append(0, run.valid[:length].sum(axis=1).cumsum()) for run in runs])
            progress = np.interp(cases, cases.mean(axis=0), sittings)
        self._runs = [(run.finished_at[:length], scale * far) for run, far in zip(runs, progress, strict=True)]
        self._scale = scale
        self.seats_bind = bool(np.mean([run.waited.mean() for run in runs]) > DAY / 2)

    def _finished(self, examinees: Ints, time: Ints) -> Floats:
        finished = np.array([progress[np.searchsorted(times, time)] for times, progress in self._runs])
        return Prediction(-finished, self._scale).chance_at_most(-examinees)


def is_unhindered(scenario: Scenario) -> bool:
    """Whether nobody comes back, and the longest sittings at the busiest time leave three SDs of seats to spare."""
    in_use = _busiest_hour(scenario) * _sitting_hours(scenario)[1]
    return not scenario.repeaters and in_use + 3 * math.sqrt(in_use) < (scenario.operations.seats or math.inf)


def overtaken(scenario: Scenario) -> float:
    """Σ f(1 − f) over sittings, for the chance f that each has finished: their rate × the SD of their times / √π."""
    from catsim.exam.timing import PACE_SD, RESPONSE_SD

    shortest, longest = _sitting_hours(scenario)
    mean, items = (shortest + longest) / 2, scenario.scored_items[0] + scenario.field_test.per_examinee
    sd = math.hypot(mean * PACE_SD, mean * RESPONSE_SD / math.sqrt(items), (longest - shortest) / 2)
    arriving = _busiest_hour(scenario) * (1 + (scenario.repeaters.share if scenario.repeaters else 0))
    return min(arriving, (scenario.operations.seats or math.inf) / mean) * sd / math.sqrt(math.pi)


def _busiest_hour(scenario: Scenario) -> float:
    (opens, closes), all_year = scenario.operations.hours, scenario.operations.model_copy(update={"windows": ()})
    return float(np.diff(Calendar(all_year).expected_by_day(366)).max()) / (closes - opens)


def _sitting_hours(scenario: Scenario) -> tuple[float, float]:
    """Of the shortest and the longest test, at the mean pace."""
    slots, hours = scenario.field_test.per_examinee, scenario.operations.seconds_per_item / 3600
    return (scenario.scored_items[0] + slots) * hours, (scenario.scored_items[1] + slots) * hours
