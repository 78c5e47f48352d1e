"""How examinees fall short of the model: they tire, guess rapidly, and run out of time."""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.answers import NOT_REACHED, RAPID_GUESS
from catsim.exam.streams import Purpose, Streams, stream, uniform
from catsim.scenario.sections.living import Behaviour


class Conduct(NamedTuple):
    """Examinees' effort on each scored item in turn, and at each slot. Without columns, it is 1 throughout."""

    scored: Floats
    slots: Floats


def full_effort(examinees: int) -> Conduct:
    return Conduct(*np.empty((2, examinees, 0)))


def draw_conduct(behaviour: Behaviour, streams: Streams, ids: Ints, slots: Ints, tenths: Ints) -> Conduct:
    """`tenths` has a time for every position that a sitting could reach. Rapid guesses shorten them in place."""
    conduct = Conduct(np.empty((len(ids), tenths.shape[1] - slots.shape[1])), np.empty(slots.shape))
    rates = behaviour.rapid_rate * (streams.uniforms(Purpose.GUESSER, ids) < behaviour.rapid_guessers)
    effort = np.exp(-behaviour.fatigue * np.arange(tenths.shape[1]) / 100)
    limit = 600 * (behaviour.time_limit_minutes or np.inf)
    _conduct(streams.key(Purpose.GUESS), ids, rates, effort, limit, slots, tenths, conduct)
    return conduct


@kernel
def _conduct(
    key: int, ids: Ints, rates: Floats, fresh: Floats, limit: float, slots: Ints, tenths: Ints, conduct: Conduct
) -> None:
    """A rapid guess takes from 1 to 3 seconds. An item begun within the limit is finished, as is the first scored."""
    for row in range(len(ids)):
        source, slot, elapsed = stream(key, ids[row]), 0, 0
        for position in range(tenths.shape[1]):
            effort = fresh[position]
            is_slot = slot < slots.shape[1] and slots[row, slot] == position
            draw = uniform(source, position)
            if elapsed >= limit and (is_slot or position > slot):
                effort, tenths[row, position] = NOT_REACHED, 0
            elif draw < rates[row]:
                effort, tenths[row, position] = RAPID_GUESS, 10 + int(21 * draw / rates[row])
            elapsed += tenths[row, position]
            if is_slot:
                conduct.slots[row, slot] = effort
                slot += 1
            else:
                conduct.scored[row, position - slot] = effort
