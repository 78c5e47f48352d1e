"""The stream of examinees, in order of arrival."""

from collections.abc import Iterator

import numpy as np

from catsim.exam.sitting import Exam, Examinee
from catsim.exam.streams import Purpose, Streams
from catsim.programme.calendar import Calendar

BLOCK_SIZE = 1024  # changes speed and memory, never a result


def arrivals(exam: Exam, calendar: Calendar, streams: Streams, limit: int | None) -> Iterator[Examinee]:
    first, volume = 1, 0.0
    while limit is None or first <= limit:
        ids = np.arange(first, min(first + BLOCK_SIZE, limit + 1) if limit else first + BLOCK_SIZE)
        volumes = np.cumsum(np.append(volume, -np.log(streams.uniforms(Purpose.ARRIVAL, ids))))[1:]
        block = exam.sit_block(ids)
        columns = ids.tolist(), block.people.group.tolist(), calendar.time_of(volumes).tolist()
        for row, (examinee_id, group, arrived_at) in enumerate(zip(*columns, strict=True)):
            yield Examinee(examinee_id, group, arrived_at, block, row)
        first, volume = first + len(ids), volumes[-1]
