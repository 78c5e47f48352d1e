"""Whether shared items put every group on one scale."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from calibration.arrays import Bools, Ints
from calibration.responses import DataError, Responses


class UnlinkedError(DataError):
    """No chain of shared items joins `groups` to the bank, or without one to group 0."""

    def __init__(self, groups: list[int]) -> None:
        super().__init__(f"no anchor item connects groups {groups} to the scale")
        self.groups = groups


def linked_groups(responses: Responses, group: Ints, groups: int, banked: Bools) -> Bools:
    """For each group, whether shared items join it to a banked item, or without any to group 0."""
    answered = np.zeros((groups, responses.items), bool)
    answered[group[responses.person], responses.item] = True
    who, what = np.nonzero(answered)
    size = groups + responses.items
    _, part = connected_components(
        coo_array((np.ones(len(who)), (who, groups + what)), (size, size)), directed=False
    )
    return np.isin(part[:groups], part[groups:][banked] if banked.any() else part[0])
