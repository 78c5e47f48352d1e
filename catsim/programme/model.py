"""The event model: examinees arrive, wait for a seat, sit the test and finish; calibrations fire."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
import simpy

from calibration.arrays import Ints
from catsim.exam.pools import Pools
from catsim.exam.sitting import Exam, Examinee, Sitting
from catsim.exam.streams import Purpose, Streams
from catsim.programme.arrivals import arrivals
from catsim.programme.calendar import Calendar
from catsim.programme.methods import calibrate
from catsim.programme.publication import Publication, WholePool
from catsim.programme.seeding import Seeding, seeding_policy
from catsim.programme.trigger import Due, Thresholds, Trigger
from catsim.programme.validity import EveryResponse, Validity
from catsim.scenario.forms import pool_size
from catsim.scenario.settings import Scenario
from catsim.store.records import Calibration, Store

Process = Generator[simpy.Event, Any, None]
Progress = Callable[[float, str], None]  # the share done, and a few words on what is going on

_REPORT_EVERY = 512  # examinees


class Policies(NamedTuple):
    seeding: Seeding
    validity: Validity
    trigger: Trigger
    publication: Publication


def choose_policies(scenario: Scenario, streams: Streams) -> Policies:
    field_test, size = scenario.field_test, pool_size(scenario)
    return Policies(
        seeding=seeding_policy(scenario, streams),
        validity=EveryResponse(field_test.per_examinee),
        trigger=Thresholds(size, scenario.calibration.valid_cases),
        publication=WholePool(size),
    )


class Programme:
    """One pass through a scenario, recorded in `store`.

    `analyses` are scenarios that differ only in how they calibrate. Each is applied whenever items come due.
    """

    def __init__(
        self, analyses: Sequence[Scenario], pools: Pools, streams: Streams, policies: Policies, store: Store
    ) -> None:
        scenario = analyses[0]
        self.analyses, self.streams, self.store = analyses, streams, store
        self.seeding, self.validity, self.trigger, self.publication = policies
        self.exam = Exam(scenario, pools, streams)
        self.banked_b = pools.bank.true_b
        self.calendar = Calendar(scenario.operations)
        self.clock = simpy.Environment(self.calendar.start)
        self.seats = simpy.Resource(self.clock, scenario.operations.seats or 2**62)
        self.limit = scenario.operations.examinees
        self.finished = 0
        self.ended = self.clock.event()

    @property
    def now(self) -> int:
        return int(self.clock.now)

    def run(self, progress: Progress) -> None:
        self.progress = progress
        self.store.add_event(self.now, "opened")
        self.clock.process(self.publish())
        self.clock.process(self.admit())
        self.clock.run(self.ended)
        self.store.add_event(self.now, "closed")

    def publish(self) -> Process:
        live: Ints = np.empty(0, np.int32)
        for release in self.publication.releases(self.now):
            if release.time > self.now:
                yield self.clock.timeout(release.time - self.now)
            self.seeding.publish(release.live)
            self.store.add_event(self.now, "seeded", np.setdiff1d(release.live, live))
            self.store.add_event(self.now, "withdrawn", np.setdiff1d(live, release.live))
            live = release.live

    def admit(self) -> Process:
        for examinee in arrivals(self.exam, self.calendar, self.streams, self.limit):
            yield self.clock.timeout(max(0, examinee.arrived_at - self.now))
            # Seats go in order of arrival, so only the head of the queue needs a process of its own.
            if self.seats.queue:
                yield self.seats.queue[-1]
            self.clock.process(self.visit(examinee))

    def visit(self, examinee: Examinee) -> Process:
        with self.seats.request() as seat:
            yield seat
            if closed := self.calendar.until_open(self.now):
                yield self.clock.timeout(closed)
            sitting = self.sit(examinee)
            yield self.clock.timeout(sitting.duration)
        if not self.ended.triggered:
            self.record(sitting)

    def sit(self, examinee: Examinee) -> Sitting:
        items = self.seeding.choose(examinee.id, examinee.group, examinee.block.provisional[examinee.row])
        return self.exam.sit(examinee, items, self.now)

    def record(self, sitting: Sitting) -> None:
        verdicts = self.validity.judge(sitting)
        self.store.add_sitting(sitting, verdicts)
        self.finished += 1
        if due := self.trigger.count(sitting.items, verdicts):
            self.calibrate(due)
            if self.limit is None and self.share_done() == 1:
                self.ended.succeed()
        if self.finished == self.limit:
            if due := self.trigger.close():
                self.calibrate(due)
            self.ended.succeed()
        if self.finished % _REPORT_EVERY == 0:
            self.progress(self.share_done(), f"{self.finished:,} examinees")

    def calibrate(self, due: Due) -> None:
        def report(share: float, words: str) -> None:
            self.progress(self.share_done(), f"{self.finished:,} examinees, {words}")

        report(0, "calibrating")
        cases, seed = self.store.cases(due.items), self.streams.key(Purpose.CALIBRATION) + self.finished
        for number, scenario in enumerate(self.analyses):
            results = calibrate(scenario, cases, self.banked_b, seed, report)
            self.store.add_calibration(
                Calibration(number, scenario, self.now, due.threshold, self.finished, due.items, results)
            )

    def share_done(self) -> float:
        return self.finished / self.limit if self.limit else self.trigger.progress
