"""Which of a file's responses to new items were no valid cases."""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Ints
from catsim.readers.conduct import Dates


class Cases(NamedTuple):
    """The first three have an entry for each sitting, and the next three for each response that was left out."""

    dates: Dates | None
    is_repeat: Bools | None
    given: Ints  # new items, whether valid or not
    person: Ints
    item: Ints
    reason: Ints  # a place in `reasons`, from 1
    reasons: tuple[str, ...]

    def by_reason(self) -> dict[str, int]:
        counts = np.bincount(self.reason, minlength=len(self.reasons) + 1)[1:]
        return dict(zip(self.reasons, counts.tolist(), strict=True))

    def by_item(self, items: int) -> Ints:
        return np.bincount(self.item, minlength=items)

    def by_sitting(self) -> Ints:
        return np.bincount(self.person, minlength=len(self.given))
