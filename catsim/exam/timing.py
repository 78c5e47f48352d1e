"""Where the field-test slots lie in a sitting, and how long each response takes."""

import numpy as np
from scipy.special import ndtri

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.streams import Purpose, Streams, pick, stream

# Response times are lognormal, with these SDs of log time between examinees and within one.
PACE_SD = 0.25
RESPONSE_SD = 0.5

_FACTORS = np.exp(RESPONSE_SD * ndtri((np.arange(1024) + 0.5) / 1024))
_FACTORS /= _FACTORS.mean()


def draw_slots(streams: Streams, ids: Ints, first: int, last: int, slots: int) -> Ints:
    """For each examinee, ascending positions from `first` to `last`. Those count from 1, and the result from 0."""
    return _slots(streams.key(Purpose.SLOT), ids, last - first + 1, slots) + np.int32(first - 1)


def together(slots: Ints, ids: Ints) -> Ints:
    """As many slots in a row, after as many scored items as came before one of them."""
    turn = np.arange(slots.shape[1], dtype=np.int32)
    return np.take_along_axis(slots - turn, ids[:, None] % len(turn), 1) + turn


def between_sets(slots: Ints, items: Ints, lengths: Ints, item_set: Ints) -> Ints:
    """Slots that are `together`, moved back to the start of the set that they would interrupt.

    `items` are the scored ones in order, of which each examinee has `lengths`.
    """
    position = np.arange(items.shape[1])
    sets = np.where(position < lengths[:, None], item_set.take(items, mode="clip"), -1)
    following = np.take_along_axis(np.pad(sets, [(0, 0), (0, 1)], constant_values=-1), slots[:, :1], 1)
    begun = (sets == following) & (sets >= 0) & (position < slots[:, :1])
    return np.asarray(slots - begun.sum(axis=1, keepdims=True), np.int32)


def draw_times(streams: Streams, ids: Ints, lengths: Ints, mean_seconds: float) -> Ints:
    """Examinees × positions, in tenths of a second."""
    pace = 10 * mean_seconds * np.exp(PACE_SD * ndtri(streams.uniforms(Purpose.PACE, ids)) - PACE_SD**2 / 2)
    return _times(streams.key(Purpose.TIME), ids, lengths, lengths.max(), pace, _FACTORS)


@kernel
def total_times(tenths: Ints, scored_items: Ints, slots: Ints) -> Ints:
    """Each sitting's length: to its last scored item or its last slot, whichever is later."""
    totals = np.zeros(len(tenths), np.int64)
    for row in range(len(tenths)):
        last_slot = slots[row, -1] + 1 if slots.shape[1] else 0
        for position in range(max(scored_items[row] + slots.shape[1], last_slot)):
            totals[row] += tenths[row, position]
    return totals


@kernel
def _slots(key: int, ids: Ints, positions: int, slots: int) -> Ints:
    """Selection sampling: a position is a slot with probability (slots left) / (positions left)."""
    chosen = np.empty((len(ids), slots), np.int32)
    for row in range(len(ids)):
        source, found, position = stream(key, ids[row]), 0, 0
        while found < slots:
            chosen[row, found] = position
            found += pick(source, position, positions - position) < slots - found
            position += 1
    return chosen


@kernel
def _times(key: int, ids: Ints, lengths: Ints, longest: int, pace: Floats, factors: Floats) -> Ints:
    tenths = np.empty((len(ids), longest), np.int32)
    for row in range(len(ids)):
        source = stream(key, ids[row])
        for position in range(lengths[row]):
            tenths[row, position] = max(1, int(pace[row] * factors[pick(source, position, len(factors))] + 0.5))
    return tenths
