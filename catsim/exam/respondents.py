"""How items are truly answered: by their models, unless an item is flawed or the examinee is not trying.

Effort and DIF shift the ability. A flat item treats everybody as average, a miskeyed one turns its scores round, and
a guessable one gives its top score to a share of those who would have missed it.
"""

from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import compiled_methods, lean_kernel
from calibration.items import Items
from calibration.scoring.curves import ItemCurves, move_to
from catsim.exam.behaviour import NOT_REACHED, RAPID_GUESS
from catsim.exam.streams import stream, uniform

CHANCE = 0.25  # of a guess among four options


class Flaw(IntEnum):
    NONE = 0
    MISKEYED = 1
    FLAT = 2
    GUESSABLE = 3
    DIF = 4


class Truth(NamedTuple):
    """What decides the responses to some items. No policy may read it."""

    items: Items
    flaw: Ints
    dif_size: float  # logits by which an item with DIF is harder, for every group but the first
    average: float  # ability

    def take(self, rows: Ints) -> "Truth":
        return self._replace(items=self.items.take(rows), flaw=self.flaw[rows])

    def probabilities(self, theta: Floats, effort: Floats, group: Ints) -> Floats:
        """Items × categories × examinees: the chances by which a `ModelRespondent` draws each score."""
        flaw, rapid = self.flaw[:, None], effort == RAPID_GUESS
        shift = np.where(rapid, 0, effort) - self.dif_size * (flaw == Flaw.DIF) * (group > 0)
        table = self.items.probabilities(np.where(flaw == Flaw.FLAT, self.average, theta) + shift)
        for _, categories, rows in self.items.alike():
            own, its_flaw = table[rows, :categories], flaw[rows, None]
            guessed = (1 - CHANCE) * own + CHANCE * (np.arange(categories) == categories - 1)[:, None]
            own = np.select([its_flaw == Flaw.MISKEYED, its_flaw == Flaw.GUESSABLE], [own[:, ::-1], guessed], own)
            table[rows, :categories] = np.where(
                rapid, [[1 - CHANCE], [CHANCE]] if categories == 2 else 1 / categories, own
            )
        return table


class Respondent(Protocol):
    """A named tuple whose methods kernels can call."""

    def answer(self, examinee: int, theta: float, group: int, item: int, effort: float) -> int:
        """The score, from 0. `examinee` is the person and attempt, and `effort` is as in `Effort`."""


@compiled_methods
class ModelRespondent(NamedTuple):
    """A `Respondent` who answers as a real person did, or else by the `Truth`, with one draw for each item."""

    curves: ItemCurves
    flaw: Ints
    dif_size: float
    average: float
    key: int
    first_item: int  # draws are counted from here, so that those of new items do not depend on the bank's size
    answers: Ints  # in a replay, real scores by person and item, with −1 where the model must answer

    @staticmethod
    def of(truth: Truth, key: int, first_item: int = 0) -> "ModelRespondent":
        curves, nobody = ItemCurves.of(truth.items), np.empty((0, 0), np.int8)
        return ModelRespondent(curves, truth.flaw, truth.dif_size, truth.average, key, first_item, nobody)

    def answer(self, examinee: int, theta: float, group: int, item: int, effort: float) -> int:
        if item < self.answers.shape[1] and self.answers[examinee - 1, item] >= 0:
            return int(self.answers[examinee - 1, item])
        draw = uniform(stream(self.key, examinee), item - self.first_item)
        flaw, top = self.flaw[item], self.curves.categories[item] - 1
        if effort == RAPID_GUESS:
            return int(draw > 1 - CHANCE) if top == 1 else int(draw * (top + 1))
        if flaw == Flaw.FLAT:
            theta = self.average
        elif flaw == Flaw.GUESSABLE:
            draw /= 1 - CHANCE
        elif flaw == Flaw.DIF and group > 0:
            theta -= self.dif_size
        move_to(self.curves, self.curves.model, item, theta + effort)
        score = 0
        for category in range(top):
            draw -= self.curves.probability(category)
            score += draw > 0
        return top - score if flaw == Flaw.MISKEYED else score


def answer_slots(
    respondent: ModelRespondent, examinee: int, theta: float, group: int, items: Ints, efforts: Floats, row: int
) -> Ints:
    """One examinee's scores on their field-test items; −1 for one not reached."""
    scores = np.empty(len(items), np.int8)
    if len(items):  # numba takes microseconds to recognise a named tuple, and far less for a plain one
        _fill_slots(tuple(respondent.curves), respondent[1:], examinee, theta, group, items, efforts, row, scores)
    return scores


@lean_kernel
def _fill_slots(
    curves: tuple[Any, ...],
    rest: tuple[Any, ...],
    examinee: int,
    theta: float,
    group: int,
    items: Ints,
    efforts: Floats,
    row: int,
    scores: Ints,
) -> None:
    respondent = ModelRespondent(ItemCurves(*curves), *rest)
    for slot in range(len(items)):
        effort = efforts[row, slot] if efforts.shape[1] else 0.0
        scores[slot] = -1 if effort == NOT_REACHED else respondent.answer(examinee, theta, group, items[slot], effort)
