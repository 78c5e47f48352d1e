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
        self._first_id = pools.field_test.first_id
        longest = scenario.test.max_items + scenario.field_test.per_examinee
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
        self._submit(lambda: self._write_calibration(number, calibration))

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
        for role, pool in zip(("operational", "field_test"), self._pools, strict=True):
            ids = pool.first_id + np.arange(len(pool))
            items = {"id": ids, "name": np.array(pool.names, object), "strand": pool.strand + 1, **pool.truth}
            with registered(connection, batch=items):
                connection.execute("INSERT INTO items SELECT id, name, ?, strand, b FROM batch", [role])
                for parameter in pool.truth:
                    connection.execute(
                        f"INSERT INTO true_parameters SELECT id, ?, {parameter} FROM batch", [parameter]
                    )

    def _write_sittings(self, examinees: Columns, responses: Columns) -> None:
        groups = [group.name for group in self._scenario.population.members]
        reasons = "".join(f" WHEN {code} THEN $${name}$$" for code, name in enumerate(self._reasons, 1))
        with registered(self._connection, people=examinees, batch=responses):
            self._connection.execute(
                """INSERT INTO examinees
                SELECT examinee_id, examinee_id, 1, list_extract(?, group_index + 1),
                    make_timestamp(arrived_at), make_timestamp(started_at), make_timestamp(finished_at),
                    true_theta, theta, se, test_length, theta >= ?::DOUBLE, link_theta, link_se
                FROM people""",
                [groups, self._scenario.test.cut_score],
            )
            self._connection.execute(
                f"""INSERT INTO responses
                SELECT examinee_id, item_id, position, is_field_test, score, tenths / 10, verdict = 0,
                    {f"CASE verdict {reasons} END" if reasons else "NULL"}
                FROM batch"""
            )

    def _read_cases(self, items: Ints) -> Cases:
        people = self._connection.execute(
            "SELECT examinee_id, theta, link_theta, link_se FROM examinees"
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
        return Cases(responses, *(np.asarray(people[name]) for name in Cases._fields[1:]))

    def _write_calibration(self, number: int, calibration: Calibration) -> None:
        settings, execute = self._scenario.calibration, self._connection.execute
        time, threshold, examinees, items, estimates = calibration
        execute(
            "INSERT INTO calibrations VALUES (?, ?, ?, ?, make_timestamp(?), ?)",
            [number, settings.method, settings.correction, threshold, time, examinees],
        )
        execute("INSERT INTO events VALUES (make_timestamp(?), 'calibrated', NULL, ?)", [time, number])
        columns = estimates._asdict() | {"item_id": items[estimates.item] + self._first_id}
        with registered(self._connection, batch=columns):
            execute(
                """INSERT INTO estimates
                SELECT ?, item_id, parameter, estimate, se, true_value, valid_cases, flag
                FROM batch LEFT JOIN true_parameters USING (item_id, parameter) ORDER BY item_id, parameter""",
                [number],
            )


def _places(ids: Ints, size: int = 0) -> Ints:
    """A table from each id to its place in `ids`, and from any other number under `size` to −1."""
    places = np.full(max(size, ids.max(initial=0) + 1), -1, np.int32)
    places[ids] = np.arange(len(ids))
    return places
