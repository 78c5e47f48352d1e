"""The store of a run. It writes on a second thread, a transaction for each batch of whole examinees."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from os import PathLike
from typing import Any, Self

import numpy as np
from duckdb import DuckDBPyConnection

from calibration import Responses
from calibration.arrays import Ints
from catsim.exam.pools import Pools
from catsim.exam.sitting import Sitting
from catsim.scenario.settings import Scenario
from catsim.store import files
from catsim.store.batches import Finished, to_columns
from catsim.store.records import Calibration, Cases
from catsim.store.results import describe_items, write_calibration
from catsim.store.schema import FORMAT_VERSION, create_schema
from catsim.tables.columns import Columns, registered
from catsim.version import __version__

_BATCH_RESPONSES = 2_000_000  # at most, if every test ran to its full length
_MAX_BATCH = 16_384  # examinees


class RunStore:
    """Use it in a `with` block. Leaving without an error marks the run complete."""

    def __init__(
        self,
        db: str | PathLike[str] | None,
        overwrite: bool,
        scenario: Scenario,
        pools: Pools,
        invalid_reasons: tuple[str, ...],
    ) -> None:
        self._scenario, self._pools, self._reasons = scenario, pools, invalid_reasons
        self._groups = [group.name for group in scenario.population.members]
        self._first_id = pools.field_test.first_id
        longest = scenario.scored_items[1] + scenario.field_test.per_examinee
        self._batch_size = min(_BATCH_RESPONSES // longest, _MAX_BATCH)
        self._batch: list[Finished] = []
        self._calibrations = 0
        self.path = files.create(db, overwrite, self._describe)
        with files.explained(self.path):
            self._connection = files.open_to_write(self.path)
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[Any] = self._thread.submit(lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            self._flush()
            if error is None:
                self._submit(lambda: self._connection.execute("UPDATE run SET status = 'complete'"))
            self._writing.result()
        finally:
            self._thread.shutdown()
            self._connection.close()

    def add_sitting(self, sitting: Sitting, verdicts: Ints) -> None:
        self._batch.append((sitting, verdicts))
        if len(self._batch) == self._batch_size:
            self._flush()

    def add_event(self, time: int, event: str, items: Ints | None = None) -> None:
        ids = [None] if items is None else (items + self._first_id).tolist()
        statement = "INSERT INTO events SELECT make_timestamp(?), ?, unnest(?::INTEGER[]), NULL"
        self._submit(lambda: self._connection.execute(statement, [time, event, ids]))

    def cases(self, items: Ints) -> Cases:
        """Read back from the file, so that what SQL shows is what was calibrated."""
        self._flush()
        return self._submit(lambda: self._read_cases(items)).result()  # type: ignore[no-any-return]

    def add_calibration(self, calibration: Calibration) -> None:
        self._calibrations += 1
        number = self._calibrations
        self._submit(
            lambda: write_calibration(self._connection, self._scenario, self._pools, number, calibration)
        )

    def _flush(self) -> None:
        if self._batch:
            columns = to_columns(self._batch, self._first_id)
            self._writing.result()
            self._batch = []
            self._submit(lambda: self._write_sittings(*columns))

    def _submit(self, work: Callable[[], Any]) -> Future[Any]:
        """Start `work` as one transaction, once the last has ended. That one's failure is raised here."""

        def transaction() -> Any:
            with files.explained(self.path):
                self._connection.begin()
                result = work()
                self._connection.commit()
                return result

        self._writing.result()
        self._writing = self._thread.submit(transaction)
        return self._writing

    def _describe(self, connection: DuckDBPyConnection) -> None:
        create_schema(connection, "run")
        connection.execute(
            "INSERT INTO run VALUES (?, ?, ?, ?, 'incomplete')",
            [self._scenario.model_dump_json(), self._scenario.seed, __version__, FORMAT_VERSION],
        )
        describe_items(connection, self._scenario, self._pools)

    def _write_sittings(self, examinees: Columns, responses: Columns) -> None:
        test = self._scenario.test
        reasons = "".join(f" WHEN {code} THEN $${name}$$" for code, name in enumerate(self._reasons, 1))
        with registered(self._connection, people=examinees, batch=responses):
            self._connection.execute(
                f"""INSERT INTO examinees
                SELECT examinee_id, examinee_id, 1, list_extract(?, group_index + 1),
                    make_timestamp(arrived_at), make_timestamp(started_at), make_timestamp(finished_at),
                    {"true_theta" if test else "NULL"}, theta, se, test_length, theta >= ?::DOUBLE,
                    link_theta, link_se, {"true_trait" if self._scenario.method == "ggum" else "NULL"}
                FROM people""",
                [self._groups, test and test.cut_score],
            )
            self._connection.execute(
                f"""INSERT INTO responses
                SELECT examinee_id, item_id, position, is_field_test, score, tenths / 10, verdict = 0,
                    {f"CASE verdict {reasons} END" if reasons else "NULL"}
                FROM batch"""
            )

    def _read_cases(self, items: Ints) -> Cases:
        people = self._connection.execute(
            "SELECT examinee_id, list_position(?, group_name) - 1, theta, link_theta, link_se FROM examinees",
            [self._groups],
        ).fetchnumpy()
        cases = self._connection.execute(
            "SELECT examinee_id, item_id, score FROM responses WHERE is_field_test AND is_valid"
        ).fetchnumpy()
        person = _places(np.asarray(people["examinee_id"]))[cases.pop("examinee_id")]
        item = _places(items + self._first_id, self._first_id + len(self._pools.field_test))[
            cases.pop("item_id")
        ]
        due = slice(None) if len(items) == len(self._pools.field_test) else item >= 0
        responses = Responses.long(
            person[due], item[due], cases["score"][due], persons=len(people["theta"]), items=len(items)
        )
        return Cases(responses, *map(np.asarray, people.values()))


def _places(ids: Ints, size: int = 0) -> Ints:
    """A table from each id to its place in `ids`, and from any other number under `size` to −1."""
    places = np.full(max(size, ids.max(initial=0) + 1), -1, np.int32)
    places[ids] = np.arange(len(ids))
    return places
