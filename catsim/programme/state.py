"""Where a programme stands: all that it knows, and nothing of the truth. The event model and its policies advance it.

`State.opening` is a programme's first day. Any other day is that state with fields replaced, such as `earlier`.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from catsim.exam.offer import Offer, offer_of
from catsim.exam.pools import Pools
from catsim.exam.streams import Purpose, Streams
from catsim.programme.interim import Interim
from catsim.scenario.settings import Scenario
from catsim.scenario.weights import opening_weights
from catsim.store.records import Cases


class Status(IntEnum):
    """An item's place in its life. From COLLECTING to REJECTED it is live."""

    UNWRITTEN = 0
    WRITTEN = 1
    COLLECTING = 2
    SURVIVED = 3
    REJECTED = 4
    WITHDRAWN = 5
    OPERATIONAL = 6
    RETIRED = 7


@dataclass
class State:
    """Arrays have an entry an item."""

    banked: Items  # each item's model, and its values if they are known
    strand: Ints
    status: Ints
    entered: Floats  # orders the operational items by when they joined the bank
    first_examinee: Ints  # the first simulated sitting that could have had the item; 0 until it is live
    offer: Offer | None = None  # what limits the new items that an examinee may get
    month: int = 0  # since the opening
    repeaters: list[tuple[int, int]] = field(default_factory=list)  # a heap of (when they may come back, their key)
    earlier: Cases | None = None  # valid cases from before the simulation, which policies and calibrations take in
    interim: Interim | None = None  # running estimates that have taken in such cases already
    weights: Floats | None = None  # of weighted seeding; None until they are first set
    given: Ints | None = None  # how often each item was seeded before the simulation, for balanced seeding to even out
    time: int | None = None  # when the simulation takes over, if that is not the opening

    @classmethod
    def opening(cls, scenario: Scenario, pools: Pools, streams: Streams) -> "State":
        """The bank's values are the true ones, and nothing is known of a new item but the model to be fitted."""
        size, true = len(pools.names), pools.truth.items
        is_new = np.arange(size) >= pools.bank_size
        names = zip(true.model_names, is_new, strict=True)
        models = [scenario.fitted_model(name) if new else name for name, new in names]
        banked = Items.of(models, categories=true.categories).with_values(~is_new, true.take(~is_new))
        status = np.where(is_new, Status.UNWRITTEN, Status.OPERATIONAL)
        entered = streams.uniforms(Purpose.AGE, np.arange(size))
        state = cls(banked, pools.strand, status, entered, np.zeros(size, np.int64), offer_of(scenario, pools))
        if scenario.field_test.seeding == "weighted" and scenario.field_test.weights_contents and is_new.any():
            state.weights = np.append(
                np.zeros(pools.bank_size), opening_weights(scenario, pools.names[pools.bank_size :])
            )
        return state

    @property
    def operational(self) -> Bools:
        return np.asarray(self.status == Status.OPERATIONAL)

    @property
    def live(self) -> Ints:
        return self.items_at(Status.COLLECTING, Status.SURVIVED, Status.REJECTED)

    def items_at(self, *statuses: Status) -> Ints:
        return np.flatnonzero(np.isin(self.status, statuses)).astype(np.int32)
