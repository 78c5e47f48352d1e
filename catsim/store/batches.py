"""From finished sittings to the columns of `examinees` and `responses`."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Ints
from calibration.compiled import kernel
from catsim.exam.adaptive import Scored
from catsim.exam.sitting import Block, Sitting
from catsim.tables.columns import Columns

Finished = tuple[Sitting, Ints]  # with the validity policy's verdicts


class _Seeded(NamedTuple):
    """Examinees × slots."""

    position: Ints
    item_id: Ints
    score: Ints
    verdict: Ints


class _Rows(NamedTuple):
    examinee_id: Ints
    item_id: Ints
    position: Ints
    is_field_test: Bools
    score: Ints
    tenths: Ints
    verdict: Ints


def to_columns(batch: list[Finished], first_field_test_id: int) -> tuple[Columns, Columns]:
    """The examinees, in order of id, and their responses."""
    batch = sorted(batch, key=lambda finished: finished[0].examinee.id)
    by_block = groupby(batch, key=lambda finished: finished[0].examinee.block)
    examinees, responses = zip(
        *(_block_columns(block, list(part), first_field_test_id) for block, part in by_block), strict=True
    )
    return _join(examinees), _join(responses)


def _join(parts: tuple[Columns, ...]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _block_columns(block: Block, part: list[Finished], first_field_test_id: int) -> tuple[Columns, Columns]:
    sittings, verdicts = zip(*part, strict=True)
    examinees, started_at, duration, items, scores = zip(*sittings, strict=True)
    rows = np.array([examinee.row for examinee in examinees])
    people, scored = block.people, block.scored
    seeded = _Seeded(
        block.slots[rows], np.array(items) + first_field_test_id, np.array(scores), np.array(verdicts)
    )
    count = scored.length[rows].sum() + seeded.position.size
    types = (np.int32, np.int32, np.int16, bool, np.int8, np.int32, np.int8)
    responses = _Rows(*(np.empty(count, kind) for kind in types))
    _interleave(people.ids, rows, scored, seeded, block.times.response, responses)
    return {
        "examinee_id": people.ids[rows],
        "group_index": people.group[rows],
        "arrived_at": np.array([examinee.arrived_at for examinee in examinees]),
        "started_at": np.array(started_at),
        "finished_at": np.add(started_at, duration),
        "true_theta": people.true_theta[rows],
        "true_trait": people.true_trait[rows],
        "theta": scored.theta[rows],
        "se": scored.se[rows],
        "link_theta": scored.link[rows, 0],
        "link_se": scored.link[rows, 1],
        "test_length": scored.length[rows],
    }, responses._asdict()


@kernel
def _interleave(ids: Ints, rows: Ints, scored: Scored, seeded: _Seeded, tenths: Ints, out: _Rows) -> None:
    """Write each sitting's responses in the order given, field-test items at their slots."""
    slots, r = seeded.position.shape[1], 0
    for i in range(len(rows)):
        row, slot = rows[i], 0
        for position in range(scored.length[row] + slots):
            out.examinee_id[r], out.position[r], out.tenths[r] = ids[row], position + 1, tenths[row, position]
            out.is_field_test[r] = slot < slots and seeded.position[i, slot] == position
            if out.is_field_test[r]:
                out.item_id[r], out.score[r] = seeded.item_id[i, slot], seeded.score[i, slot]
                out.verdict[r] = seeded.verdict[i, slot]
                slot += 1
            else:
                out.item_id[r] = scored.item[row, position - slot] + 1
                out.score[r], out.verdict[r] = scored.score[row, position - slot], 0
            r += 1
