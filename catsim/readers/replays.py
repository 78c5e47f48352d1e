"""Real people's answers to a whole bank, as a matrix."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.arrays import Ints
from catsim.errors import CatsimError, counted, listed
from catsim.readers.layout import Layout
from catsim.readers.matching import places_by_name
from catsim.readers.responses import read_responses
from catsim.readers.shapes import Others

_MAX_CELLS = 1_000_000_000


class Answers(NamedTuple):
    persons: list[str]
    scores: Ints  # persons × the bank's items, and then the new ones if the file has any; −1 if there is no answer
    notes: list[str]


def read_answers(path: Path, names: list[str], tops: Sequence[int], bank_size: int) -> Answers:
    """`names` and top scores are the bank's, and then those of any new items."""
    try:  # one more than the top score, so that codes which count from 1 are refused as such
        file = read_responses(path, Layout(), max(tops) + 1, Others(items={name.casefold() for name in names}))
    except CatsimError as error:
        advice = "\nA replay takes no flags, so change the file. Leave a missing answer blank."
        raise CatsimError(f"{error}{advice * (' --' in str(error))}") from None
    responses, place = file.responses, _places(path, names, file.items, bank_size)
    item = place[responses.item]
    file.refuse(
        (item >= 0) & (responses.score > np.array(tops)[item]),
        "{item} has the score {score}, which is more than its model allows. Scores count from 0.",
    )
    width = len(names) if item.max() >= bank_size else bank_size
    if responses.persons * width > _MAX_CELLS:
        raise CatsimError(f"{path}: people times items is past the limit of {_MAX_CELLS:,}")
    scores = np.full((responses.persons, width), -1, np.int8)
    scores[responses.person[item >= 0], item[item >= 0]] = responses.score[item >= 0]
    answered = scores[:, :bank_size] >= 0
    if (unseen := answered.sum(axis=0) == 0).any():
        raise CatsimError(f"{path}: nobody answered {listed(names, unseen)}. A replay needs answers to the whole bank.")
    notes, kept = [], answered.sum(axis=1) > 0
    if (place < 0).any():
        notes.append(f"these items are not the scenario's, and were left out: {listed(file.items, place < 0)}.")
    if not kept.all():
        who = f"{counted((~kept).sum(), 'person')} answered nothing in the bank"
        notes.append(f"{who}, and will not sit the test: {listed(file.persons, ~kept)}.")
    return Answers([name for name, keep in zip(file.persons, kept, strict=True) if keep], scores[kept], notes)


def _places(path: Path, names: list[str], items: list[str], bank_size: int) -> Ints:
    """Of the file's items among `names`, or −1. Columns that are only numbered are in the order of the names."""
    place = places_by_name(names, items)
    numbered = all(re.fullmatch(f"[VX]?{number}", item) for number, item in enumerate(items, 1))
    if not numbered or np.isin(np.arange(bank_size), place).all():
        return place
    if len(items) not in (bank_size, len(names)):
        raise CatsimError(
            f"{path}: it has {counted(len(items), 'column')} of scores, and the bank has {bank_size:,} items. "
            "Head each column with its item's name."
        )
    return np.arange(len(items))
