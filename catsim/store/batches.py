"""From finished sittings to the columns of `examinees` and `responses`, and from those to a calibration's cases."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from calibration import Responses
from calibration.arrays import Bools, Ints
from calibration.compiled import kernel
from catsim.exam.adaptive import Scored
from catsim.exam.population import ATTEMPT
from catsim.exam.sitting import Block, Sitting
from catsim.store.records import Cases
from catsim.tables.columns import Columns, joined

Finished = tuple[Sitting, Ints]  # with each slot's reason for being invalid, or 0


class _Seeded(NamedTuple):
    """Examinees × slots. The item of an empty slot is −1."""

    position: Ints
    item: Ints
    score: Ints
    invalid: Ints


class _ResponseColumns(NamedTuple):
    examinee_id: Ints
    item_id: Ints
    position: Ints
    is_field_test: Bools
    score: Ints
    tenths: Ints
    invalid: Ints


def to_columns(batch: list[Finished]) -> tuple[Columns, Columns]:
    """The examinees, in order of id with repeaters last, and their responses."""
    batch = sorted(batch, key=lambda finished: (finished[0].examinee.key >= ATTEMPT, finished[0].examinee.id))
    by_block = groupby(batch, key=lambda finished: finished[0].examinee.block)
    examinees, responses = zip(*(_block_columns(block, list(part)) for block, part in by_block), strict=True)
    return joined(examinees), joined(responses)


def to_cases(people: Columns, responses: Columns, due: Ints, items: int) -> Cases:
    """From the columns of examinees and of their valid responses, of which it keeps the scored and those to `due`.

    It empties `responses`, to spare memory.
    """
    ids = people["examinee_id"]
    place = np.full(ids.max(initial=0) + 1, -1, np.int32)
    place[ids] = np.arange(len(ids))
    person, item = place[responses.pop("examinee_id")], responses.pop("item_id") - np.int32(1)
    kept = ~responses.pop("is_field_test") | np.isin(np.arange(items), due)[item]
    valid = Responses(person, item, responses.pop("score"), len(ids), items).where(kept)
    return Cases(valid, people["group_index"], people["theta"], people["likelihood_centre"], people["likelihood_sd"])


def by_slot(rows: Sequence[Ints], slots: int) -> Ints:
    """Sittings × slots, with −1 for an empty slot."""
    lengths = np.fromiter(map(len, rows), int, len(rows))
    matrix = np.full((len(rows), slots), -1, rows[0].dtype)
    matrix[np.arange(slots) < lengths[:, None]] = np.concatenate(rows)
    return matrix


def _block_columns(block: Block, part: list[Finished]) -> tuple[Columns, Columns]:
    sittings, invalid = zip(*part, strict=True)
    examinees, started_at, duration, items, scores = zip(*sittings, strict=True)
    ids, arrived_at, rows = np.array(
        [(examinee.id, examinee.arrived_at, examinee.row) for examinee in examinees]
    ).T.copy()
    people, scored = block.people, block.scored
    slots = block.slots[rows]
    seeded = _Seeded(slots, *(by_slot(column, slots.shape[1]) for column in (items, scores, invalid)))
    count = scored.length[rows].sum() + np.count_nonzero(seeded.item >= 0)
    types = (np.int32, np.int32, np.int16, bool, np.int8, np.int32, np.int8)
    responses = _ResponseColumns(*(np.empty(count, kind) for kind in types))
    _interleave(ids, rows, scored, seeded, block.tenths, responses)
    return {
        "examinee_id": ids,
        "person_id": people.keys[rows] % ATTEMPT,
        "attempt": people.keys[rows] // ATTEMPT + 1,
        "group_index": people.group[rows],
        "arrived_at": arrived_at,
        "started_at": np.array(started_at),
        "finished_at": np.add(started_at, duration),
        "true_theta": people.true_theta[rows],
        "true_trait": people.true_trait[rows],
        "theta": scored.theta[rows],
        "se": scored.se[rows],
        "passed": block.passed[rows],
        "likelihood_centre": scored.likelihood_centre[rows],
        "likelihood_sd": scored.likelihood_sd[rows],
        "rescored_theta": block.rescored[rows],
        "test_length": scored.length[rows],
    }, responses._asdict()


@kernel
def _interleave(ids: Ints, rows: Ints, scored: Scored, seeded: _Seeded, tenths: Ints, out: _ResponseColumns) -> None:
    """Write each sitting's responses in the order given, field-test items at their slots."""
    slots, r = seeded.position.shape[1], 0
    for i in range(len(rows)):
        row, slot, first = rows[i], 0, r
        for position in range(scored.length[row] + slots):
            out_of_scored = position - slot == scored.length[row]  # if time ran out, slots not reached come last
            is_slot = slot < slots and (seeded.position[i, slot] == position or out_of_scored)
            if is_slot and seeded.item[i, slot] < 0:
                slot += 1
                continue
            out.examinee_id[r], out.position[r] = ids[i], r - first + 1
            out.tenths[r], out.is_field_test[r] = tenths[row, position], is_slot
            if is_slot:
                out.item_id[r], out.score[r] = seeded.item[i, slot] + 1, seeded.score[i, slot]
                out.invalid[r] = seeded.invalid[i, slot]
                slot += 1
            else:
                out.item_id[r] = scored.item[row, position - slot] + 1
                out.score[r], out.invalid[r] = scored.score[row, position - slot], 0
            r += 1
