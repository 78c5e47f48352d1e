"""A rolling programme: items are written, seeded, calibrated one by one, screened, replaced and perhaps banked."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from calibration.models.family import Kind
from catsim.exam.clock import DAY
from catsim.exam.sitting import Sitting
from catsim.programme.interim import Interim
from catsim.programme.publication import Events
from catsim.programme.state import State, Status
from catsim.programme.trigger import Due, Trigger
from catsim.scenario.sections.fields import MAX_LOGIT
from catsim.scenario.sections.operations import Rolling


class ItemByItem(Trigger):
    """Each item is due once: at the first midnight that is the turnaround or more after it finishes."""

    progress = 0.0

    def __init__(self, interim: Interim, threshold: int | None, turnaround_days: float, state: State) -> None:
        self._interim = interim
        self._threshold = threshold
        self._turnaround = round(turnaround_days * DAY)
        self._reached = state.status > Status.COLLECTING
        self._is_first = True
        self._round: Due | None = None

    def lacking(self) -> Floats:
        return np.where(self._reached, 0.0, self._interim.items["needed"])

    def count(self, sitting: Sitting, invalid: Ints, now: int) -> Due | None:
        if not (self._interim.add(sitting, invalid) or self._is_first):
            return None
        items = self._interim.pool if self._is_first else sitting.items  # earlier cases may have finished any
        items, self._is_first = items[(self._interim.items["needed"][items] <= 0) & ~self._reached[items]], False
        self._reached[items], time = True, (now + self._turnaround) // DAY * DAY + DAY
        if self._round and self._round.time == time:  # it is on the clock already
            self._round.items.extend(items.tolist())
        elif len(items):
            self._round = Due(items.tolist(), self._threshold, time)
            return self._round
        return None

    def confirm(self, items: Ints, se: Floats) -> Ints:
        self._reached[self._interim.reopen(items, se)] = False
        return items[self._reached[items]]

    def close(self, now: int) -> Due | None:
        return None


class RollingPool:
    """Items are written each month, and go live in that order as calibrated ones are withdrawn.

    A survivor that joins the bank retires the oldest item of its strand, so that the bank keeps its size.
    """

    def __init__(self, settings: Rolling, backlog: int, per_examinee: int, pool: Ints, state: State) -> None:
        self._settings, self._backlog, self._fewest = settings, backlog, per_examinee
        self._pool, self._state = pool, state

    def dates(self, start: int) -> Iterator[int]:
        """The start, and then the first of each month."""
        yield start
        month = np.datetime64(start, "us").astype("datetime64[M]")
        for later in count(1):
            yield int((month + np.timedelta64(later, "M")).astype("datetime64[us]").astype(np.int64))

    def release(self) -> Events:
        settings, state, status = self._settings, self._state, self._state.status
        supplied = self._pool[: self._backlog + state.month * settings.written_per_month]
        events: Events = {"written": supplied[status[supplied] == Status.UNWRITTEN]}
        status[events["written"]] = Status.WRITTEN
        if state.month % settings.publish_every_months == 0:
            waiting, live = self._first(state.items_at(Status.WRITTEN)), len(state.live)
            # Calibrated items stay on as fillers if there would be too few to fill a sitting's slots.
            withdrawn = self._first(
                state.items_at(Status.SURVIVED, Status.REJECTED), live + len(waiting) - self._fewest
            )
            seeded = self._first(waiting, max(settings.live - live + len(withdrawn), 0))
            survivors = withdrawn[status[withdrawn] == Status.SURVIVED]
            status[withdrawn], status[seeded] = Status.WITHDRAWN, Status.COLLECTING
            events |= {"seeded": seeded, "withdrawn": withdrawn} | (
                self._promote(survivors) if settings.promote else {}
            )
        state.month += 1
        return events

    def review(self, items: Ints, estimates: Items, rejected: Bools) -> Events:
        state, rejected = self._state, rejected | ~estimates.known
        within_limits = np.where(
            estimates.kinds == Kind.LOCATION, estimates.values.clip(-MAX_LOGIT, MAX_LOGIT), estimates.values
        )
        state.banked = state.banked.with_values(items, estimates._replace(values=within_limits))
        state.status[items] = np.where(rejected, Status.REJECTED, Status.SURVIVED)
        return {"survived": items[~rejected], "rejected": items[rejected]}

    def _first(self, items: Ints, most: int | None = None) -> Ints:
        """Up to `most` of these items. A set goes in and out of the field only as a whole."""
        return self._state.offer.first(items, most) if self._state.offer else items[:most]

    def _promote(self, survivors: Ints) -> Events:
        """One whose strand the bank lacks stays out."""
        state, bank = self._state, self._state.items_at(Status.OPERATIONAL)
        bank = bank[np.argsort(state.entered[bank])]
        oldest_first = {strand: deque(bank[state.strand[bank] == strand]) for strand in set(state.strand[bank])}
        promoted, retired = survivors[np.isin(state.strand[survivors], state.strand[bank])], []
        state.entered[promoted] = state.entered.max() + 1 + np.arange(len(promoted))
        for item in promoted:
            oldest_first[state.strand[item]].append(item)
            retired.append(oldest_first[state.strand[item]].popleft())
        state.status[promoted] = Status.OPERATIONAL
        state.status[retired] = Status.RETIRED
        return {"promoted": promoted, "retired": np.array(retired)} if retired else {}
