"""The event model: examinees arrive, wait for a seat, sit the test and finish; calibrations fire."""

import gc
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import simpy

from calibration.arrays import Ints
from calibration.progress import Progress
from catsim.errors import CatsimError
from catsim.exam.clock import DAY
from catsim.exam.pools import Pools
from catsim.exam.sitting import Exam, Examinee, Sitting
from catsim.exam.streams import Purpose, Streams
from catsim.programme.arrivals import Arrivals
from catsim.programme.by_unit import ByUnit
from catsim.programme.calendar import Calendar
from catsim.programme.methods import calibrate
from catsim.programme.outlook import Outlook
from catsim.programme.policies import choose_policies
from catsim.programme.state import State
from catsim.programme.trigger import Due
from catsim.programme.weighted import weights_for
from catsim.scenario.settings import Scenario
from catsim.store.records import CalibrationRecord, Store

Process = Generator[simpy.Event, Any, None]

_REPORT_EVERY = 512  # examinees


class Programme:
    """One pass through a scenario, recorded in `store`.

    `analyses` are scenarios that differ only in how they calibrate. Each is applied whenever items come due.
    It starts from `state`, which it changes as it goes, or else from the opening day.
    It ends after `operations.examinees` or on `operations.end`, or without either when nothing more can come due.
    """

    def __init__(
        self, analyses: Sequence[Scenario], pools: Pools, streams: Streams, store: Store, state: State | None = None
    ) -> None:
        scenario = analyses[0]
        self.analyses, self.streams, self.store = analyses, streams, store
        self.state = state = state or State.opening(scenario, pools, streams)
        self.seeding, self.validity, self.trigger, self.publication = choose_policies(
            scenario, pools.new, state, streams
        )
        self.exam = Exam(scenario, pools, streams, state.banked, state.operational)
        self.calendar = Calendar(scenario.operations)
        self.arrivals = Arrivals(scenario, self.exam, self.calendar, streams, state)
        self.clock = simpy.Environment(state.time or self.calendar.start)
        self.seats = simpy.Resource(self.clock, scenario.operations.seats) if scenario.operations.seats else None
        self.limit = scenario.operations.examinees
        self.open_ended = not scenario.operations.is_bounded
        self.seated = self.finished = 0
        self.ended = self.clock.event()

    @property
    def now(self) -> int:
        return int(self.clock.now)

    def run(self, progress: Progress) -> None:
        self.progress, self.outlook = progress, Outlook(self.analyses[0], self.validity.reasons)
        self.store.add_events(self.now, {"opened": None})
        for process in (self.close_on_time(), self.reweight(), self.publish(), self.admit()):
            self.clock.process(process)
        with _fewer_collections():
            self.clock.run(self.ended)
        self.store.add_events(self.now, {"closed": None})

    def reweight(self) -> Process:
        """New weights come at midnight, at whole periods from the opening."""
        field_test = self.analyses[0].field_test
        period = DAY * (field_test.reweight_every_days or 0)
        while period and field_test.seeding == "weighted" and field_test.per_examinee:
            if self.state.weights is not None:
                yield self.clock.timeout(period - (self.now - self.calendar.start) % period)
            self.state.weights = weights_for(self.trigger.lacking())
            self.seeding.publish(self.state.live)

    def publish(self) -> Process:
        for time in self.publication.dates(self.now):
            if time > self.now:
                yield self.clock.timeout(time - self.now)
            if self.ended.triggered:
                return
            events, live = self.publication.release(), self.state.live
            self.seeding.publish(live)
            self.state.first_examinee[live[self.state.first_examinee[live] == 0]] = self.seated + 1
            self.store.add_events(self.now, events)
            if "promoted" in events:
                self.exam.set_bank(self.state.banked, self.state.operational)

    def admit(self) -> Process:
        for examinee in self.arrivals:
            yield self.clock.timeout(max(0, examinee.arrived_at - self.now))
            # Seats go in order of arrival, so only the head of the queue needs a process of its own.
            if self.seats and self.seats.queue:
                yield self.seats.queue[-1]
            self.clock.process(self.visit(examinee))

    def visit(self, examinee: Examinee) -> Process:
        with self.seats.request() if self.seats else nullcontext() as seat:
            if seat:
                yield seat
            if closed := self.calendar.until_open(self.now):
                yield self.clock.timeout(closed)
            sitting = self.sit(self.exam.seat(examinee))
            yield self.clock.timeout(sitting.duration)
        if not self.ended.triggered:
            self.record(sitting, self.now)

    def sit(self, examinee: Examinee) -> Sitting:
        _, key, group, _, block, row = examinee
        self.seated += 1
        if isinstance(self.seeding, ByUnit):
            scored = block.scored.item[row, : block.scored.length[row]]
            items = self.seeding.choose_beside(scored, key, group, block.provisional[row], block.slots[row])
        else:
            items = self.seeding.choose(key, group, block.provisional[row], block.slots[row])
        return self.exam.sit(examinee, items, self.now)

    def record(self, sitting: Sitting, now: int) -> None:
        invalid = self.validity.judge(sitting)
        self.store.add_sitting(sitting, invalid)
        self.arrivals.follow_up(sitting, now)
        self.finished += 1
        due = self.trigger.count(sitting, invalid, now)
        if due and due.time > now:
            self.clock.process(self.turn_around(due))
        elif due:
            self.calibrate(due)
        if self.finished == self.limit or (due and self.open_ended and self.trigger.progress == 1):
            self.close()
        elif self.open_ended and self.outlook.add(invalid):
            self.outlook.check(self.finished, self.trigger.progress)
        if self.finished % _REPORT_EVERY == 0:
            self.report(0, "")

    def turn_around(self, due: Due) -> Process:
        yield self.clock.timeout(due.time - self.now)
        if not self.ended.triggered:
            self.calibrate(due)

    def calibrate(self, due: Due) -> None:
        self.report(0, "calibrating")
        items: Ints = np.sort(due.items)
        cases = self.store.cases(items, since=int(self.state.first_examinee[items].min()))
        if self.state.earlier:
            cases = cases.followed_by(self.state.earlier)
        seed = self.streams.key(Purpose.CALIBRATION) + self.finished
        for number, scenario in enumerate(self.analyses):
            calibrated = calibrate(scenario, cases, self.state, items, seed, self.report)
            if number == 0:  # a programme that acts on its estimates has no other analysis
                if len(still_due := self.trigger.confirm(items, calibrated.se)) < len(items):
                    if len(still_due):
                        self.calibrate(due._replace(items=still_due.tolist()))
                    return
                events = self.publication.review(items, calibrated.estimates, calibrated.rejected)
            record = CalibrationRecord(number, scenario, self.now, due.threshold, self.finished, calibrated)
            self.store.add_calibration(record)
        self.store.add_events(self.now, events)

    def close_on_time(self) -> Process:
        yield self.clock.timeout(self.calendar.end - self.now)
        if not (self.analyses[0].operations.end or self.ended.triggered):
            raise CatsimError(f"Stopped after {self.finished:,} examinees: the run had not ended in two centuries.")
        self.close()

    def close(self) -> None:
        if not self.ended.triggered:
            if self.finished and (due := self.trigger.close(self.now)):
                self.calibrate(due)
            self.ended.succeed()

    def report(self, _: float, doing: str) -> None:
        elapsed = (self.now - self.calendar.start) / (self.calendar.end - self.calendar.start)
        share = self.trigger.progress if self.open_ended else max(elapsed, self.finished / (self.limit or np.inf))
        self.progress(share, f"{self.finished:,} examinees{doing and ', '}{doing}")


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Left to itself, Python spends a sixth of a run looking for garbage among the sittings that wait to be stored."""
    first, *others = gc.get_threshold()
    gc.set_threshold(first and max(first, 100_000), *others)
    try:
        yield
    finally:
        gc.set_threshold(first, *others)
