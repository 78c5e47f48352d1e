"""Where the field-test slots lie in a sitting, and how long each response takes."""

from typing import NamedTuple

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


class Times(NamedTuple):
    """In tenths of a second."""

    response: Ints  # examinees × positions
    total: Ints


def draw_slots(streams: Streams, ids: Ints, scored_items: int, slots: int) -> Ints:
    """For each examinee, ascending positions (from 0) among the first `scored_items + slots`."""
    return _slots(streams.key(Purpose.SLOT), ids, scored_items + slots, slots)


def draw_times(streams: Streams, ids: Ints, lengths: Ints, mean_seconds: float) -> Times:
    pace = 10 * mean_seconds * np.exp(PACE_SD * ndtri(streams.uniforms(Purpose.PACE, ids)) - PACE_SD**2 / 2)
    times = Times(np.empty((len(ids), lengths.max()), np.int32), np.zeros(len(ids), np.int64))
    _time(streams.key(Purpose.TIME), ids, lengths, pace, _FACTORS, times)
    return times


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
def _time(key: int, ids: Ints, lengths: Ints, pace: Floats, factors: Floats, times: Times) -> None:
    for row in range(len(ids)):
        source = stream(key, ids[row])
        for position in range(lengths[row]):
            tenths = max(1, int(pace[row] * factors[pick(source, position, len(factors))] + 0.5))
            times.response[row, position] = tenths
            times.total[row] += tenths
