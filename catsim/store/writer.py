"""The store of a run. It writes on a second thread, a transaction for each batch of whole examinees."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from os import PathLike
from time import monotonic
from typing import Any, Self

import numpy as np
from duckdb import DuckDBPyConnection

from calibration.arrays import Ints
from catsim.exam.pools import Pools
from catsim.exam.sitting import Sitting
from catsim.scenario.settings import Scenario
from catsim.store import files
from catsim.store.attributes import describe_attributes, describe_tests
from catsim.store.batches import Finished, to_cases, to_columns
from catsim.store.position_bias import PositionBias
from catsim.store.records import INVALID_REASONS, CalibrationRecord, Cases
from catsim.store.results import calibration_rows, describe_items, describe_people, trait_rows
from catsim.store.schema import create_schema
from catsim.tables.columns import Columns, insert, one_row, registered

_BATCH_RESPONSES = 2_000_000  # at most, if every test ran to its full length
_MAX_BATCH = 16_384  # examinees
_SAVE_EVERY = 1.0  # seconds, which is about what a killed run loses


class RunStore:
    """Use it in a `with` block. Leaving without an error marks the run complete."""

    def __init__(self, db: str | PathLike[str] | None, overwrite: bool, scenario: Scenario, pools: Pools) -> None:
        self._scenario, self._pools = scenario, pools
        self._reasons = () if scenario.every_response_counts else INVALID_REASONS
        self._groups = [group.name for group in scenario.population.members]
        longest = scenario.scored_items[1] + scenario.field_test.per_examinee
        self._batch_size = min(_BATCH_RESPONSES // longest, _MAX_BATCH)
        self._batch: list[Finished] = []
        self._calibrations = 0
        self._positions = PositionBias(pools.truth, longest)
        self.path = files.create(db, overwrite, self._describe)
        with files.explained(self.path):
            self._connection = files.open_without_log(self.path)
        self._saved_at = monotonic()
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[Any] = self._thread.submit(lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            self._flush()
            self._submit(lambda: insert(self._connection, "position_bias", self._positions.columns()))
            status = "complete" if error is None else "incomplete"
            self._submit(lambda: self._connection.execute("UPDATE run SET status = ?", [status]), save=True).result()
        finally:
            self._thread.shutdown()
            self._connection.close()

    def add_sitting(self, sitting: Sitting, invalid: Ints) -> None:
        self._batch.append((sitting, invalid))
        if len(self._batch) == self._batch_size:
            self._flush()

    def add_events(self, time: int, events: Mapping[str, Ints | None]) -> None:
        ids = [np.array([np.nan]) if items is None else items + 1.0 for items in events.values()]
        if any(map(len, ids)):
            rows = {
                "event": np.repeat(np.array(list(events), object), list(map(len, ids))),
                "item_id": np.concatenate(ids),
            }
            rows["occurred_at"] = np.full(len(rows["event"]), np.datetime64(time, "us"))
            self._submit(lambda: insert(self._connection, "events", rows))

    def cases(self, items: Ints, since: int) -> Cases:
        """Read back from the file, so that what SQL shows is what was calibrated."""
        self._flush()
        slow_fit = self._scenario.has_statements
        return self._submit(lambda: self._read_cases(items, since), save=slow_fit).result()  # type: ignore[no-any-return]

    def add_calibration(self, calibration: CalibrationRecord) -> None:
        self._calibrations += 1
        number = self._calibrations
        self._submit(lambda: self._write_calibration(number, calibration))

    def _flush(self) -> None:
        if self._batch:
            columns = to_columns(self._batch)
            self._writing.result()
            self._batch = []
            self._submit(lambda: self._write_sittings(*columns))
            self._positions.add(*columns)

    def _submit(self, work: Callable[[], Any], save: bool = False) -> Future[Any]:
        """Start `work` as one transaction, once the last has ended. That one's failure is raised here."""

        def transaction() -> Any:
            with files.explained(self.path):
                self._connection.begin()
                result = work()
                self._connection.commit()
                if save or monotonic() > self._saved_at + _SAVE_EVERY:
                    self._connection.execute("CHECKPOINT catsim")
                    self._saved_at = monotonic()
                return result

        self._writing.result()
        self._writing = self._thread.submit(transaction)
        return self._writing

    def _describe(self, connection: DuckDBPyConnection) -> None:
        create_schema(connection, "run", self._scenario.model_dump_json(), self._scenario.seed)
        describe_items(connection, self._scenario, self._pools)
        describe_attributes(connection, self._pools)
        describe_tests(connection, self._scenario, self._pools)
        describe_people(connection, self._scenario)

    def _write_sittings(self, examinees: Columns, responses: Columns) -> None:
        test = self._scenario.test
        reasons = "".join(f" WHEN {code} THEN $${name}$$" for code, name in enumerate(self._reasons, 1))
        timed = "nullif(score, -1), nullif(tenths, 0) / 10" if reasons else "score, tenths / 10"
        with registered(self._connection, people=examinees, batch=responses):
            self._connection.execute(
                f"""INSERT INTO examinees
                SELECT examinee_id, person_id, attempt, list_extract(?, group_index + 1),
                    make_timestamp(arrived_at), make_timestamp(started_at), make_timestamp(finished_at),
                    {"true_theta" if test else "NULL"}, theta, se, test_length, CASE WHEN ? THEN passed END,
                    likelihood_centre, likelihood_sd,
                    {"true_trait" if self._scenario.has_statements else "NULL"}, rescored_theta
                FROM people""",
                [self._groups, test is not None and test.cut_score is not None],
            )
            self._connection.execute(
                f"""INSERT INTO responses
                SELECT examinee_id, item_id, position, is_field_test, {timed}, invalid = 0,
                    {f"CASE invalid {reasons} END" if reasons else "NULL"}
                FROM batch"""
            )

    def _read_cases(self, items: Ints, since: int) -> Cases:
        def fetch(query: str, *values: object) -> Columns:
            return {
                name: np.asarray(column)
                for name, column in self._connection.execute(query, values).fetchnumpy().items()
            }

        people = fetch(
            """SELECT examinee_id, list_position(?, group_name) - 1 AS group_index, theta,
                link_theta AS likelihood_centre, link_se AS likelihood_sd
            FROM examinees WHERE examinee_id >= ?""",
            self._groups,
            since,
        )
        self._last_ids = people["examinee_id"]
        kinds = "true" if self._scenario.needs_scored_responses else "is_field_test"
        responses = fetch(
            f"""SELECT examinee_id, item_id, score, is_field_test FROM responses
            WHERE {kinds} AND is_valid AND examinee_id >= {since}"""
        )
        return to_cases(people, responses, items, len(self._pools.names))

    def _write_calibration(self, number: int, calibration: CalibrationRecord) -> None:
        rows = calibration_rows(self._pools, calibration)
        rows["events"] = one_row(occurred_at=np.datetime64(calibration.time, "us"), event="calibrated")
        if len(drifted := calibration.calibrated.items[calibration.calibrated.result.drifted]):
            named = {"item_id": drifted + 1, "occurred_at": rows["events"]["occurred_at"].repeat(len(drifted))}
            insert(self._connection, "events", named, event="drifted", calibration_id=number)
        if traits := trait_rows(calibration, self._last_ids):
            rows["trait_estimates"] = traits
        for table, columns in rows.items():
            insert(self._connection, table, columns, calibration_id=number)
